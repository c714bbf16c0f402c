"""`[[server]]` entries: how they are read, and what the ledger and the shards make of them."""

import pytest

from assets.fleet.actions import servers
from assets.fleet.health.descriptions import list_servers
from assets.fleet.health.invariants import audit_ledger
from assets.fleet.ledger.records import is_published, read_servers
from assets.fleet.report.page import render_page
from assets.fleet.report.summary import FleetReport
from resources.clock import MINUTE, SECOND
from resources.errors import EdgekeeperError, UsageError
from resources.own_servers import read_own_servers
from resources.services import Services
from tests.support.fleet import Fleet
from tests.support.registry import record, sync

OWN, LISTED = "https://own.example/mcp", "https://listed.example/mcp"
WITH_TOKEN = 'headers = { Authorization = "Bearer ${CRM_TOKEN}" }'


def test_an_entry_has_safe_defaults_and_takes_its_variables_from_the_environment_first(fleet, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("CRM_TOKEN=from-the-file\n")
    fleet.declare({"https://OWN.example:443/mcp": WITH_TOKEN})
    (own,) = read_own_servers(tmp_path)
    assert (own.url, own.period_ms, own.is_public) == (OWN, 5 * MINUTE, False)
    assert own.headers == {"Authorization": "Bearer from-the-file"}
    monkeypatch.setenv("CRM_TOKEN", "from-the-shell\n")
    assert read_own_servers(tmp_path)[0].headers == {"Authorization": "Bearer from-the-shell"}
    assert "from-the" not in repr(own)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (WITH_TOKEN, "the header Authorization needs the variable CRM_TOKEN"),
        ('headers = { Authorization = "Bearer $CRM_TOKEN" }', "another form than"),
        ('headers = { Authorization = "Bearer ${env:CRM_TOKEN}" }', "another form than"),
        ('headers = { Authorization = "Bearer s3cret\\nHost: x" }', "line break"),
        ('headers = { "Authorization: Bearer s3cret" = "x" }', "name"),
        ('headers = "Authorization: Bearer s3cret"', "headers: "),
        ('period = "1m"', "period: it must lie between 5m and 7d"),
        ("timeout = 30", "timeout: give a number and its unit"),
        ('timeout = "5m"', "timeout: it must lie between 1s and 60s"),
        ('public = "no"', "public: "),
        ('token = "s3cret"', "token: there is no such setting"),
        (f'[[server]]\nurl = "{OWN}"', "the same url"),
        ("[[server]]", "url: "),
    ],
)
def test_a_mistake_is_named_without_the_secret(fleet, lines, cause):
    fleet.declare({OWN: lines})
    with pytest.raises(UsageError, match=r"^\[\[server\]\] \d in edgekeeper.toml: ") as raised:
        list_servers(fleet.services)
    assert (cause in str(raised.value), "s3cret" in str(raised.value)) == (True, False)


def test_the_ledger_follows_the_file_and_a_retired_server_stays_private(either_fleet):
    fleet = either_fleet
    fleet.add(OWN, LISTED)
    fleet.declare({OWN: 'period = "1h"'})
    assert [(s["is_own"], s["period_seconds"]) for s in list_servers(fleet.services)] == [(True, 3600), (False, 43200)]
    for refused in (servers.remove, servers.clear_maintainer):
        with pytest.raises(UsageError, match="has a"):
            refused(fleet.services, OWN)
    fleet.declare({})
    assert [server["url"] for server in list_servers(fleet.services)] == [LISTED]
    fleet.add(OWN)
    assert [server.url for server in read_servers(fleet.services, is_published)] == [LISTED]
    fleet.declare({OWN: "public = true"})
    assert len(read_servers(fleet.services, is_published)) == 2


def test_a_private_server_is_not_in_the_report_although_the_registry_lists_it(fleet):
    fleet.declare({OWN: ""})
    sync(fleet, [record("ours", OWN, LISTED)])
    fleet.round()
    page = render_page(fleet.services, FleetReport.read(fleet.services, 24))
    assert ("listed.example" in page, "own.example" in page) == (True, False)


def test_only_an_own_server_gets_headers_and_a_check_in_every_round(fleet, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "s3cret")
    fleet.declare({OWN: WITH_TOKEN})
    fleet.add(neighbour := OWN + "/other")
    servers.set_maintainer(fleet.services, neighbour, "them", "10m")
    start = fleet.clock()
    for number in range(24):
        fleet.clock.ms = start + number * 5 * MINUTE + number % 3 * SECOND
        fleet.round(is_scheduled=True)
    assert fleet.prober.headers == {OWN: {"Authorization": "Bearer s3cret"}, neighbour: {}}
    assert [fleet.column("jobs", "min_gap_ms").count(gap * MINUTE) for gap in (4, 10)] == [24, 12]
    assert {result.passed for result in audit_ledger(fleet.services).values()} == {True}
    fleet.database.execute("UPDATE jobs SET min_gap_ms = 600000")
    assert not all(result.passed for result in audit_ledger(fleet.services).values())


def test_four_minutes_lie_between_two_checks_of_an_own_server(fleet):
    fleet.declare({OWN: ""})
    started = fleet.clock()
    fleet.round()
    fleet.clock.ms = started + 4 * MINUTE - 1
    assert fleet.claim(only_url=OWN) == []
    fleet.clock.advance(1)
    assert len(fleet.claim(only_url=OWN)) == 1


def test_a_machine_without_the_entry_neither_retires_the_server_nor_checks_it_bare(fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "s3cret")
    fleet.declare({OWN: WITH_TOKEN})
    list_servers(fleet.services)
    elsewhere = fleet.services.settings.model_copy(update={"folder": tmp_path / "elsewhere"})
    with Services(elsewhere) as services:
        assert [server["url"] for server in list_servers(services)] == [OWN]
    other = Fleet(elsewhere, fleet.clock)
    with pytest.raises(EdgekeeperError, match="needs headers"):
        other.round()
    assert (other.prober.visits, fleet.round(after=5 * MINUTE).runs) == ([], 1)
