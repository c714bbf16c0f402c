"""The claim, and what the database does around it."""

import pytest

from assets.fleet.ledger import membership
from assets.fleet.ledger.results import JobResult, ProbeRun
from assets.fleet.ledger.terms import DEFAULT_PERIOD, JOB_LEASE, ROUND_DEADLINE
from assets.fleet.probe.observation import ServerStatus
from benchmarks.probes.simulation import failing, healthy
from resources.clock import HOUR, MINUTE
from resources.errors import DatabaseError, TransientDatabaseError
from resources.mcp.reasons import TransportCode
from tests.support.fleet import Fleet

A, B = "https://a.example/mcp", "https://b.example/mcp"


def checked(job):
    return JobResult(job, ProbeRun("a-run", healthy(job.url), None, None, "no key"))


def test_a_host_has_one_job_at_a_time_whatever_the_port_or_case(either_fleet):
    fleet = either_fleet
    fleet.add(A, "https://A.Example:8443/other", B)
    claimer = fleet.claimer()
    first = claimer.record_and_claim([], 10).jobs
    assert sorted(fleet.column("jobs", "host")) == ["a.example", "b.example"]
    assert fleet.claim() == []
    (third,) = claimer.record_and_claim([checked(job) for job in first], 10).jobs
    assert third.url not in [job.url for job in first]


@pytest.mark.parametrize("column", ["server_id", "host"])
def test_the_database_itself_refuses_a_second_open_job(either_fleet, column):
    either_fleet.add(A)
    either_fleet.claim()
    copy = {"server_id": "99", "host": "'other'", column: column}
    with pytest.raises(DatabaseError, match=f"UNIQUE constraint failed: jobs.{column}"):
        either_fleet.database.execute(
            "INSERT INTO jobs (server_id, host, round_id, shard, token, requested_at, lease_until)"
            f" SELECT {copy['server_id']}, {copy['host']}, 1, 1, 't', 1, 1 FROM jobs"
        )


def test_no_trigger_gets_a_server_twice_in_ten_minutes(either_fleet):
    fleet = either_fleet
    fleet.add(A)
    fleet.claimer().record_and_claim([checked(job) for job in fleet.claim()], 0)
    fleet.clock.advance(10 * MINUTE - 1)
    membership.remove(fleet.services, A)
    fleet.add(A)
    assert fleet.claim() == fleet.claim(only_url=A) == []
    fleet.database.execute("UPDATE servers SET due_at = 0")
    assert fleet.claim() == []
    fleet.clock.advance(1)
    assert [job.url for job in fleet.claim(only_url=A)] == [A]


def test_check_now_takes_only_its_server_and_waits_for_the_host(fleet):
    fleet.add(B)
    fleet.add(A, A + "2", due_now=False)
    assert [job.url for job in fleet.claim(only_url=A)] == [A]
    assert fleet.claim(only_url=A + "2") == []


def test_a_claim_whose_reply_was_lost_is_recovered_by_its_token(either_fleet):
    fleet = either_fleet
    fleet.add_many(9)
    claimer, losses = fleet.claimer(), [1, 2]

    def lose(statements):
        if losses and losses.pop():
            raise TransientDatabaseError("lost")

    fleet.watched.after = lose
    jobs = claimer.record_and_claim([], 3).jobs
    assert sorted(job.id for job in jobs) == sorted(fleet.column("jobs", "id")) == [1, 2, 3]


def test_a_server_is_next_due_at_its_first_slot_half_a_period_away(fleet):
    urls = fleet.add_many(200)
    fleet.claim(200)
    waits = []
    for server in map(fleet.server, urls):
        assert (server["due_at"] - server["slot"]) % DEFAULT_PERIOD == 0
        waits.append(server["due_at"] - fleet.clock())
    assert 6 * HOUR <= min(waits) < 7 * HOUR
    assert 17 * HOUR < max(waits) < 18 * HOUR


def test_a_bulk_import_waits_for_the_slots(fleet):
    fleet.add_many(1200, due_now=False)
    hours = [(due_at - fleet.clock()) // HOUR for due_at in fleet.column("servers", "due_at")]
    assert set(hours) == set(range(12))
    assert 60 < min(map(hours.count, range(12))) <= max(map(hours.count, range(12))) < 140


def test_a_shard_that_starts_after_the_deadline_claims_nothing(fleet):
    fleet.add(A)
    claimer = fleet.claimer()
    fleet.clock.advance(ROUND_DEADLINE + 1)
    claimed = claimer.record_and_claim([], 3)
    assert (claimed.jobs, claimed.may_claim_again) == ([], False)


def test_a_dead_workers_job_is_closed_and_its_slot_given_back_three_times(either_fleet):
    fleet = either_fleet
    fleet.add(A)
    for _ in range(4):
        assert len(fleet.claim()) == 1
        fleet.clock.advance(JOB_LEASE)
        assert fleet.open().closed_jobs == 0
        fleet.clock.advance(10 * MINUTE - JOB_LEASE)
    assert fleet.claim() == []
    assert fleet.column("jobs", "ending") == ["abandoned"] * 4
    assert fleet.server(A)["due_at"] > fleet.clock() + 5 * HOUR


def test_a_worker_that_returns_after_its_job_was_closed_changes_nothing(fleet):
    fleet.add(A)
    claimer = fleet.claimer()
    (job,) = claimer.record_and_claim([], 1).jobs
    fleet.clock.advance(JOB_LEASE + 1)
    fleet.open()
    claimer.record_and_claim([checked(job)], 0)
    assert (fleet.column("jobs", "ending"), fleet.rows("runs"), fleet.rows("attestations")) == (["abandoned"], [], [])


def test_our_own_failure_gives_the_slot_back_and_the_servers_does_not(fleet):
    fleet.add(A, B)
    fleet.prober.answer = lambda url: failing(url, why=TransportCode.RESOLVER_UNAVAILABLE) if url == A else failing(url)
    assert [fleet.round(after=10 * MINUTE).jobs for _ in range(6)] == [2, 1, 1, 1, 0, 0]
    assert (fleet.server(A)["status"], fleet.server(B)["status"]) == (None, "unreachable")


@pytest.mark.parametrize(("retry_after", "wait"), [(3600, HOUR), (None, 5 * MINUTE)])
def test_a_429_postpones_the_whole_host(either_fleet, retry_after, wait):
    fleet = either_fleet
    urls = fleet.add_many(2, host="a.example")
    fleet.prober.answer = lambda url: failing(
        url, ServerStatus.RATE_LIMITED, TransportCode.RATE_LIMITED, retry_after=retry_after
    )
    assert fleet.round().jobs == 1
    assert fleet.round(after=wait - 1).jobs == 0
    assert [fleet.claim(only_url=url) for url in urls] == [[], []]
    assert fleet.round(after=1).jobs == 1


@pytest.mark.real
def test_a_claim_reads_as_few_rows_in_a_large_fleet_as_in_a_small_one(real_settings, clock):
    fleet, read = Fleet(real_settings, clock), []
    for size in (50, 3000):
        fleet.add_many(size)
        fleet.add_many(size, host="crowded.example")
        claimer = fleet.claimer()
        read.append(fleet.database.execute(claimer.claim(f"t{size}", 3, fleet.services.database_now())).rows_read)
        claimer.record_and_claim([checked(job) for job in claimer.record_and_claim([], 30).jobs], 0)
        fleet.clock.advance(JOB_LEASE + 1)
    assert read[1] <= read[0] + 5 < 80
