"""The second look, and what a server's `Retry-After` holds back."""

from dataclasses import replace

import pytest

from assets.fleet.actions.servers import set_maintainer
from assets.fleet.probe.observation import ServerStatus
from benchmarks.probes.simulation import failing, healthy
from resources.clock import HOUR, MINUTE, SECOND, from_iso
from resources.mcp.reasons import Reason, TransportCode

A, B = "https://gateway.example/a", "https://gateway.example/b"
MAINTENANCE = replace(
    failing(A, ServerStatus.RATE_LIMITED, retry_after=3600), reason=Reason(TransportCode.RATE_LIMITED, {"status": 503})
)


def in_turn(fleet, *observations):
    left = list(observations)
    fleet.prober.answer = lambda url: left.pop(0)
    fleet.round()
    assert not left


@pytest.mark.parametrize(
    ("looks", "health"),
    [
        ([failing(A), healthy(A)], "up"),
        ([failing(A), failing(A)], "down"),
        ([failing(A, ServerStatus.REFUSED, TransportCode.BOT_CHALLENGE)], "unknown"),
        ([failing(A, ServerStatus.AUTH_GATED, TransportCode.CREDENTIAL_REQUIRED)], "up"),
        ([MAINTENANCE], "down"),
    ],
)
def test_only_a_failure_gets_a_second_look_and_both_are_one_job(fleet, looks, health):
    fleet.add(A)
    in_turn(fleet, *looks)
    assert (fleet.column("runs", "health"), len(fleet.rows("incidents"))) == ([health], health == "down")


@pytest.mark.parametrize(
    ("entry", "needed", "status"),
    [("", 25, "ok"), ("", 31, "timeout"), ('timeout = "2s"', 5, "timeout"), ('timeout = "60s"', 119, "ok")],
)
def test_the_second_look_has_more_time_within_the_lease(fleet, entry, needed, status):
    fleet.declare({A: entry})
    fleet.prober.seconds = lambda url: needed
    fleet.round()
    (job,) = fleet.rows("jobs")
    assert (fleet.server(A)["status"], job["finished_at"] < job["lease_until"]) == (status, True)


def test_maintenance_holds_back_that_server_and_not_its_host(either_fleet):
    fleet = either_fleet
    fleet.add(A)
    set_maintainer(fleet.services, A, "them", "10m")
    in_turn(fleet, MAINTENANCE)
    assert fleet.server(A)["due_at"] == fleet.clock() + HOUR
    fleet.add(B)
    assert [job.url for job in fleet.claim()] == [B]


def test_an_own_server_in_maintenance_is_checked_as_usual(fleet):
    fleet.declare({A: ""})
    in_turn(fleet, MAINTENANCE)
    assert len(fleet.claim()) == 0
    fleet.clock.advance(5 * MINUTE)
    assert len(fleet.claim()) == 1


@pytest.mark.parametrize("minutes", [10, 15, 20, 30])
def test_a_period_is_kept_although_rounds_start_a_little_late(fleet, minutes):
    fleet.clock.ms = from_iso("2030-01-01")  # At some other times, a slot lies within the seconds that rounds are late.
    urls, start = fleet.add_many(4), fleet.clock()
    for url in urls:
        set_maintainer(fleet.services, url, "them", f"{minutes}m")
    fleet.prober.seconds = lambda url: 0.3
    for number in range(36):
        fleet.clock.ms = start + number * 5 * MINUTE + number * 7 % 5 * SECOND
        fleet.round(is_scheduled=True)
    for url in urls:
        times = [visit.start for visit in fleet.prober.visits if visit.host in url][1:]
        assert (times[-1] - times[0]) / (len(times) - 1) == pytest.approx(minutes * MINUTE, rel=0.01)
