"""21 due servers under the server's real scheduler, beside the same number in one plain loop."""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import dagster as dg
import sqlalchemy as sa

from assets.fleet.ledger.tables import jobs, rounds, runs
from benchmarks.probes.rig import ANSWERING, LOOPBACK, add, tls_fleet
from benchmarks.results import print_markdown
from orchestration.demo.fleet import CENSUS
from orchestration.instance import PACKAGE_ROOT
from orchestration.launch import open_instance
from resources.services import Services
from resources.settings import Settings
from tests.support.command import Command
from tests.support.servers import answers, free_port, running, wait_until

SERVERS = 21
REPLACED = {"from_first_job": 23, "from_mark": 80}  # Another system, in production.
SERVER = """
from orchestration.web.server import serve
from resources.settings import load_settings
serve(load_settings(), print, print, "benchmarks.probes.every_minute")
"""


def scheduled_rounds(folder, batches, environment):
    port = free_port()
    settings = Settings(folder=folder, home=folder / "scheduled", probe={"allow": LOOPBACK}, ui={"port": port})
    command = [sys.executable, "-c", SERVER]
    environment = os.environ | environment | settings.handed_down() | {"PYTHONPATH": str(PACKAGE_ROOT)}
    with (
        Services(settings) as services,
        open_instance(settings) as instance,
        (log := folder / "dagster.log").open("w") as output,
        running(command, cwd=folder, env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            _ = services.ops
            wait_until(lambda: server.poll() is not None or answers(f"http://127.0.0.1:{port}/server_info"), "Dagster")
            assert server.poll() is None, "the server ended"
            time.sleep(5)  # The daemon starts a little after the web server.
            for number, urls in enumerate(batches):
                wait_until(lambda: 5 < time.time() % 60 < 58, "the last tick to pass")
                add(services, urls)
                mark = time.time() // 60 * 60 + 60
                time.sleep(mark + 12 - time.time())
                yield _measure(services, _finished_run(instance, number), mark)
        except AssertionError as error:
            raise SystemExit(f"{log.read_text()[-5000:]}\n{error}") from None
        finally:
            server.terminate()
            server.wait()


def _finished_run(instance, number):
    wanted = dg.RunsFilter(job_name="probe_round", statuses=[dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE])
    return wait_until(lambda: instance.get_run_records(wanted, ascending=True)[number:], "the round")[0]


def _measure(services, record, mark):
    query = sa.select(
        sa.func.count(),
        sa.func.min(jobs.c.requested_at),
        sa.func.max(jobs.c.finished_at),
        sa.func.max(runs.c.duration_ms),
    ).where(
        runs.c.job_id == jobs.c.id, jobs.c.round_id == rounds.c.id, rounds.c.dagster_run_id == record.dagster_run.run_id
    )
    checked, first, last, slowest = services.ops.execute(query).rows[0]
    assert checked == SERVERS, f"the round checked {checked} servers"
    return {
        "from_first_job": (last - first) / 1000,
        "over_slowest": (last - first - slowest) / 1000,
        "from_mark": last / 1000 - mark,
        "run_end": record.end_time - mark,
    }


def plain_loop(folder, urls, environment):
    shape = {"EDGEKEEPER_PROBE__SHARDS": "0", "EDGEKEEPER_PROBE__CONCURRENCY": "1", "EDGEKEEPER_PROBE__ALLOW": LOOPBACK}
    edgekeeper = Command(folder, EDGEKEEPER_HOME="loop", **shape, **environment)
    edgekeeper("servers", "add", *urls)
    summary = edgekeeper.json("round")
    assert summary["runs"] == SERVERS, summary
    return summary["seconds"]


def main(ticks, mix):
    with tls_fleet(SERVERS * ticks, mix) as (folder, fleet, environment), ThreadPoolExecutor() as pool:
        batches = [fleet.urls[tick::ticks] for tick in range(ticks)]
        looping = pool.submit(plain_loop, folder, batches[0], environment)  # It mostly waits, so it can run meanwhile.
        measured = list(scheduled_rounds(folder, batches, environment))
        loop = looping.result()
    typical = {name: median(one[name] for one in measured) for name in measured[0]}
    lines = [
        ("First job to last finish, against our plain loop", "from_first_job", 11, loop),
        ("The same, against the replaced system", "from_first_job", 11, REPLACED["from_first_job"]),
        ("Beyond the round's slowest check", "over_slowest", 1.5, None),
        ("Tick to last finish, against the replaced system", "from_mark", 11, REPLACED["from_mark"]),
        ("Tick to the end of the Dagster run", "run_end", 20, None),
    ]
    print(__doc__, f"Medians of {ticks} rounds.")
    print_markdown(
        ["Seconds", "Ours", "Target", "Baseline", "Ratio"],
        (
            (label, round(typical[name], 2), target, base and round(base, 1), base and round(base / typical[name], 1))
            for label, name, target, base in lines
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=3, help="rounds to measure, a minute each")
    parser.add_argument("--with-outages", action="store_true", help="16%% of the servers are down, as in the registry")
    options = parser.parse_args()
    main(options.ticks, CENSUS if options.with_outages else ANSWERING)
