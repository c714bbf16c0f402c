import asyncio

import pytest
from aiohttp import web

from tests.support.mcp_server import (
    TOOLS,
    Server,
    alarms,
    assert_healthy,
    assertion_of,
    drop,
    greeting,
    hang,
    status,
    verdict,
)


def test_a_modern_server_gets_three_requests_that_each_stand_alone():
    server = Server.modern()
    seen = server.check()
    assert_healthy(seen)
    assert (seen.protocol_revision, seen.transport) == ("2026-07-28", "streamable-http")
    assert server.methods == ["discover", "list", "call"]
    assert assertion_of(seen, "latency_profile").evidence["n"] == seen.requests == 3
    for call in server.calls:
        headers = call.request.headers
        assert (headers["Mcp-Method"], headers["MCP-Protocol-Version"]) == (call.method, "2026-07-28")
        assert call.message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"
        assert headers["Accept"] == "application/json, text/event-stream"
        assert headers["User-Agent"] == "Edgekeeper-Probe/1.1"
        assert not {"Authorization", "Cookie", "Origin"} & set(headers)
    assert headers["Mcp-Name"] == call.message["params"]["name"] not in [tool["name"] for tool in TOOLS]


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_a_session_uses_the_agreed_revision_and_is_ended(revision):
    server = Server(discover=status(400, Mcp_Session_Id="not-this-one"), initialize=greeting(revision))
    seen = server.check()
    assert_healthy(seen)
    assert seen.protocol_revision == revision
    assert server.methods == ["discover", "initialize", "initialized", "list", "call", "DELETE"]
    assert "Mcp-Session-Id" not in server.calls[1].request.headers
    for call in server.calls[2:]:
        assert call.request.headers["Mcp-Session-Id"] == "s-1"
        assert call.request.headers["MCP-Protocol-Version"] == revision


def test_without_a_session_there_is_nothing_to_end():
    server = Server(initialize=lambda call: call.result(protocolVersion="2025-06-18", capabilities={"tools": {}}))
    assert_healthy(server.check())
    assert "DELETE" not in server.methods


REFUSALS = {
    **{str(code): status(code) for code in (202, 400, 401, 403, 404, 405, 406, 500, 503)},
    "challenge": status(401, WWW_Authenticate="Bearer"),
    "odd id": lambda call: web.json_response({"jsonrpc": "2.0", "id": "err", "error": {"code": -32600, "message": ""}}),
    "empty result": lambda call: call.result(),
    "only old versions": lambda call: call.result(supportedVersions=["2025-11-25"]),
    "old versions in an error": lambda call: call.error(-32022, 400, data={"supported": ["2025-06-18"]}),
    "crash": drop,
    "empty stream": lambda call: call.stream([]),
}


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_any_refusal_of_discovery_falls_back(refusal):
    assert_healthy(Server(discover=refusal).check())


def test_a_discovery_stream_that_stays_empty_leaves_time_to_fall_back():
    server = Server(discover=lambda call: call.stream([": hello\n\n"], hold_open=True))
    assert_healthy(server.check(seconds=4))


def test_a_dropped_discovery_is_not_held_against_a_server_that_has_no_initialize():
    seen = Server(discover=drop, initialize=lambda call: call.error()).check()
    assert (seen.reason.key, alarms(seen)) == ("reachability_unanswered", {})


@pytest.mark.parametrize("code", [-32020, -32021, -32022])
def test_a_modern_error_is_final(code):
    server = Server(discover=lambda call: call.error(code, 400, data={"supported": ["2031-01-01"]}))
    seen = server.check()
    assert server.methods == ["discover"]
    assert (seen.status, assertion_of(seen, "discovery_handshake").reason.params["code"]) == ("error", code)
    assert seen.checks["protocol_revision"] == ("FAILED" if code == -32022 else "UNVERIFIED")


def test_the_revision_that_we_speak_is_chosen_wherever_it_is_listed():
    offer = ["2031-01-01", "2025-11-25", "2026-07-28"]
    assert Server(discover=lambda call: call.result(supportedVersions=offer)).check().protocol_revision == "2026-07-28"


def test_an_unknown_revision_fails_but_the_tools_are_still_read():
    seen = Server(initialize=greeting("2023-01-01")).check()
    assert (seen.coverage, seen.protocol_revision) == ("full", "2023-01-01")
    assert alarms(seen) == {"protocol_revision": "FAILED"}


@pytest.mark.parametrize("revision", ["<b>latest</b>", None, 7, {"v": 1}, "2025-11-25\r\nX: y"])
def test_a_revision_that_is_free_text_is_not_recorded(revision):
    seen = Server(initialize=greeting(revision)).check()
    assert (seen.coverage, seen.protocol_revision, seen.reason.key) == (None, None, "protocol_revision_unknown")


@pytest.mark.parametrize(
    "receipt",
    [
        status(200, "null", Content_Type="application/json"),
        status(202, Content_Type="application/json"),
        status(204),
        lambda call: call.stream([], hold_open=True),
    ],
)
def test_any_success_acknowledges_the_notification(receipt):
    assert_healthy(Server(initialized=receipt).check())


