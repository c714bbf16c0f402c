import asyncio
import gc
import socket
import ssl
import sys
import warnings
from datetime import UTC, datetime
from ipaddress import ip_address, ip_network

import pytest
import trustme

from assets.fleet.probe.prober import Prober
from resources.errors import UsageError
from resources.mcp.budget import ProbeBudget
from tests.support.mcp_server import (
    LOOPBACK,
    Server,
    alarms,
    assert_healthy,
    assertion_of,
    patient_prober,
    status,
    verdict,
)

AUTHORITY = trustme.CA()
TRUST = ssl.create_default_context(cadata=AUTHORITY.cert_pem.bytes().decode())


def certificate(name="tides.localhost", authority=AUTHORITY, **validity):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name, **validity).configure_cert(context)
    return context


def year(number):
    return datetime(number, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("code", [307, 308])
def test_a_redirect_within_the_origin_is_followed_once_and_remembered(code):
    server = Server(every=lambda call: status(code, Location="/mcp/")(call) if call.request.path == "/mcp" else None)
    assert_healthy(server.check())
    assert [call.request.path for call in server.calls] == ["/mcp"] + ["/mcp/"] * 6


def test_a_redirect_loop_ends():
    server = Server(every=lambda call: status(307, Location="/mcp/" if call.request.path == "/mcp" else "/mcp")(call))
    assert (server.check().reason.key, len(server.calls)) == ("probe_budget_exhausted_redirects", 4)


@pytest.mark.parametrize(
    ("code", "old", "new", "expected"),
    [
        (307, "tides", "other", ("OBSERVED_RISK", "redirect_cross_host")),
        (308, "https", "http", ("OBSERVED_RISK", "redirect_downgrade")),
        (302, "tides", "tides", ("VERIFIED", None)),
    ],
)
def test_other_redirects_are_recorded_and_not_followed(code, old, new, expected):
    server = Server(every=lambda call: status(code, Location=call.origin.replace(old, new) + "/mcp/")(call))
    seen = server.check(tls=certificate(), trust=TRUST)
    assert (verdict(seen, "redirect_policy"), seen.requests) == (expected, 1)
    assert verdict(seen, "discovery_handshake") == ("UNVERIFIED", "redirect_not_followed")


@pytest.mark.parametrize("location", ["file:///mcp", "http://[", "http://a:b@{host}/"])
def test_a_redirect_to_no_valid_url_is_not_followed(location):
    seen = Server(every=lambda call: status(307, Location=location.format(host=call.request.host))(call)).check()
    assert (seen.reason.key, seen.requests) == ("redirect_not_followed", 1)


def test_a_good_certificate_is_verified_with_its_expiry_and_one_connection_serves_the_check():
    peers = set()
    server = Server(every=lambda call: peers.add(call.request.transport))
    seen = server.check(tls=certificate(not_after=year(2099)), trust=TRUST)
    assert_healthy(seen)
    assert assertion_of(seen, "tls_certificate").evidence["expires_at"] == "2099-01-01T00:00:00.000Z"
    assert seen.certificate_expires_at == year(2099).timestamp() * 1000
    assert len(peers) == 1


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ({"not_before": year(2001), "not_after": year(2002)}, "tls_certificate_expired"),
        ({"not_before": year(2098), "not_after": year(2099)}, "tls_certificate_not_yet_valid"),
        ({"name": "other.localhost"}, "tls_name_mismatch"),
        ({"name": "127.0.0.1"}, "tls_name_mismatch"),
        ({"authority": trustme.CA()}, "tls_chain_untrusted"),
    ],
)
def test_a_bad_certificate_fails_and_nothing_is_sent(flaw, reason):
    server = Server()
    seen = server.check(tls=certificate(**flaw), trust=TRUST)
    assert (verdict(seen, "tls_certificate"), server.calls) == (("FAILED", reason), [])
    assert (seen.status, list(alarms(seen))) == ("unreachable", ["tls_certificate"])


def test_a_port_that_speaks_no_tls_proves_nothing_about_a_certificate():
    async def run():
        async with Server().listening() as origin:
            return await patient_prober().check(origin.replace("http", "https"))

    assert verdict(asyncio.run(run()), "tls_certificate") == ("UNVERIFIED", "tls_handshake_failed")


def test_a_stalled_handshake_leaves_no_socket_open():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/"
        with warnings.catch_warnings(record=True) as leaks:
            warnings.simplefilter("always", ResourceWarning)
            assert asyncio.run(patient_prober(seconds=0.2).check(url)).status == "timeout"
            gc.collect()
        assert not [leak for leak in leaks if str(listener.getsockname()) in str(leak.message)]


def test_a_private_authority_is_trusted_through_ssl_cert_file(tmp_path, monkeypatch):
    assert Server().check(tls=certificate()).checks["tls_certificate"] == "FAILED"
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert Server().check(tls=certificate()).checks["tls_certificate"] == "VERIFIED"
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(UsageError, match="SSL_CERT_FILE"):
        Prober()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_a_name_is_resolved_once_and_its_next_address_is_tried():
    lookups = []

    async def resolver(host):
        lookups.append(host)
        return [ip_address("127.0.0.2"), ip_address("127.0.0.1")]

    async def run():
        async with server.listening(certificate("tides.test")) as origin:
            with socket.socket() as closed:
                closed.bind(("127.0.0.2", int(origin.rpartition(":")[2])))
                prober = Prober([ip_network("127.0.0.0/8")], None, ProbeBudget(seconds=60), TRUST, resolver)
                return await prober.check(origin.replace("localhost", "test"))

    server = Server(discover=status(400, Connection="close"))
    assert_healthy(asyncio.run(run()))
    assert lookups == ["tides.test"]
    assert {call.request.host.partition(":")[0] for call in server.calls} == {"tides.test"}


def test_a_closed_port_is_unreachable():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        seen = asyncio.run(Prober(LOOPBACK).check(f"http://127.0.0.1:{closed.getsockname()[1]}/"))
    assert (seen.status, seen.reason.params, seen.our_fault) == ("unreachable", {"cause": "refused"}, False)
