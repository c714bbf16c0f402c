import json

import pytest

from assets.fleet.discovery.registry_sync import RegistryChanges
from assets.fleet.ledger import membership
from resources.errors import EdgekeeperError
from resources.registry.client import read_registry
from tests.support.registry import record, sync
from tests.support.servers import http_server

A, B, C = (f"https://{name}.example/mcp" for name in "abc")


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
    assert counts == RegistryChanges(listed=3, added=3, removed=0, opted_out=0, unusable=3)
    assert fleet.states() == dict.fromkeys([A, B, C], "active")
    assert json.loads(fleet.server(A)["names"]) == ["one", "two"]
    assert fleet.claim() == []


def test_a_sync_follows_updates_and_deletions_but_not_over_the_operator(fleet):
    mine, unwanted = "https://mine.example/mcp", "https://unwanted.example/mcp"
    sync(fleet, [record("a", A), record("b", B), record("mine", mine), record("unwanted", unwanted)])
    fleet.add(mine)
    membership.remove(fleet.services, unwanted)
    sync(fleet, [record("a", C), record("b", B, status="deleted"), record("unwanted", unwanted)])
    assert fleet.states() == {A: "delisted", B: "delisted", C: "active", mine: "active", unwanted: "removed"}
    assert sync(fleet, [record("a", A, C)]).added == 1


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
    assert fleet.states()[A] == "active"


@pytest.mark.parametrize(
    ("refusals", "pauses", "failure"),
    [
        ([(503, {})] * 5, [1, 2, 4, 8, 16], None),
        ([(503, {})] * 6, [1, 2, 4, 8, 16], "it answered HTTP 503"),
        ([(429, {"Retry-After": "120"}), (500, {})], [120, 2], None),
        ([(429, {"Retry-After": "3600"})], [], "it answered HTTP 429, and asked us to wait 3,600 s"),
        ([(404, {})], [], "it answered HTTP 404"),
    ],
)
def test_the_client_waits_as_long_as_the_registry_asks_within_reason(refusals, pauses, failure):
    replies = iter([*((*each, b"") for each in refusals), (200, {}, json.dumps({"servers": []}).encode())])
    slept = []
    with http_server(lambda *request: next(replies)) as url:
        listing = read_registry(url, "test", lambda line: None, slept.append)
    assert (slept, listing.failure) == (pauses, failure)
