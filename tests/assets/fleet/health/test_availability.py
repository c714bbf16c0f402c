"""Uptime, latency and incidents, as the triggers derive them from runs."""

from dataclasses import replace

import pytest

from assets.fleet.health.availability import read_availability
from assets.fleet.ledger import membership
from assets.fleet.ledger.earlier_runs import derive_health
from assets.fleet.ledger.history import tool_histories
from assets.fleet.ledger.records import find_server, latest_runs
from assets.fleet.probe.observation import ServerStatus
from benchmarks.probes.simulation import failing, healthy
from resources.clock import DAY, HOUR
from resources.mcp.reasons import TransportCode

URL = "https://a.example/mcp"
DOWN = failing(URL)
LIMITED = failing(URL, ServerStatus.RATE_LIMITED, TransportCode.RATE_LIMITED)
OUR_FAULT = failing(URL, ServerStatus.UNKNOWN, TransportCode.RESOLVER_UNAVAILABLE)


def up(ms=20):
    return replace(healthy(URL), latency_ms=ms)


def see(fleet, *observations, after=HOUR):
    """Returns when each was recorded."""
    fleet.add(URL)
    times = []
    for observation in observations:
        fleet.prober.answer = lambda url, observation=observation: observation
        fleet.database.execute("UPDATE servers SET due_at = 0")
        assert fleet.round(after=after).runs == 1
        times.append(fleet.clock())
    return times


def availability(fleet, days=90):
    return read_availability(fleet.services, [1], days)[1]


def test_an_incident_lasts_from_the_first_failure_to_the_next_success(either_fleet):
    fleet = either_fleet
    times = see(fleet, up(), DOWN, LIMITED, OUR_FAULT, DOWN, up(), DOWN)
    found = availability(fleet)
    assert [(each.started_at, each.ended_at) for each in found.incidents] == [(times[6], None), (times[1], times[5])]
    assert found.to_json()["uptime"] == {"24h": 0.4, "7d": 0.4, "30d": 0.4}
    server = find_server(fleet.services, URL)
    assert (server.down_since, server.summary) == (times[6], "Down: no HTTP reply came")


def test_each_window_counts_only_its_own_checks(fleet):
    see(fleet, DOWN, DOWN, up(5000), after=HOUR)
    see(fleet, DOWN, after=10 * DAY)
    see(fleet, up(1234), after=HOUR)
    see(fleet, up(30), after=2 * DAY)
    found = availability(fleet).to_json()
    assert found["uptime"] == {"24h": 1, "7d": pytest.approx(2 / 3), "30d": 0.5}
    assert found["latency_ms"] == {
        "p50": 30,
        "p95": 30,
        "24h": {"p50": 30, "p95": 30},
        "7d": {"p50": 30, "p95": 1200},
        "30d": {"p50": 1200, "p95": 5000},
    }


def test_a_time_without_checks_is_neither_up_nor_down(fleet):
    see(fleet, up())
    fleet.clock.advance(2 * DAY)
    found = availability(fleet)
    assert found.to_json()["uptime"] == {"24h": None, "7d": 1, "30d": 1}
    assert [counts and counts.uptime for _, counts in found.daily(4)] == [None, 1, None, None]


def test_roll_ups_are_kept_for_400_days_and_samples_for_one(fleet):
    see(fleet, up(), DOWN, after=DAY)
    see(fleet, up(), after=399 * DAY)
    assert [counts.uptime for counts in availability(fleet, 1000).days.values()] == [0, 1]
    assert len(fleet.rows("samples")) == 1


def test_leaving_the_fleet_ends_an_incident_without_a_recovery(fleet):
    see(fleet, DOWN)
    membership.remove(fleet.services, URL)
    (incident,) = availability(fleet).incidents
    assert (incident.ended_at, incident.has_recovered) == (fleet.clock(), False)


def test_the_latest_run_is_one_that_saw_the_server_and_the_envelope_one_that_was_signed(either_fleet):
    see(either_fleet, *(healthy(URL, [{"name": name}]) for name in "abcd"), DOWN, OUR_FAULT)
    latest = latest_runs(either_fleet.services, [1, 2])[1]
    assert latest.run_id == either_fleet.column("runs", "run_id")[4]
    assert latest.envelope == either_fleet.column("attestations", "envelope")[3]
    (history,) = tool_histories(either_fleet.services, [1, 2], most=2).values()
    assert [[change.name for change in event.changes] for event in history] == [["c", "d"], ["b", "c"]]


def test_earlier_runs_give_what_the_triggers_would_have_even_if_that_is_repeated(either_fleet):
    fleet = either_fleet
    see(fleet, up(None), DOWN, LIMITED, OUR_FAULT, up(None), DOWN, after=20 * HOUR)
    live = availability(fleet), find_server(fleet.services, URL)
    fleet.database.batch(f"DELETE FROM {table}" for table in ("samples", "daily_health", "incidents"))
    for _ in range(2):
        fleet.database.execute("UPDATE servers SET health = NULL, problem = NULL, tools_seen_at = NULL")
        derive_health(fleet.services)
        assert (availability(fleet), find_server(fleet.services, URL)) == live
