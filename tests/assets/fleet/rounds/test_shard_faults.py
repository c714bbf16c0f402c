"""A shard that is killed, or whose database fails. Each ends in a retry or a clear failure, and the next converges."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from assets.fleet.health.invariants import audit_ledger
from benchmarks.probes.simulation import ScriptedProber, checked_twice, on_clock
from resources.clock import MINUTE
from resources.database.statements import Compiled
from resources.errors import EdgekeeperError
from resources.services import Services
from resources.settings import Settings
from tests.support.local_round import run_round_here
from tests.support.servers import CHECKOUT, http_server

# The step before which the shard dies, and how the next round then finds its job.
STEPS = {
    "INSERT INTO jobs": None,
    "SELECT jobs.id": "abandoned",
    "check": "abandoned",
    "INSERT INTO tool_lists": "abandoned",
    "INSERT INTO runs": "abandoned",
    "INSERT INTO attestations (job_id, key_id": "recovered",
    "UPDATE jobs SET finished_at": "recovered",
    "exit": "checked",
}


def assert_converges(fleet, servers):
    for _ in range(3):
        fleet.round(after=5 * MINUTE)
    assert fleet.column("servers", "status") == ["ok"] * servers
    assert len(fleet.rows("runs")) == len(fleet.rows("attestations")) == servers
    assert {result.passed for result in audit_ledger(fleet.services).values()} == {True}
    assert not checked_twice(fleet.prober.visits)


@pytest.mark.parametrize(("step", "ending"), STEPS.items())
def test_sigkill_at_each_step_of_a_shard(fleet, step, ending):
    fleet.add("https://a.example/mcp")
    command = [
        sys.executable,
        "-m",
        "tests.assets.fleet.workers",
        "die",
        str(fleet.open().id),
        str(fleet.clock()),
        step,
    ]
    environment = fleet.services.settings.handed_down()
    assert subprocess.run(command, cwd=CHECKOUT, env=environment, timeout=120).returncode == -signal.SIGKILL
    assert_converges(fleet, 1)
    assert fleet.column("jobs", "ending") == {None: ["checked"], "abandoned": [ending, "checked"]}.get(ending, [ending])
    assert fleet.column("attestations", "unsigned_reason") == ["worker_died" if "attestations" in step else None]


def refusal(status, code, message):
    return status, {}, json.dumps({"success": False, "errors": [{"code": code, "message": message}]}).encode()


FAULTS = {
    "429": refusal(429, 971, "Please wait and consider throttling your request speed"),
    "overload": refusal(429, 7429, "D1 DB is overloaded. Too many requests queued."),
    "an error inside a 200": refusal(200, 7500, "Network connection lost."),
    "a lost reply": None,
    "silence": "silence",
}


@contextmanager
def through_d1(fleet, fault, is_faulty):
    """The same ledger behind D1's endpoint. A faulty request is applied halfway, or wholly if its reply is lost."""
    released, count = threading.Event(), iter(range(10_000))

    def respond(method, path, headers, body):
        sent = json.loads(body)
        statements = [Compiled(**statement) for statement in sent.get("batch", [sent])]
        if not is_faulty(next(count)):
            results = [{"columns": result.columns, "rows": result.rows} for result in fleet.database.send(statements)]
            replies = [{"success": True, "results": result, "meta": {}} for result in results]
            return 200, {}, json.dumps({"success": True, "result": replies}).encode()
        if fault == "silence":
            released.wait()
            return None
        fleet.database.send(statements if fault is None else statements[: len(statements) // 2])
        return fault

    with http_server(respond) as url:
        d1 = {"timeout_seconds": 0.3 if fault == "silence" else 40}
        settings = Settings(home=fleet.services.settings.home, db={"ops": f"{url}/d1/database/ops"}, d1=d1)
        with Services(settings, clock=fleet.clock) as services:
            services.database("ops", for_probes=True).first_retry_seconds = 0
            yield services
        released.set()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_round_gets_through_when_every_other_request_fails(fleet, fault):
    fleet.add_many(3)
    with through_d1(fleet, FAULTS[fault], lambda number: number % 2) as services:
        summary = on_clock(fleet.clock, run_round_here(services, fleet.prober))
    assert (summary.jobs, summary.runs, summary.signed, len(fleet.prober.visits)) == (3, 3, 3, 3)
    assert_converges(fleet, 3)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_database_that_stays_down_fails_the_round_clearly(fleet, fault):
    fleet.add_many(3)
    with (
        through_d1(fleet, FAULTS[fault], lambda number: fleet.prober.visits) as services,
        pytest.raises(EdgekeeperError, match=r"^Database ops"),
    ):
        on_clock(fleet.clock, run_round_here(services, fleet.prober))
    assert_converges(fleet, 3)


def test_results_outlive_a_failed_request_while_other_checks_run(fleet):
    quick, _ = fleet.add_many(2)
    fleet.prober = ScriptedProber(fleet.clock, seconds=lambda url: 1 if url == quick else 9)
    with (
        through_d1(fleet, FAULTS["429"], lambda number: len(fleet.prober.visits) == 1) as services,
        pytest.raises(EdgekeeperError),
    ):
        on_clock(fleet.clock, run_round_here(services, fleet.prober))
    assert fleet.column("jobs", "ending") == ["checked", "checked"]


def test_a_run_is_kept_unsigned_while_the_signer_is_down(fleet):
    fleet.add_many(1)
    with http_server(lambda *request: (503, {}, b"")) as url:
        settings = Settings(home=fleet.services.settings.home, signer={"url": url, "token": "a-dummy-token" * 3})
        with Services(settings) as services:
            summary = asyncio.run(run_round_here(services, ScriptedProber(services.now, seconds=lambda url: 0)))
    assert (summary.runs, summary.signed) == (1, 0)
    assert fleet.column("attestations", "unsigned_reason")[0].startswith("signing_failed")
