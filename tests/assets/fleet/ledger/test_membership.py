"""Who is in the fleet: by the operator's word, and by the registry's."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from assets.fleet.discovery.registry_sync import sync_fleet
from assets.fleet.ledger import membership
from resources.clock import DAY, HOUR, MINUTE
from resources.errors import EdgekeeperError, UsageError
from tests.support.servers import http_server

A, B, C = (f"https://{name}.example/mcp" for name in "abc")


def record(name, *remotes, **official):
    remotes = [{"type": "streamable-http", "url": remote} if isinstance(remote, str) else remote for remote in remotes]
    meta = {"io.modelcontextprotocol.registry/official": {"status": "active", "isLatest": True} | official}
    return {"server": {"name": name, "remotes": remotes}, "_meta": meta}


def registry(*pages):
    """A page is a list of records, or a whole reply."""

    def respond(method, path, headers, body):
        address = urlsplit(path)
        assert address.path == "/v0.1/servers"
        number = int(parse_qs(address.query).get("cursor", ["a/b:&0"])[0].removeprefix("a/b:&"))
        if isinstance(page := pages[number], tuple):
            return page
        metadata = {"nextCursor": f"a/b:&{number + 1}"} if number + 1 < len(pages) else {}
        return 200, {}, json.dumps({"servers": page, "metadata": metadata}).encode()

    return http_server(respond)


def sync(fleet, *pages):
    with registry(*pages) as url:
        return sync_fleet(fleet.services, url)


def states(fleet):
    return {server["url"]: server["state"] for server in fleet.rows("servers")}


def test_adding_again_adds_nothing(either_fleet):
    assert either_fleet.add(A, "HTTPS://A.example:443/mcp").added == 1
    again = either_fleet.add(A, B)
    assert (again.added, again.known, len(either_fleet.rows("servers"))) == (1, 1, 2)


def test_only_active_servers_are_checked(fleet):
    fleet.add(A, B, C)
    membership.pause(fleet.services, A)
    membership.remove(fleet.services, B)
    assert fleet.round().jobs == 1
    assert fleet.claim(only_url=A) == []
    membership.resume(fleet.services, A)
    fleet.add(B)
    assert fleet.round().jobs == 2
    with pytest.raises(UsageError, match="not in the fleet"):
        membership.pause(fleet.services, "https://stranger.example/mcp")


def test_a_claimed_server_keeps_its_own_period(fleet):
    fleet.add(A, B)
    fleet.round()
    membership.set_maintainer(fleet.services, A, "someone", HOUR)
    for _ in range(5 * 12):
        fleet.round(after=5 * MINUTE)
    hosts = fleet.column("jobs", "host")
    assert (hosts.count("a.example") in (5, 6), hosts.count("b.example")) == (True, 1)


@pytest.mark.parametrize("target", [A, "a.example"])
def test_an_opt_out_survives_a_sync_an_add_and_a_resume(either_fleet, target):
    fleet = either_fleet
    sync(fleet, [record("a", A), record("b", B)])
    assert membership.opt_out(fleet.services, target) == 1
    sync(fleet, [record("b", B)])
    assert sync(fleet, [record("a", A), record("b", B)])["opted_out"] == 1
    assert fleet.add(A).opted_out == 1
    membership.pause(fleet.services, A)
    assert membership.resume(fleet.services, A) == "opted_out"
    fleet.round(after=DAY)
    assert fleet.column("jobs", "host") == ["b.example"]
    assert membership.opt_in(fleet.services, target) == 1


def test_a_hosts_opt_out_covers_servers_that_come_later(fleet):
    membership.opt_out(fleet.services, "a.example")
    sync(fleet, [record("a", A)])
    with pytest.raises(UsageError, match=r"All of a\.example"):
        membership.opt_in(fleet.services, A)
    assert states(fleet) == {A: "opted_out"}


def test_a_sync_reads_every_page_and_every_kind_of_record(fleet):
    template = {"url": "https://{coast}.example/mcp", "variables": {"coast": {"default": "c"}}}
    counts = sync(
        fleet,
        [record("one", A), record("two", "https://A.example:443/mcp", B, status="deprecated")],
        [],
        [
            record("template", template, "https://{tenant}.example/mcp"),
            record("old", "https://old.example/mcp", isLatest=False),
            record("moderated", "https://bad.example/mcp", status="deleted"),
            record("private", "http://private.localhost/mcp"),
            {"server": {"name": "package-only"}},
            "nonsense",
        ],
    )
    assert counts == {"listed": 3, "added": 3, "removed": 0, "opted_out": 0, "unusable": 3}
    assert states(fleet) == dict.fromkeys([A, B, C], "active")
    assert json.loads(fleet.server(A)["names"]) == ["one", "two"]
    assert fleet.claim() == []


def test_a_sync_follows_updates_and_deletions_but_not_over_the_operator(fleet):
    mine, unwanted = "https://mine.example/mcp", "https://unwanted.example/mcp"
    sync(fleet, [record("a", A), record("b", B), record("mine", mine), record("unwanted", unwanted)])
    fleet.add(mine)
    membership.remove(fleet.services, unwanted)
    sync(fleet, [record("a", C), record("b", B, status="deleted"), record("unwanted", unwanted)])
    assert states(fleet) == {A: "delisted", B: "delisted", C: "active", mine: "active", unwanted: "removed"}
    assert sync(fleet, [record("a", A, C)])["added"] == 1


@pytest.mark.parametrize(
    ("pages", "cause"),
    [
        ([[record("b", B)], (500, {}, b"")], "HTTP 500"),
        ([[record("b", B)], (200, {}, b"<html>")], "not a page"),
        ([[record("b", B)], (200, {}, b'{"servers": [], "metadata": {"nextCursor": "a/b:&1"}}')], "never end"),
        ([[]], "no server at all"),
    ],
)
def test_a_failed_page_removes_nobody(fleet, pages, cause):
    sync(fleet, [record("a", A)])
    with pytest.raises(EdgekeeperError, match=cause):
        sync(fleet, *pages)
    assert states(fleet)[A] == "active"