def test_a_refused_notification_fails_the_handshake_only():
    seen = Server(initialized=status(400)).check()
    assert (seen.coverage, alarms(seen)) == ("full", {"discovery_handshake": "FAILED"})


@pytest.mark.parametrize(
    ("reply", "word", "reason"),
    [
        (status(200, "<html>Welcome</html>"), "not_mcp", "not_jsonrpc"),
        (status(200, "OK"), "not_mcp", "not_jsonrpc"),
        (status(200, '{"status": "up"}'), "not_mcp", "not_jsonrpc"),
        (status(404, '{"error": "Not found"}'), "not_mcp", "http_error"),
        (status(503), "error", "http_error"),
        (lambda call: call.error(-32603), "error", "jsonrpc_error"),
    ],
)
def test_a_server_that_answers_something_else_is_reachable_and_fails_the_handshake(reply, word, reason):
    seen = Server(every=reply).check()
    assert (seen.status, seen.coverage, seen.checks["reachability"]) == (word, None, "VERIFIED")
    assert verdict(seen, "discovery_handshake") == ("FAILED", reason)
    assert verdict(seen, "tools_list") == ("UNVERIFIED", "probe_cascade_incomplete")


@pytest.mark.parametrize(("reply", "word"), [(drop, "unreachable"), (hang, "timeout")])
def test_no_answer_is_never_a_failure(reply, word):
    seen = Server(every=reply).check(seconds=0.2 if reply is hang else 60)
    assert (seen.status, set(seen.checks.values()), seen.our_fault) == (word, {"UNVERIFIED"}, False)
    assert (assertion_of(seen, "reachability").execution, assertion_of(seen, "tools_list").execution) == (
        "ERROR",
        "SKIPPED",
    )


def test_one_dropped_connection_is_tried_again():
    server = Server.modern(every=lambda call: drop(call) if len(server.calls) == 2 else None)
    assert_healthy(server.check())
    assert server.methods == ["discover", "list", "list", "call"]


@pytest.mark.parametrize("step", ["every", "list"])
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (status(402, '{"accepts": []}'), "payment_required"),
        (status(403), "access_forbidden"),
        (status(403, "<html>", cf_mitigated="challenge"), "bot_challenge"),
        (status(202, x_amzn_waf_action="challenge"), "bot_challenge"),
        (status(302, Location="https://team.example.org/cdn-cgi/access/login/tides"), "login_required"),
        (status(307, Location="/users/sign_in"), "login_required"),
    ],
)
def test_a_refusal_aimed_at_the_prober_fails_nothing(step, reply, reason):
    seen = Server(**{step: reply}).check()
    assert (seen.status, seen.reason.key, seen.is_refusal, seen.passed) == ("refused", reason, True, False)
    assert "FAILED" not in seen.checks.values()


def test_a_discovery_that_gets_no_reply_leaves_time_to_fall_back():
    assert_healthy(Server(discover=hang).check(seconds=3))


def test_a_modern_server_that_is_slow_to_start_is_asked_again():
    server = Server.modern(
        every=lambda call: hang(call) if len(server.calls) == 1 else None, initialize=lambda call: call.error()
    )
    assert_healthy(server.check(seconds=3))
    assert server.methods[:3] == ["discover", "initialize", "discover"]


@pytest.mark.parametrize(
    "error",
    [
        {"data": {"supported": ["2024-11-05", "2025-03-26"], "requested": "2025-11-25"}},
        {"message": "Unsupported protocol version 2025-11-25 (supported versions: 2025-03-26, 2024-11-05)"},
    ],
)
def test_a_server_that_refuses_our_revision_is_offered_one_that_it_lists(error):
    def initialize(call):
        offer = call.message["params"]["protocolVersion"]
        return greeting(offer)(call) if offer == "2025-03-26" else call.error(-32602, **error)

    seen = Server(initialize=initialize).check()
    assert_healthy(seen)
    assert seen.protocol_revision == "2025-03-26"


def test_a_load_balancers_cookie_is_sent_back():
    def balancer(call):
        if call.method == "initialize":
            reply = greeting()(call)
            reply.set_cookie("node", "b7", httponly=True)
            return reply
        if "Mcp-Session-Id" in call.request.headers and call.request.cookies.get("node") != "b7":
            return call.error(status=404)

    assert_healthy(Server(every=balancer).check())


def test_the_servers_own_requests_are_answered_but_not_without_end():
    answers, enough = [], asyncio.Event()

    def take(call):
        answers.append(call.message)
        if len(answers) == 3:
            enough.set()
        return web.Response(status=202)

    async def ask_first(call):
        stream = await call.stream([])
        for number, method in enumerate(["ping", "roots/list", "ping", "ping"]):
            await stream.write(f'data: {{"jsonrpc": "2.0", "id": {number}, "method": "{method}"}}\n\n'.encode())
        await enough.wait()
        await stream.write(f"data: {call.text(result={'tools': TOOLS})}\n\n".encode())
        return stream

    assert_healthy(Server(list=ask_first, POST=take).check())
    assert [(each["id"], each.get("result")) for each in answers] == [(0, {}), (1, None), (2, {})]
