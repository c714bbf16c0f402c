"""Eight claiming processes, with kills and lost replies, judged by the servers' own request logs."""

import subprocess
import sys

from assets.fleet.health.invariants import audit_ledger
from assets.fleet.ledger.terms import ROUND_INTERVAL
from benchmarks.probes.simulation import checked_twice, overlapping
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from tests.support.servers import CHECKOUT

SERVERS = 72


def race(fleet, claim):
    """Returns the servers' log, and how many workers were killed."""
    fleet.shape(allow="127.0.0.0/8")
    with SimulatedFleet(plan_fleet(SERVERS, hosts=24, seconds=(0.02, 0.1), mix={ServerKind.MODERN: 1})) as servers:
        fleet.add(*servers.urls)
        command = [sys.executable, "-m", "tests.assets.fleet.workers", "race", str(fleet.clock()), claim]
        environment = fleet.services.settings.handed_down()
        kills = subprocess.run(command, cwd=CHECKOUT, env=environment, timeout=240, check=True, stdout=subprocess.PIPE)
    return servers.checks(), int(kills.stdout)


def test_no_server_sees_two_checks_and_no_host_two_at_once(either_fleet):
    fleet = either_fleet
    log, kills = race(fleet, "one statement")
    assert kills >= 2
    assert len(log) > SERVERS / 2
    assert (checked_twice(log, gap=600), overlapping(log)) == (set(), set())
    assert len(set(fleet.column("jobs", "server_id"))) == len(fleet.rows("jobs")) == SERVERS
    fleet.round(after=9 * ROUND_INTERVAL)
    assert fleet.column("servers", "status") == ["ok"] * SERVERS
    assert {result.passed for result in audit_ledger(fleet.services).values()} == {True}


def test_the_same_race_catches_a_claim_made_as_two_writes(fleet):
    log, _ = race(fleet, "two writes")
    assert checked_twice(log, gap=600)
