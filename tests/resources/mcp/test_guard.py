"""The guard's decisions. Its resolver is a table, and the only servers are the tests' own."""

import asyncio
import socket
from ipaddress import ip_address, ip_network

import pytest

from assets.fleet.probe.prober import Prober
from resources.mcp.guard import AddressGuard
from resources.mcp.reasons import CheckAborted
from resources.mcp.urls import InvalidUrl, normalise, parse_server_url
from tests.support.mcp_server import LOOPBACK, Server, assertion_of, status, verdict

PUBLIC = "93.184.215.14"


def decide(url, *answers, allow=()):
    async def resolver(host):
        return [ip_address(answer) for answer in answers]

    try:
        return [
            str(address) for address in asyncio.run(AddressGuard(map(ip_network, allow), resolver).vet(normalise(url)))
        ]
    except CheckAborted as aborted:
        return aborted.reason.params.get("rule", aborted.reason.key)


NOT_PUBLIC = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.0.9 172.31.0.1 192.0.0.8 192.0.2.1 192.168.1.1 198.18.0.1
    224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fc00::1 fe80::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1
    64:ff9b::10.0.0.1 2002:a00:1:: 2001::1 2001:db8::1"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_one_answer_that_is_not_public_refuses_the_name(address):
    assert decide("https://tides.example.org", PUBLIC, address) == "private_address"


@pytest.mark.parametrize(
    "host", ["127.1", "0x7f.0.0.1", "017700000001", "2130706433", "[::ffff:7f00:1]", "localhost", "a.b.LOCALHOST."]
)
def test_every_spelling_of_loopback_is_loopback(host):
    assert decide(f"https://{host}/", PUBLIC) == "private_address"
    assert decide(f"http://{host}/", PUBLIC, allow=["127.0.0.0/8"]) == ["127.0.0.1"]


@pytest.mark.parametrize("address", ["169.254.169.254", "::ffff:169.254.169.254", "168.63.129.16", "fd00:ec2::254"])
def test_cloud_metadata_is_refused_whatever_is_allowed(address):
    assert decide("https://tides.example.org", address, allow=["0.0.0.0/0", "::/0"]) == "cloud_metadata"


def test_public_addresses_need_https_on_a_web_port():
    assert decide("https://tides.example.org:8443", "2606:4700::1", PUBLIC, PUBLIC) == [PUBLIC, "2606:4700::1"]
    assert decide("https://tides.example.org:25", PUBLIC) == "reserved_port"
    assert decide("http://tides.example.org", PUBLIC) == "plain_http"
    assert decide("http://tides.example.org", "10.0.0.1", PUBLIC, allow=["10.0.0.0/8"]) == "plain_http"


def test_an_allowed_network_admits_only_itself():
    assert decide("http://tides.example.org", "10.0.0.1", allow=["10.0.0.0/24"]) == ["10.0.0.1"]
    assert decide("https://tides.example.org", "10.0.1.1", allow=["10.0.0.0/24"]) == "private_address"


def test_what_is_known_without_dns_comes_with_the_fix():
    assert "probe.allow" in AddressGuard().refusal("https://10.0.0.1/")
    assert "https://" in AddressGuard().refusal("http://tides.example.org/")
    assert AddressGuard().refusal("https://tides.example.org/") is None


def failing(error):
    async def resolver(host):
        raise error

    return resolver


@pytest.mark.parametrize(
    ("error", "word", "reason", "ours"),
    [
        (socket.gaierror(socket.EAI_NONAME, ""), "unreachable", "reachability_dns_failed", False),
        (socket.gaierror(socket.EAI_AGAIN, ""), "unknown", "probe_resolver_unavailable", True),
        (TimeoutError(), "unknown", "probe_resolver_unavailable", True),
        (ZeroDivisionError(), "unknown", "probe_internal_error", True),
    ],
)
def test_our_own_failure_is_told_from_a_name_that_does_not_exist(error, word, reason, ours):
    seen = asyncio.run(Prober(resolver=failing(error)).check("https://tides.example.org/"))
    assert (seen.status, seen.reason.key, seen.our_fault) == (word, reason, ours)


def test_a_refused_server_hears_nothing():
    async def run():
        async with server.listening() as origin:
            return await Prober().check(origin)

    server = Server()
    seen = asyncio.run(run())
    assert (seen.status, assertion_of(seen, "reachability").execution, server.calls) == ("blocked", "BLOCKED", [])


def test_a_metadata_url_passes_the_guard_too():
    async def resolver(host):
        return [ip_address("127.0.0.1"), ip_address("::1")]  # Only the first is allowed.

    async def run():
        async with inner.listening() as hidden:
            gate = status(401, WWW_Authenticate=f'Bearer resource_metadata="{hidden.replace("localhost", "test")}"')
            async with Server(every=gate).listening() as origin:
                return await Prober(LOOPBACK, resolver=resolver).check(origin)

    inner = Server()
    seen = asyncio.run(run())
    assert (seen.coverage, inner.calls) == ("auth_gated", [])
    assert verdict(seen, "auth_metadata") == ("UNVERIFIED", "probe_blocked_by_policy")


@pytest.mark.parametrize(
    ("text", "url", "host"),
    [
        (" HTTPS://Tides.Example.ORG.:443/Mcp/#top\n", "https://tides.example.org/Mcp/", "tides.example.org"),
        ("https://tides.example.org", "https://tides.example.org/", "tides.example.org"),
        ("https://a.example:8443/x/../%6dcp%2f?", "https://a.example:8443/mcp%2F", "a.example"),
        ("https://Bücher.example/é?team=7", "https://xn--bcher-kva.example/%C3%A9?team=7", "xn--bcher-kva.example"),
        ("https://a.example/%7%41??", "https://a.example/%257A??", "a.example"),
        ("http://[0:0::1]:80/mcp", "http://[::1]/mcp", "::1"),
        ("http://0x7f.1:8000/", "http://127.0.0.1:8000/", "127.0.0.1"),
    ],
)
def test_a_url_has_one_spelling(text, url, host):
    parsed = parse_server_url(text)
    assert (parsed.url, parsed.host) == (url, host)
    assert parse_server_url(url) == parsed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must start with https://"),
        ("tides.example.org/mcp", "must start with https://"),
        ("ftp://tides.example.org", "must start with https://"),
        ("https://me:hunter2@tides.example.org", "password"),
        ("https://tides.example.org/mcp?apiKey=hunter2", "credential"),
        ("https://{coast}.example.org", "placeholder"),
        ("https://tides.example.org/a b", "space"),
        ("https://tides.example.org/\u200b", "invisible"),
        ("https://tides.example.org:99999", "port"),
        ("https://tides.example.org/" + "a" * 3000, "longer"),
        *[(f"https://{host}/", "valid host") for host in ("", "a..b", "[::1", "a:b", "1.2.3.4.5", "a%00b", "a\\b")],
    ],
)
def test_a_bad_url_gets_its_reason_and_is_not_echoed(text, cause):
    with pytest.raises(InvalidUrl, match=cause) as refusal:
        parse_server_url(text)
    assert "hunter2" not in str(refusal.value)
