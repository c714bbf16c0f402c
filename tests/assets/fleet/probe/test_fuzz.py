import asyncio
import json
from contextlib import suppress
from itertools import pairwise

import httpx
from aiohttp import web
from hypothesis import example, given, settings
from hypothesis import strategies as st

from resources.mcp.budget import ProbeBudget
from resources.mcp.headers import parse_challenges, parse_retry_after
from resources.mcp.reasons import CheckAborted
from resources.mcp.reply import HttpReply, RemainingBudget
from resources.mcp.sse import EventParser, ServerSentEvent
from resources.mcp.urls import InvalidUrl, parse_server_url
from resources.mcp.wire import read_answer
from tests.support.mcp_server import Server, patient_prober, well_formed

FIELDS = "tools name inputSchema description nextCursor protocolVersion supportedVersions capabilities isError code"
FIELDS += " message data supported resource authorization_servers scopes_supported"
URL_PIECES = r"a B xn-- é ß . .. / // : :443 @ [ ] ::1 0x 1 % %2e %41 %7 ? # = \ ^ |"
atoms = st.sampled_from([None, True, 0, -32022, 1e300, "", "\ud800", "2025-11-25", "2026-07-28", "http://["])
documents = st.recursive(
    atoms,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS.split()), inner),
    max_leaves=8,
)


def spliced(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=16).map(pieces[0][:0].join)


streams = spliced(
    *b'data: event: id: retry: endpoint : { } [ ] " , 1 \xff \x00 \xef\xbb\xbf {"id":1,"result":{}}'.split(),
    *(b"\n", b"\r", b"\r\n", b"\n\n", b" "),
)
cuts = st.lists(st.integers(0, 120), max_size=8)


def chopped(data, places):
    edges = sorted({0, len(data), *(place for place in places if place < len(data))})
    return [data[start:end] for start, end in pairwise(edges)]


def events_in(chunks):
    parser = EventParser()
    return [event for chunk in [*chunks, b""] for event in parser.feed(chunk)], parser.last_id


@given(streams, cuts)
def test_events_do_not_depend_on_where_chunks_end(stream, places):
    assert events_in(chopped(stream, places)) == events_in(chopped(stream, []))


@given(st.lists(st.text(min_size=1).map(json.dumps), min_size=1), st.sampled_from(["\n", "\r", "\r\n"]), cuts)
def test_data_survives_any_line_ending(lines, ending, places):
    stream = "".join(f"data: {line}{ending}" for line in lines) + ending
    assert events_in(chopped(stream.encode(), places))[0] == [ServerSentEvent("message", "\n".join(lines).encode())]


@given(streams | st.binary(), cuts, st.sampled_from(["identity", "identity", "gzip"]))
def test_any_body_gives_our_response_or_none_or_a_reason(body, places, encoding):
    async def chunks():
        for chunk in chopped(body, places):
            yield chunk

    response = httpx.Response(200, headers={"Content-Encoding": encoding}, content=chunks())
    with suppress(CheckAborted):
        reply = HttpReply(httpx.URL(), response, RemainingBudget(ProbeBudget()))
        answer = asyncio.run(read_answer(reply, 1, lambda request: asyncio.sleep(0)))
        assert answer.message in (None, {"id": 1, "result": {}})


@given(spliced("Bearer", " ", ",", "=", '"', "\\", "realm", "é", "1", "Tue, 01 Jan", " 2030 ", "00:00", "+9999", "."))
@example('Bearer realm="1", Basic')
def test_any_header_is_read_or_ignored(text):
    for challenge in parse_challenges(text):  # Most of these texts hold none, and then not raising is the test.
        assert challenge.scheme in text.lower()
    assert 0 <= (parse_retry_after(httpx.Headers({b"Retry-After": text.encode()})) or 0) <= 86_400


@settings(max_examples=400)
@given(spliced(*URL_PIECES.split()))
def test_a_canonical_url_is_its_own_canonical_form(rest):
    for text in (f"https://{rest}", f"https://a.example/{rest}"):
        try:
            parsed = parse_server_url(text)
        except InvalidUrl:
            continue
        assert parse_server_url(parsed.url) == parsed
        assert httpx.URL(parsed.url).raw_host.decode() == parsed.host


@given(
    st.sampled_from(["discover", "initialize", "list", "call", "GET"]),
    st.sampled_from([200, 200, 200, 400, 401, 500]),
    st.sampled_from(["result", "error"]),
    documents,
)
def test_any_message_at_any_step_gives_an_observation(step, code, member, document):
    def reply(call):
        text = json.dumps(document) if step == "GET" else call.text(**{member: document})
        return web.Response(status=code, text=text, headers={"WWW-Authenticate": "Bearer"})

    gate = {"call": lambda call: web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})}
    server = Server(**(gate if step == "GET" else {}) | {step: reply})
    assert server.check().requests == len(server.calls) <= 17


@settings(max_examples=50)
@given(
    st.sampled_from([b"HTTP/1.1 200 OK", b"HTTP/1.0 401 ", b"HTTP/1.1 307 x", b"HTTP/1.1 101 x", b"SSH-2.0", b""]),
    spliced(
        *(
            b"\r\nContent-Length: 9",
            b"\r\nTransfer-Encoding: chunked",
            b"\r\nContent-Encoding: gzip",
            b"\r\nLocation: /",
        ),
        *(b"\r\nWWW-Authenticate: Bearer ", b"\r\nMcp-Session-Id: ", b"\xff", b"\x00", b"x", b"\r\n"),
    ),
    streams,
)
def test_any_bytes_on_the_socket_give_an_observation(status_line, headers, body):
    async def answer(reader, writer):
        await reader.read(2**16)
        writer.write(status_line + headers + b"\r\n\r\n" + body)
        writer.close()

    async def run():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            return await patient_prober().check(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")

    assert well_formed(asyncio.run(run())).requests <= 8
