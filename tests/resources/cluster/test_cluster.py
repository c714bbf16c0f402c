import json
import os
import shutil
import signal
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg2
import pytest
import redis

from assets.fleet.ledger.membership import add_servers
from assets.fleet.ledger.terms import MIN_CHECK_GAP
from benchmarks.probes.simulation import overlapping
from orchestration.demo.bucket import invent_objects
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from orchestration.launch import open_instance
from orchestration.operations.health import job_statuses
from resources.clock import DAY, wall_clock
from resources.cluster.broker import NO_WORKER, WORKER_DIED
from resources.database.budget import RequestBudget
from resources.mcp.urls import parse_server_url
from resources.run_history import expire_runs
from resources.settings import ClusterSettings, ProbeSettings
from resources.signing.key_file import KeyFile
from tests.resources.cluster.conftest import PASSWORD, program
from tests.support.command import EDGEKEEPER, Command
from tests.support.migration import Migration
from tests.support.seams import ManualClock
from tests.support.servers import running, wait_until

pytestmark = pytest.mark.cluster


def machine(settings, name):
    """The command with the cluster's settings, and a folder and home of its own."""
    (folder := settings.folder / name).mkdir(exist_ok=True)
    return Command(folder, **settings.model_copy(update={"folder": folder, "home": folder / "home"}).handed_down())


def start_worker(stack, command, key):
    (command.folder / "home").mkdir(mode=0o700)
    shutil.copy(key, command.folder / "home")
    log = stack.enter_context((command.folder / "worker.log").open("w"))
    arguments = [EDGEKEEPER, "worker", "--slots", 1]
    return stack.enter_context(running(arguments, cwd=command.folder, env=command.environment, stdout=log, stderr=log))


def ask_postgres(url, query):
    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchall()


def workers_by_step(postgres_url, job):
    events = ask_postgres(
        postgres_url,
        "SELECT step_key, event FROM event_logs JOIN runs USING (run_id)"
        f" WHERE pipeline_name = '{job}' AND event LIKE '%Celery worker%'",
    )
    found = {}
    for step, event in events:
        entries = json.loads(event)["dagster_event"]["event_specific_data"]["metadata_entries"]
        found.setdefault(step, set()).add(entries[-1]["entry_data"]["text"])
    return found


