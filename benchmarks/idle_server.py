"""What `edgekeeper ui` takes while nobody asks anything of it, with the built-in app and a fleet, and while it follows.

Memory is the sum of each process's resident set, so a library that two of them share counts twice.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.results import at_most, print_targets
from orchestration.demo.bucket import invent_objects
from resources.clock import HOUR, wall_clock
from resources.stores.folder import FolderBucket
from tests.support.command import EDGEKEEPER, Command
from tests.support.servers import wait_until
from tests.support.ui import ui

MOST_MEGABYTES, MOST_PERCENT, MOST_FOR_FOLLOWING = 450, 3, 170
_UNDER_WAY = """{ runsOrError(filter: {statuses: [QUEUED, STARTING, STARTED, CANCELING]}) {
    ... on Runs { results { id jobName } }
} }"""


def prepare(folder):
    (folder / "edgekeeper.toml").write_text('bucket = "bucket"\n')
    (folder / "bucket").mkdir()
    bucket = FolderBucket(folder / "bucket", clock=lambda: wall_clock() - HOUR)
    for key, body in invent_objects(0.02, now=wall_clock()):
        bucket.put(key, body)
    for command in ("init", "backfill"):
        Command(folder)(command)


def under_way(server):
    return server.graphql(_UNDER_WAY)["runsOrError"]["results"]


def run_count(server):
    return server.graphql("{ runsOrError { ... on Runs { count } } }")["runsOrError"]["count"]


def measure(server, seconds, running):
    """Megabytes and percent of a core, over a time in which no run but those in `running` was under way."""
    while True:
        wait_until(lambda: [run["jobName"] for run in under_way(server)] == running, f"only {running} to run", 300)
        time.sleep(5)  # A run's process outlasts its last event.
        runs, family = run_count(server), server.family()
        before = sum(sum(process.cpu_times()[:2]) for process in family)
        time.sleep(seconds)
        if server.family() == family:
            used = sum(sum(process.cpu_times()[:2]) for process in family) - before
            if run_count(server) == runs:
                return sum(process.memory_info().rss for process in family) / 1e6, 100 * used / seconds


def main(seconds):
    with tempfile.TemporaryDirectory() as scratch:
        prepare(folder := Path(scratch))
        with ui(EDGEKEEPER, folder, os.environ) as server:
            for path in ("/", "/edgekeeper/", "/edgekeeper/tables", "/metrics"):  # So that their imports count.
                httpx.get(server.origin + path, headers={"Authorization": f"Bearer {server.token}"}, timeout=60)
            more, more_percent = measure(server, seconds, ["follow"])
            server.switch_sensor("following", on=False)
            for run in under_way(server):
                server.graphql(f'mutation {{ terminateRun(runId: "{run["id"]}") {{ __typename }} }}')
            megabytes, percent = measure(server, seconds, [])
    print_targets(
        [
            at_most("Idle, MB", megabytes, MOST_MEGABYTES),
            at_most("Idle, % of a core", percent, MOST_PERCENT),
            at_most("More while it follows, MB", more - megabytes, MOST_FOR_FOLLOWING),
            ["More while it follows, % of a core", more_percent - percent, None, None],
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="of each measurement")
    main(parser.parse_args().seconds)
