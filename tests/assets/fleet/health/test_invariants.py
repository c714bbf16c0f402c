"""Each asset check fails on the ledger that it is meant to catch, and on no other."""

import dagster as dg
import pytest

from assets.fleet.definitions.assets import servers
from assets.fleet.definitions.checks import ledger_checks
from assets.fleet.definitions.tables import WRITTEN_ELSEWHERE
from assets.fleet.ledger import membership
from assets.fleet.probe.observation import ServerStatus
from benchmarks.probes.simulation import failing
from orchestration.dagster_resources import resources_of
from resources.clock import HOUR, MINUTE
from resources.mcp.reasons import TransportCode


def failed_checks(fleet):
    job = dg.define_asset_job("checks", dg.AssetSelection.all_asset_checks())
    assets, resources = [servers, *WRITTEN_ELSEWHERE], resources_of(fleet.services)
    definitions = dg.Definitions(assets, asset_checks=[ledger_checks], jobs=[job], resources=resources)
    evaluations = definitions.resolve_job_def("checks").execute_in_process().get_asset_check_evaluations()
    assert len(evaluations) == 7
    return {
        check.check_name: [value for row in examples(check) for value in row.data.values()]
        for check in evaluations
        if not check.passed
    }


def examples(evaluation):
    return evaluation.metadata["examples"].records if "examples" in evaluation.metadata else []


def another_job(server, requested, finished, ending="'dropped'"):
    """A job for a server, at times relative to the first job's."""
    return (
        "INSERT INTO jobs (server_id, host, round_id, shard, token, requested_at, lease_until, finished_at, ending)"
        f" SELECT {server}, host, 1, 0, 'x', requested_at + {requested}, 0, requested_at + {finished}, {ending}"
        " FROM jobs WHERE id = 1"
    )


def test_an_empty_ledger_and_a_young_one_pass(either_fleet):
    assert failed_checks(either_fleet) == {}
    either_fleet.add_many(4, host="a.example")
    either_fleet.add_many(30, due_now=False)
    either_fleet.round()
    either_fleet.add("https://in-flight.example/mcp")
    assert either_fleet.claim()
    assert failed_checks(either_fleet) == {}


@pytest.mark.parametrize(
    ("damage", "failures"),
    [
        (another_job(1, 599_999, 600_001), {"no_server_checked_twice": ["https://a.example/0"]}),
        (another_job(1, 600_000, 600_001), {}),
        (another_job(2, 4999, 6000), {"no_host_overlap": ["a.example"]}),
        (another_job(2, -1000, 9000), {"no_host_overlap": ["a.example"]}),
        (another_job(2, 5000, 6000), {}),
        (another_job(2, 5000, 6000, "'checked'"), {"every_job_accounted_for": ["2"]}),
        (another_job(2, 5000, 6000, "NULL"), {"every_job_accounted_for": ["2"]}),
        ("UPDATE jobs SET finished_at = NULL", {"every_job_accounted_for": ["1"]}),
        ("UPDATE jobs SET finished_at = NULL, requested_at = 1", {"every_job_accounted_for": ["1"]}),
        ("DELETE FROM attestations", {"every_run_attested": ["1"]}),
        (
            "UPDATE servers SET due_at = requested_at - 3600000 WHERE id = 1",
            {"nothing_overdue": ["https://a.example/0"]},
        ),
    ],
)
def test_a_bad_ledger_fails_its_check(fleet, damage, failures):
    fleet.add("https://a.example/0")
    fleet.round()
    fleet.add("https://a.example/1")
    fleet.clock.advance(15 * MINUTE)
    fleet.database.execute(damage)
    assert failed_checks(fleet) == failures


def test_a_day_without_rounds_fails_coverage_except_for_servers_that_were_not_owed_a_check(fleet):
    missed, paused, weekly = fleet.add_many(3)
    membership.set_maintainer(fleet.services, weekly, "someone", 7 * 24 * HOUR)
    fleet.round()
    membership.pause(fleet.services, paused)
    fleet.clock.advance(25 * HOUR)
    assert failed_checks(fleet) == {"daily_coverage": [missed], "nothing_overdue": [missed]}


def test_a_host_that_asked_us_to_wait_is_not_overdue(fleet):
    fleet.add_many(2, host="a.example")
    fleet.prober.answer = lambda url: failing(
        url, ServerStatus.RATE_LIMITED, TransportCode.RATE_LIMITED, retry_after=5 * 3600
    )
    fleet.round()
    fleet.clock.advance(5 * HOUR)
    assert failed_checks(fleet) == {}


def test_a_fall_in_the_signed_share_fails(fleet):
    fleet.add_many(20)
    fleet.round()
    fleet.prober.answer = failing
    fleet.round(after=25 * HOUR)
    assert list(failed_checks(fleet)) == ["signed_share_holds"]
