import hashlib

import pytest
from aiohttp import web

from resources.mcp.headers import AuthChallenge, parse_challenges
from tests.support.mcp_server import TOOLS, Server, alarms, status, verdict

WELL_KNOWN = "/.well-known/oauth-protected-resource"


def challenge(header='Bearer realm="tides", scope="read", resource_metadata="{origin}/meta"'):
    return lambda call: web.json_response(
        text=call.text(result={"tools": TOOLS}),
        status=401,
        headers={"WWW-Authenticate": header.format(origin=call.origin, other=call.origin.replace("tides", "login"))},
    )


def metadata(at="/meta", **fields):
    def reply(call):
        resource = call.origin.replace("login", "tides") + fields.get("path", "/mcp")
        document = {"resource": resource, "authorization_servers": ["https://login.example.org"]} | fields
        return web.json_response(document, status=200 if call.request.path == at else 404)

    return reply


def gated(gate=None, document=None):
    gate = gate or challenge()
    return Server(discover=gate, initialize=gate, GET=document or metadata())


def test_a_proper_challenge_is_a_gate_and_no_fault():
    server = gated()
    seen = server.check()
    assert (seen.status, seen.coverage, seen.tools, seen.toolset_fingerprint) == (
        "auth_gated",
        "auth_gated",
        None,
        None,
    )
    concluded = {check for check, status in seen.checks.items() if status != "UNVERIFIED"}
    assert concluded == {"reachability", "transport_type", "redirect_policy", "auth_metadata"}
    assert (alarms(seen), verdict(seen, "tools_list")) == ({}, ("UNVERIFIED", "credential_required"))
    assert (seen.auth.scheme, seen.auth.parameter_names) == ("bearer", ("realm", "resource_metadata", "scope"))
    assert seen.auth.metadata_url == f"{server.calls[0].origin}/meta"
    assert seen.auth.metadata_sha256 == "sha256:" + hashlib.sha256(metadata()(server.calls[-1]).body).hexdigest()


@pytest.mark.parametrize("step", ["initialized", "list"])
def test_a_later_gate_is_a_gate_and_its_session_is_ended(step):
    server = Server(GET=metadata(), **{step: challenge()})
    seen = server.check()
    assert (seen.coverage, seen.tools, seen.checks["auth_metadata"]) == ("auth_gated", None, "VERIFIED")
    assert server.methods[-3:] == [step, "GET", "DELETE"]
    assert "Mcp-Session-Id" not in server.calls[-2].request.headers


def test_a_gate_on_calls_alone_leaves_full_coverage():
    seen = Server(call=challenge(), GET=metadata()).check()
    assert (seen.coverage, seen.checks["auth_metadata"], seen.auth.scheme) == ("full", "VERIFIED", "bearer")
    assert verdict(seen, "error_taxonomy") == ("UNVERIFIED", "credential_required")


def test_a_modern_gate_is_found_although_initialize_is_unknown():
    assert Server(discover=challenge(), initialize=status(400), GET=metadata()).check().coverage == "auth_gated"


@pytest.mark.parametrize("step", ["discover", "list"])
@pytest.mark.parametrize("place", [f"{WELL_KNOWN}/mcp", "/nowhere"])
def test_a_401_without_a_challenge_is_a_gate_with_a_defect(step, place):
    bare = {step: status(401)} | ({"initialize": status(401)} if step == "discover" else {})
    seen = Server(GET=metadata(place), **bare).check()
    assert (seen.status, seen.coverage, seen.is_refusal) == ("auth_gated", "auth_gated", True)
    assert alarms(seen) == {"auth_metadata": "OBSERVED_RISK"}
    assert verdict(seen, "auth_metadata")[1] == "auth_challenge_malformed"
    assert (seen.auth.scheme, bool(seen.auth.metadata_sha256)) == ("none", place != "/nowhere")


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        (f"{WELL_KNOWN}/mcp", ("VERIFIED", None)),
        (WELL_KNOWN, ("VERIFIED", None)),
        ("/nowhere", ("UNVERIFIED", "auth_metadata_not_found")),
    ],
)
def test_unnamed_metadata_is_looked_for_in_the_usual_places(place, expected):
    seen = gated(challenge("Bearer"), metadata(place)).check()
    assert (seen.coverage, verdict(seen, "auth_metadata")) == ("auth_gated", expected)


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (metadata(path=""), None),
        (metadata(path="/mcp/", scopes_supported=["read", "write"]), None),
        (status(404), "auth_metadata_unavailable"),
        (status(200, "[]"), "auth_metadata_unavailable"),
        (metadata(resource=None), "auth_metadata_incomplete"),
        (metadata(authorization_servers=[]), "auth_metadata_incomplete"),
        (metadata(resource="https://other.example.org/mcp"), "auth_metadata_resource_mismatch"),
        (metadata(path="/mc"), "auth_metadata_resource_mismatch"),
        (metadata(scopes_supported=["write", {}]), None),
        (metadata(authorization_servers=["", "https://login.example.org/tenant"]), None),
        (metadata(authorization_servers=["login.example.org"]), "auth_metadata_issuer_invalid"),
        (metadata(authorization_servers=["http://login.example.org"]), "auth_metadata_issuer_invalid"),
        (metadata(authorization_servers=["https://", "https://a.example.org#b"]), "auth_metadata_issuer_invalid"),
    ],
)
def test_the_metadata_document_is_judged(document, reason):
    seen = gated(document=document).check()
    assert seen.coverage == "auth_gated"
    assert verdict(seen, "auth_metadata") == ("OBSERVED_RISK" if reason else "VERIFIED", reason)


def test_metadata_may_be_redirected_to_another_host_which_is_noted():
    def reply(call):
        moved = status(302, Location=call.origin.replace("tides", "login") + "/meta")
        return (moved if "tides" in call.origin else metadata())(call)

    seen = gated(document=reply).check()
    assert (seen.checks["auth_metadata"], alarms(seen)) == ("VERIFIED", {"redirect_policy": "OBSERVED_RISK"})


def test_a_rate_limit_on_another_host_does_not_postpone_this_one():
    seen = gated(challenge('Bearer resource_metadata="{other}/meta"'), status(429, Retry_After="60")).check()
    assert (seen.status, seen.retry_after) == ("auth_gated", None)
    assert verdict(seen, "auth_metadata") == ("UNVERIFIED", "probe_rate_limited")


def test_what_could_be_a_credential_is_not_recorded():
    seen = gated(challenge('Bearer sk_4f9a2=x, nonce="sk_4f9a2", resource_metadata="{origin}/meta?k=sk_4f9a2"')).check()
    assert seen.checks["auth_metadata"] == "VERIFIED"
    assert "sk_4f9a2" not in str(seen.to_json())


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Bearer", [AuthChallenge("bearer")]),
        ('BEARER Realm = "a, \\"b\\"",error=x', [AuthChallenge("bearer", {"realm": 'a, "b"', "error": "x"})]),
        ('Negotiate YWJj==, Bearer scope=""', [AuthChallenge("negotiate"), AuthChallenge("bearer", {"scope": ""})]),
        ('Basic realm="a", Bearer', [AuthChallenge("basic", {"realm": "a"}), AuthChallenge("bearer")]),
        ('Bearer a=https://x.example/m b="c"', [AuthChallenge("bearer", {"a": "https://x.example/m", "b": "c"})]),
        ("", []),
        ('realm="a"', []),
        ('Bearer realm="open', []),
        ("Please sign in first", []),
    ],
)
def test_challenges(header, expected):
    assert parse_challenges(header) == expected