def test_two_workers_share_the_work_and_nothing_is_lost_when_one_is_killed(real_settings, postgres_url, redis_url):
    settings = real_settings.model_copy(
        update={
            "cluster": ClusterSettings(postgres=postgres_url, redis=redis_url),
            "probe": ProbeSettings(allow="127.0.0.0/8", shards=2, batch=3, concurrency=3),
        }
    )
    server = Command(settings.folder, **settings.handed_down())
    with ExitStack() as stack:
        app = stack.enter_context(closing(Migration(settings, ManualClock())))
        pool = stack.enter_context(ThreadPoolExecutor())
        open_instance(settings).dispose()
        key = KeyFile.from_settings(settings)
        key_id = key.document().keys[0].key_id
        machines = [machine(settings, name) for name in ("one", "two")]
        assert "signing key of its own" in machine(settings, "keyless")("worker", status=2).stderr
        workers = [start_worker(stack, command, key.path) for command in machines]
        objects = {key: body for key, body in invent_objects(0.01) if key.startswith("users/")}
        list(pool.map(app.bucket.inner.put, objects, objects.values()))
        for command in machines:
            wait_until(lambda: "is ready" in (command.folder / "worker.log").read_text(), "a worker")  # noqa: B023

        # Two ranges of partitions at once. Each worker has one slot.
        ranges = [("--shard", "0-7"), ("--shard", "8-f", "--shard", "other")]
        halves = pool.map(lambda shards: server.json("backfill", "--table", "recordings", *shards), ranges)
        inserted = [half["tables"]["recordings"]["inserted"] for half in halves]
        assert all(inserted)
        assert sum(inserted) == len(app.rows("recordings")) == sum(key.endswith(".m4a") for key in objects)
        assert len(set.union(*workers_by_step(postgres_url, "backfill").values())) == 2

        # A round, in which one worker dies while all six checks are under way.
        fleet = stack.enter_context(SimulatedFleet(plan_fleet(6, seconds=4, mix={ServerKind.MODERN: 1})))
        add_servers(app.services, map(parse_server_url, fleet.urls))
        first_round = pool.submit(server, "round", status=1)
        wait_until(lambda: len(fleet.checks()) == 6 or first_round.done(), "both shards")
        os.killpg(workers[0].pid, signal.SIGKILL)
        stranger = pool.submit(machine(settings, "keyless"), "backfill", "--table", "invites", status=1)
        assert "Warning" not in first_round.result().stderr
        with open_instance(settings) as instance:
            stranger.result()  # It has made a key of its own, so no worker takes its steps.
            died, unserved = job_statuses(instance, ["probe_round", "backfill"], "ui")
        assert died.cause == WORKER_DIED
        assert first_round.result().stderr.splitlines()[-1] == died.cause
        assert unserved.cause == NO_WORKER
        assert NO_WORKER in stranger.result().stderr
        done = "SELECT count(*) FROM jobs WHERE finished_at IS NOT NULL"
        assert app.sql(done, "ops").scalar() == 3
        shards = workers_by_step(postgres_url, "probe_round")
        assert shards["probe_shard[0]"] != shards["probe_shard[1]"]

        # Ten minutes later, the other worker checks the three that were cut off, and no other.
        for simulated in fleet.servers:
            simulated.seconds = 0
        app.sql(
            f"UPDATE jobs SET requested_at = requested_at - {MIN_CHECK_GAP},"
            f" lease_until = lease_until - {MIN_CHECK_GAP}",
            "ops",
        )
        app.sql(f"UPDATE servers SET requested_at = requested_at - {MIN_CHECK_GAP}", "ops")
        assert server.json("round")["signed"] == 3
        endings = app.sql("SELECT ending, count(*) FROM jobs GROUP BY ending", "ops").rows
        assert endings == [("abandoned", 3), ("checked", 6)]
        signed = "SELECT count(DISTINCT server_id), key_id FROM attestations JOIN jobs ON id = job_id GROUP BY key_id"
        assert app.sql(signed, "ops").rows == [(6, key_id)]
        assert len(fleet.checks()) == 9
        assert not overlapping(fleet.checks())

        # One budget, kept in Redis, has counted the requests of every machine.
        with redis.Redis.from_url(redis_url) as broker:
            [probes], [shared] = (broker.keys(f"edgekeeper:budget:{part}_*") for part in ("probes", "shared"))
            assert broker.zcard(probes)
            assert broker.zcard(shared) > sum(len(db.requests) for db in app.databases.values())
        assert not list(settings.folder.rglob("budget.sqlite"))

    dump = subprocess.run([program("pg_dump"), postgres_url], capture_output=True, text=True, check=True).stdout
    snapshots = [
        zlib.decompress(body).decode() for (body,) in ask_postgres(postgres_url, "SELECT snapshot_body FROM snapshots")
    ]
    files = [file.read_text(errors="replace") for file in settings.folder.rglob("*") if file.is_file()]
    assert "probe_shard" in dump
    assert PASSWORD not in "".join([dump, *snapshots, *files])
    assert not list(settings.home.glob("dagster/storage/*"))

    # Housekeeping works on PostgreSQL too: each job keeps its last success and its last failure.
    with open_instance(settings) as instance:
        assert expire_runs(instance, wall_clock() + 8 * DAY, 7) == 1
    assert ask_postgres(
        postgres_url,
        "SELECT max(n) FROM (SELECT count(*) n FROM asset_check_executions GROUP BY asset_key, check_name) AS c",
    ) == [(1,)]


def test_the_request_budget_holds_across_homes(redis_url, tmp_path):
    url = redis_url.replace("/0", "/1")

    def spend(home):
        budget = RequestBudget(90, tmp_path / home, for_probes=False, redis_url=url)
        return sum(budget.try_spend() for _ in range(50))

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(spend, "abcd")) == 60
    probes = RequestBudget(90, tmp_path, for_probes=True, redis_url=url)
    assert sum(probes.try_spend() for _ in range(50)) == 30


def test_a_wrong_password_gets_one_line_that_does_not_show_it(edgekeeper, postgres_url, redis_url):
    edgekeeper.environment["EDGEKEEPER_CLUSTER__POSTGRES"] = postgres_url.replace(PASSWORD, "mistyped")
    edgekeeper.environment["EDGEKEEPER_CLUSTER__REDIS"] = redis_url.replace(PASSWORD, "mistyped")
    report = edgekeeper.json("doctor", status=1)
    failed = {check["name"]: check["detail"] for check in report["checks"] if check["status"] == "failed"}
    assert "EDGEKEEPER_CLUSTER__REDIS" in failed["workers"]
    assert "EDGEKEEPER_CLUSTER__POSTGRES" in failed["dagster"]
    assert "mistyped" not in json.dumps(report)
