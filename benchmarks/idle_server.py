"""What `edgekeeper ui` takes while nobody asks anything of it, with the built-in app and a fleet, and while it follows.

Memory is the sum of each process's resident set, so a library that two of them share counts twice.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import httpx

from orchestration.cli.console import print_table
from orchestration.demo.bucket import invent_objects
from resources.clock import HOUR, wall_clock
from resources.stores.folder import FolderBucket
from tests.support.command import EDGEKEEPER, Command
from tests.support.servers import wait_until
from tests.support.ui import ui

MOST_MEGABYTES, MOST_PERCENT, MOST_FOR_FOLLOWING = 450, 3, 170
_UNDER_WAY = "{ runsOrError(filter: {statuses: [QUEUED, STARTING, STARTED]}) { ... on Runs { results { jobName } } } }"


def prepare(folder):
    (folder / "edgekeeper.toml").write_text('bucket = "bucket"\n')
    (folder / "bucket").mkdir()
    bucket = FolderBucket(folder / "bucket", clock=lambda: wall_clock() - HOUR)
    for key, body in invent_objects(0.02, now=wall_clock()):
        bucket.put(key, body)
    for command in ("init", "backfill"):
        Command(folder)(command)


def under_way(server):
    return [run["jobName"] for run in server.graphql(_UNDER_WAY)["runsOrError"]["results"]]


def run_count(server):
    return server.graphql("{ runsOrError { ... on Runs { count } } }")["runsOrError"]["count"]


def measure(server, seconds, running):
    """Megabytes and percent of a core, over a time in which no run but those in `running` was under way."""
    while True:
        wait_until(lambda: under_way(server) == running, f"only these runs to be under way: {running}", 300)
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
            server.switch_sensor("following", on=False)
            for path in ("/", "/edgekeeper/", "/metrics"):  # So that what they import is counted.
                httpx.get(server.origin + path, headers={"Authorization": f"Bearer {server.token}"}, timeout=60)
            megabytes, percent = measure(server, seconds, [])
            server.switch_sensor("following", on=True)
            more, more_percent = measure(server, seconds, ["follow"])
    rows = [
        ("Idle, MB", round(megabytes), MOST_MEGABYTES),
        ("Idle, % of a core", round(percent, 1), MOST_PERCENT),
        ("More while it follows, MB", round(more - megabytes), MOST_FOR_FOLLOWING),
        ("More while it follows, % of a core", round(more_percent - percent, 1), None),
    ]
    print_table(["", "Measured", "Target"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="of each measurement")
    main(parser.parse_args().seconds)
