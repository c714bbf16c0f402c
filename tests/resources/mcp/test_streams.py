import asyncio
import gzip
import json
import zlib

import pytest
from aiohttp import web

from assets.fleet.probe.tools import ToolList
from tests.support.mcp_server import TOOLS, Server, alarms, assert_healthy, assert_no_list, status, verdict

JSON = {"Content-Type": "application/json"}
NOTICE = 'data: {"jsonrpc":"2.0","method":"notifications/message","params":{}}\n\n'


def response(call, **options):
    return json.dumps(json.loads(call.text(result={"tools": TOOLS})), ensure_ascii=False, **options)


def single_bytes(text):
    return [bytes([byte]) for byte in text.encode()]


FRAMINGS = {
    "stream left open": lambda call: call.stream([f"data: {response(call)}\n\n"], hold_open=True),
    "CR, left open": lambda call: call.stream([f"data:{response(call)}\r\r"], hold_open=True),
    "CRLF over many lines, a byte at a time": lambda call: call.stream(
        single_bytes("\ufeff" + "".join(f"data: {line}\r\n" for line in response(call, indent=1).split("\n")) + "\r\n")
    ),
    "noise first": lambda call: call.stream(
        ["id: 1\ndata:\n\n", ": ping\n\n", NOTICE, "data: hello\n\n", f"event: message\ndata: {response(call)}\n\n"]
    ),
    "a server request with our id first": lambda call: call.stream(
        [f"data: {call.text(method='ping')}\n\n", f"data: {response(call)}\n\n"]
    ),
    "no blank line at the end": lambda call: call.stream([f"data: {response(call)}"]),
    "batch": lambda call: call.stream([f'[{{"jsonrpc":"2.0","method":"x"}},{response(call)}]'], JSON),
    "events called JSON": lambda call: call.stream([f"data: {response(call)}\n\n"], JSON),
    "JSON called events": lambda call: call.stream([response(call)]),
    "JSON after a byte-order mark": lambda call: call.stream(single_bytes(f"\ufeff\n {response(call)}"), JSON),
    "JSON left open": lambda call: call.stream([response(call)], JSON, hold_open=True),
    "id as text, null error": lambda call: web.json_response(
        {"id": str(call.message["id"]), "result": {"tools": TOOLS}, "error": None}
    ),
    "gzip unasked": lambda call: web.Response(
        body=gzip.compress(response(call).encode() + b" " * 600_000), headers={"Content-Encoding": "gzip"}
    ),
    "deflate unasked": lambda call: web.Response(
        body=zlib.compress(response(call).encode()), headers={"Content-Encoding": "deflate"}
    ),
}


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
def test_any_framing_gives_the_same_list(framing):
    seen = Server.modern(list=framing).check()
    assert_healthy(seen)
    assert seen.tools == ToolList.of(TOOLS)


def test_a_dropped_stream_is_resumed_from_its_last_event():
    server = Server(
        list=lambda call: call.stream(["id: e-7\nretry: 10\ndata:\n\n"]),
        GET=lambda call: call.stream([f"id: e-8\ndata: {response(server.calls[3])}\n\n"]),
    )
    assert_healthy(server.check())
    headers = server.calls[4].request.headers
    assert (headers["Last-Event-ID"], headers["Mcp-Session-Id"]) == ("e-7", "s-1")


def test_resuming_for_ever_runs_out_of_requests_and_still_ends_the_session():
    def tease(call):
        return call.stream(["id: again\ndata:\n\n"])

    server = Server(list=tease, GET=tease)
    assert server.check().reason.key == "probe_budget_exhausted_requests"
    assert (len(server.calls), server.methods[-1]) == (8, "DELETE")


@pytest.mark.parametrize(
    "reply",
    [
        lambda call: call.stream([f"data: {response(call)[:40]}"]),
        lambda call: web.Response(body=b"not gzip", headers={"Content-Encoding": "gzip"}),
    ],
)
def test_a_broken_reply_is_no_failure_and_no_list(reply):
    seen = Server(list=reply).check()
    assert_no_list(seen)
    assert verdict(seen, "tools_list") == ("UNVERIFIED", "reply_broken")


def sse_server(endpoint="/messages?session=1", refusal=None, on_stream=True):
    """HTTP+SSE, with the ordinary replies moved onto the stream."""
    outbox = asyncio.Queue()

    async def route(call):
        if call.method == "GET":
            stream = await call.stream(
                [": hi\n\n", f"event: endpoint\ndata: {endpoint}\n\n".format(call.request.url.port)]
            )
            while True:
                await stream.write(f"{NOTICE}event: message\ndata: {await outbox.get()}\n\n".encode())
        if call.request.path == "/mcp":
            return await refusal(call) if refusal else web.Response(status=405)
        if on_stream and "id" in call.message:
            outbox.put_nowait(server.replies[server.methods[-1]](call).text)
            return web.Response(status=202, text="Accepted")
        return None

    server = Server(every=route)
    return server


@pytest.mark.parametrize(
    "quirk",
    [
        {},
        {"on_stream": False},
        {"refusal": lambda call: call.stream(["event: endpoint\ndata: /messages\n\n"], hold_open=True)},
    ],
)
def test_http_with_sse(quirk):
    server = sse_server(**quirk)
    seen = server.check()
    assert_healthy(seen)
    assert (seen.transport, seen.protocol_revision) == ("sse", "2025-11-25")
    assert server.methods == ["discover", "initialize", "GET", "initialize", "initialized", "list", "call"]
    assert server.calls[-1].request.path_qs == "/messages?session=1"


def test_an_sse_endpoint_on_another_host_is_not_used():
    server = sse_server(endpoint="//elsewhere.localhost:{}/messages")
    seen = server.check()
    assert (server.methods[-1], seen.reason.key) == ("GET", "sse_endpoint_refused")
    assert alarms(seen) == {"redirect_policy": "OBSERVED_RISK"}


def test_a_gate_on_the_event_stream_is_a_gate():
    seen = Server(discover=status(405), initialize=status(405), GET=status(401, WWW_Authenticate="Basic")).check()
    assert (seen.coverage, seen.transport) == ("auth_gated", "sse")
