"""Every command and every tick of a sensor or schedule, on a small and a large input. Rounds have their own."""

import argparse
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from statistics import median

import dagster as dg

from benchmarks.probes.publish import fill as fill_ledger
from benchmarks.results import print_markdown
from benchmarks.stopwatch import timed
from benchmarks.storage.contenders import scratch
from orchestration.builder import build_definitions
from orchestration.cli.console import note
from orchestration.demo.bucket import invent_objects
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from orchestration.launch import open_instance
from resources.clock import wall_clock
from resources.services import Services
from resources.settings import Settings
from tests.support.command import EDGEKEEPER

# The bucket's size, where 1 is 18,407 objects, and the number of servers.
INPUTS = {"small": (0.05, 30), "large": (5, 100_000)}
PARTS = ("storage", "fleet")
ENVIRONMENT = {"EDGEKEEPER_BUCKET": "bucket", "EDGEKEEPER_PROBE__ALLOW": "127.0.0.0/8"}


class Session:
    """One operator's folder. The commands run in an order in which each has real work to do."""

    def __init__(self, folder, record):
        self.folder, self._record = folder, record

    def __call__(self, line, *arguments, label=None, statuses=(0,), **environment):
        done = timed([EDGEKEEPER, *line.split(), *arguments], self.folder, ENVIRONMENT | environment, statuses)
        self._record(label or line, done.seconds, done.cpu_seconds, done.megabytes)
        return done

    def tamper(self, statement):
        with closing(sqlite3.connect(self.folder / ".edgekeeper/core.sqlite", isolation_level=None)) as core:
            core.execute(statement)

    def migrate(self):
        self("--help")
        self("init")
        self("doctor")
        self("survey")
        self("backfill --dry-run")
        self("backfill")
        self("reconcile", label="reconcile, nothing changed")
        self("reconcile --shard 3")
        self("check")
        self.tamper("UPDATE articles SET fp = 'drift' WHERE rowid % 50 = 0")
        self("diff articles")
        repair = self("reconcile --json", label="reconcile, 2% of articles differ").json
        self("undo", repair["run_id"])
        self("reconcile", label="reconcile, after undo")
        self("phase set all dual-write")
        self.tamper("UPDATE identities SET linked_at = 1 WHERE rowid = 1")
        self("settle identities all --take-r2", label="settle")
        self("gate", statuses=(1,))
        self("phase set invites cut-over --force")

    def monitor(self, servers):
        with SimulatedFleet(plan_fleet(1, seconds=0, mix={ServerKind.MODERN: 1})) as fleet:
            [url] = fleet.urls
            self("probe", url)
            self("probe --save-baseline tools.json", url, label="probe --save-baseline")
            self("probe --strict --baseline tools.json", url, label="probe --strict --baseline")
            self("servers add", url)
            self("round", label="round, one server")
            (self.folder / "envelope.json").write_text(self("attestation", url).output)
        (self.folder / "keys.json").write_text(self("keys").output)
        self("verify envelope.json --keys keys.json", label="verify")
        urls = (f"https://s{number}.fleet.localhost/mcp\n" for number in range(servers))  # No round follows.
        (self.folder / "servers.txt").write_text("".join(urls))
        self("servers import servers.txt", label="servers import")
        self("plan --seconds 5 --messages", servers, label="plan")
        self("report")
        self("calibrate --seconds 0", label="calibrate")

    def review(self):
        """In a fleet of which every server has 90 days of history. `publish` has a benchmark of its own."""
        for line in ("list", "list --json", "list --failing"):
            self(f"servers {line}")
        for command in ("show", "approve", "changes", "pause", "resume"):
            self(f"servers {command}", "https://first.example/mcp")
        for command in ("init", "doctor", "status", "report"):
            self(command, label=f"{command}, with a fleet's history", EDGEKEEPER_BUCKET="")

    def operate(self):
        self("status")
        self("housekeeping")
        self("backup ops.backup", label="backup")
        self("restore ops.backup", label="restore", EDGEKEEPER_HOME="restored")

    def tick(self):
        """As the daemon's code server does it, in a process that has loaded the definitions."""
        settings = Settings(folder=self.folder, home=self.folder / ".edgekeeper", bucket="bucket")
        with Services(settings) as services, open_instance(settings) as instance:
            definitions = build_definitions(services)
            repository = definitions.get_repository_def()
            triggers = [(sensor, dg.build_sensor_context) for sensor in repository.sensor_defs]
            now = partial(dg.build_schedule_context, scheduled_execution_time=datetime.now(UTC))
            triggers += [(schedule, now) for schedule in repository.schedule_defs]
            for trigger, build_context in triggers:
                with build_context(
                    instance=instance, repository_def=repository, resources=definitions.resources
                ) as context:
                    start = time.perf_counter()
                    trigger.evaluate_tick(context)
                    self._record(f"tick of {trigger.name}", time.perf_counter() - start)

    def erase(self):
        scope = f"users/{min(path.name for path in (self.folder / 'bucket/users').iterdir())}/"
        self("erase", scope, label="erase, only shown")
        self("erase --yes", scope)

    def adopt(self):
        """Another team's way in: the survey's drafts as declared tables."""
        (self.folder / "edgekeeper.toml").write_text(self("survey --draft").output)
        for command in ("init", "backfill", "reconcile"):
            self(command, label=f"{command}, declared tables", EDGEKEEPER_HOME="declared")


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--inputs", nargs="+", choices=list(INPUTS), default=list(INPUTS))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args(arguments)
    found = defaultdict(lambda: defaultdict(list))
    for name in options.inputs * options.runs:

        def record(label, seconds, cpu_seconds=None, megabytes=None, name=name):
            note(f"{name}: {label}: {seconds:.2f} s")
            found[label][name].append((seconds, cpu_seconds, megabytes))

        size, servers = INPUTS[name]
        with scratch() as folder:
            session = Session(folder, record)
            (folder / "bucket").mkdir()
            if "storage" in options.parts:
                fill(folder / "bucket", size)
                session.migrate()
            if "fleet" in options.parts:
                session.monitor(servers)
            if "storage" in options.parts:
                session.operate()
                session.tick()
                session.erase()
                session.adopt()
        if "fleet" in options.parts:
            with scratch() as folder:
                fill_ledger(folder, servers)
                Session(folder, record).review()
    headings = [f"{name.capitalize()}, {unit}" for name in options.inputs for unit in ("s", "CPU s", "MB")]
    rows = (
        [label, *(cell for runs in by_input.values() for cell in medians(runs))] for label, by_input in found.items()
    )
    print_markdown(["Command", *headings], rows)


def fill(bucket, size):
    for key, body in invent_objects(size, seed=1, now=wall_clock()):
        (bucket / key).parent.mkdir(parents=True, exist_ok=True)
        (bucket / key).write_bytes(body)


def medians(runs):
    seconds, cpu_seconds, megabytes = (figures[0] and median(figures) for figures in zip(*runs, strict=True))
    return seconds, cpu_seconds, megabytes and round(megabytes)


if __name__ == "__main__":
    main()
