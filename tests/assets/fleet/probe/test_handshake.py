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
        assert headers["User-Agent"] == "Edgekeeper-Probe/1.0"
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
        (status(403), "error", "http_error"),
        (status(401), "error", "auth_challenge_malformed"),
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
