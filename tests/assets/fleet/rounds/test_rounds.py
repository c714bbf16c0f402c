"""Whole rounds on a test clock: how many shards, how much each takes, and within what."""

import pytest

from assets.fleet.ledger.membership import set_maintainer
from assets.fleet.ledger.terms import ROUND_DEADLINE
from assets.fleet.rounds.capacity import fleet_capacity
from assets.fleet.rounds.plan import plan_shards, small_round
from benchmarks.probes.proof import faults, prove
from benchmarks.probes.simulation import checked_twice, overlapping
from resources.clock import HOUR, MINUTE


def as_if_on_d1(fleet):
    fleet.services.settings = fleet.services.settings.model_copy(update={"db": {"ops": "d1://id"}})


@pytest.mark.parametrize(("hosts", "shards"), [(0, 0), (1, 1), (3, 1), (4, 2), (21, 7), (200, 19)])
def test_the_planner_emits_only_the_shards_that_are_needed(fleet, hosts, shards):
    fleet.add_many(hosts)
    fleet.add_many(min(hosts, 1) * 7, host="s0.example")
    settings = fleet.services.settings
    assert len(plan_shards(fleet.open(), settings.probe, settings)) == shards


def test_21_servers_take_as_long_as_one(either_fleet):
    either_fleet.add_many(21)
    summary = either_fleet.round()
    assert (summary.jobs, summary.runs, summary.signed, summary.seconds) == (21, 21, 21, 5)
    assert either_fleet.round().jobs == 0


def test_no_shards_is_one_plain_loop(fleet):
    fleet.shape(shards=0, concurrency=1)
    fleet.add_many(21)
    summary = fleet.round()
    assert (summary.runs, summary.seconds, set(fleet.column("jobs", "shard"))) == (21, 105, {0})


def test_a_shard_claims_again_as_checks_end_up_to_its_batch(fleet):
    fleet.shape(shards=1)
    slow, *_ = fleet.add_many(9)
    fleet.prober.seconds = lambda url: 9 if url == slow else 2
    summary = fleet.round()
    assert (summary.jobs, summary.seconds) == (5, 9)
    assert [at - min(fleet.column("jobs", "requested_at")) for at in fleet.column("jobs", "requested_at")] == [
        0,
        0,
        0,
        2000,
        2000,
    ]


def test_shards_go_past_their_batch_to_catch_up_but_not_past_the_deadline(fleet):
    fleet.add_many(100, host="crowded.example")
    assert fleet.round().jobs == 5
    assert fleet.round(after=HOUR).jobs == ROUND_DEADLINE // 5000 + 1
    assert not overlapping(fleet.prober.visits)


def test_shards_go_past_their_batch_for_a_host_that_needs_it(fleet):
    for url in fleet.add_many(20, host="crowded.example"):
        set_maintainer(fleet.services, url, "someone", 15 * MINUTE)
    assert fleet.round().jobs == 20


@pytest.mark.parametrize(("concurrency", "finishes"), [(3, False), (9, True)])
def test_a_large_round_keeps_to_its_request_budget(fleet, concurrency, finishes):
    as_if_on_d1(fleet)
    fleet.shape(concurrency=concurrency)
    fleet.prober.seconds = {url: 2 + number % 70 / 10 for number, url in enumerate(fleet.add_many(700))}.get
    fleet.watched.requests.clear()
    summary = fleet.round(after=HOUR)
    assert len(fleet.watched.requests) <= 145
    assert summary.jobs == summary.runs > 280
    assert (summary.jobs == 700) == finishes
    assert not checked_twice(fleet.prober.visits)


def test_default_settings_keep_up_with_the_load_of_100_000_servers_within_the_request_budget(fleet):
    as_if_on_d1(fleet)
    fleet.prober.seconds = {url: 2 + number % 70 / 10 for number, url in enumerate(fleet.add_many(700))}.get
    fleet.database.execute("UPDATE servers SET period_ms = 300000")  # As many checks as 100,800 twice a day.
    assert fleet_capacity(fleet.services).fleet_fits
    fleet.watched.requests.clear()
    assert fleet.round(after=HOUR).runs == 700
    assert len(fleet.watched.requests) <= 145


@pytest.mark.parametrize(
    ("hosts", "on_one_host", "given", "is_small"),
    [
        (21, 0, {}, True),
        (31, 0, {}, False),
        (0, 6, {}, False),
        (21, 0, {"batch": 5}, False),
        (21, 0, {"shards": 19}, False),
        (21, 0, {"concurrency": 3}, False),
    ],
)
def test_few_servers_need_no_processes_unless_a_shape_is_given(fleet, hosts, on_one_host, given, is_small):
    fleet.shape(**given)
    fleet.add_many(hosts)
    fleet.add_many(on_one_host, host="crowded.example")
    shape = small_round(fleet.services)
    assert bool(shape) == is_small
    if shape:
        fleet.shape(**shape)
        summary = fleet.round()
        assert (summary.runs, summary.seconds, set(fleet.column("jobs", "shard"))) == (hosts, 5, {0})


def test_a_check_does_not_start_on_what_is_left_of_a_lease(fleet):
    fleet.add("https://a.example/mcp")
    delays = [0, 100_000]
    fleet.watched.after = lambda statements: fleet.clock.advance(delays.pop(0) if delays else 0)
    assert fleet.round().runs == 0
    assert (fleet.prober.visits, fleet.column("jobs", "ending")) == ([], ["dropped"])
    assert fleet.round(after=10 * MINUTE).runs == 1


def test_the_fit_names_what_is_too_small(fleet):
    as_if_on_d1(fleet)
    fleet.shape(concurrency=3)
    assert str(fleet_capacity(fleet.services)) == "The fleet is empty."
    fleet.add_many(288, host="crowded.example")
    fit = fleet_capacity(fleet.services)
    assert (fit.fits, fit.needed, fit.crowded_host, fit.crowded_needed) == (True, 2, "crowded.example", 2)
    fleet.add_many(700)
    fleet.database.execute("UPDATE servers SET period_ms = 600000")
    fit = fleet_capacity(fleet.services)
    assert (fit.fleet_fits, fit.host_fits) == (False, False)
    assert f"Set probe.concurrency to {fit.concurrency_needed}." in str(fit)
    fleet.shape(concurrency=fit.concurrency_needed)
    assert fleet_capacity(fleet.services).fleet_fits


def test_a_day_of_kills_and_a_six_hour_outage_leaves_a_clean_report(tmp_path):
    _, report, visits = prove(tmp_path, servers=120, crowded=40, hours=24, outage=(9, 15), kill_chance=0.04)
    assert faults(report, visits, 120) == []
    assert report.document["current"]["killed_workers"] > 3
