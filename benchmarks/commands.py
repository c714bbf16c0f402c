"""Every command and every tick of a sensor or schedule, on a small and a large input.

Rounds of many servers and `publish` have benchmarks of their own, and `worker` needs a cluster.
"""

import argparse
import json
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from statistics import median
from subprocess import PIPE

import dagster as dg

from benchmarks.probes.publish import fill as fill_ledger
from benchmarks.results import print_markdown
from benchmarks.stopwatch import bare_environment, timed
from benchmarks.storage.contenders import scratch
from benchmarks.storage.orders import DECLARATION, invent_orders
from orchestration.builder import build_definitions
from orchestration.cli.console import note
from orchestration.demo.bucket import invent_objects
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from orchestration.launch import open_instance
from resources.clock import wall_clock
from resources.database.paging import in_pages
from resources.services import Services
from resources.settings import Settings
from tests.support.command import EDGEKEEPER
from tests.support.registry import record as registry_record
from tests.support.registry import registry
from tests.support.servers import free_port, running

# The built-in app's size, where 1 is 18,407 objects, the objects of one declared table, and the number of servers.
INPUTS = {"small": (0.05, 200, 30), "large": (5, 100_000, 100_000)}
PARTS = ("storage", "table", "fleet")
_RECORDS_PER_PAGE = 100
ENVIRONMENT = {"EDGEKEEPER_BUCKET": "bucket", "EDGEKEEPER_PROBE__ALLOW": "127.0.0.0/8"}


class Session:
    """One operator's folder. The commands run in an order in which each has real work to do."""

    def __init__(self, folder, record):
        self.folder, self._record = folder, record

    def __call__(self, line, *arguments, label=None, statuses=(0,), **environment):
        done = timed([EDGEKEEPER, *line.split(), *arguments], self.folder, ENVIRONMENT | environment, statuses)
        self._record(label or line, done.seconds, done.cpu_seconds, done.megabytes)
        return done

    def until_ready(self, line, **environment):
        """A command that keeps running has started when it prints its document."""
        start, command = time.perf_counter(), [EDGEKEEPER, *line.split(), "--port", free_port(), "--json"]
        with running(command, cwd=self.folder, env=bare_environment(self.folder) | environment, stdout=PIPE) as process:
            json.loads(process.stdout.readline())
            self._record(f"{line}, until it is ready", time.perf_counter() - start)
            process.terminate()
            process.communicate()

    def start(self):
        """With no server in the fleet, since `ui` would check it."""
        self("demo --small --no-ui")
        self("init", label="init, no storage", EDGEKEEPER_BUCKET="")
        self.until_ready("signer", EDGEKEEPER_SIGNER__TOKEN="a token for the benchmark, and nothing else")
        self.until_ready("ui")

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

    def move_table(self):
        """One declared table through `switching`, as an app with no dual-write code has it."""

        def run(line, *arguments, label=None, **options):
            return self(line, *arguments, label=f"one table: {label or line}", **options)

        run("survey --draft")
        (self.folder / "edgekeeper.toml").write_text(f'{DECLARATION}owner = "customer"\n')
        run("init")
        run("doctor")
        run("backfill --dry-run")
        run("undo", run("backfill --json", label="backfill").json["run_id"], label="undo of it all")
        run("diff orders", label="diff, all missing")
        run("reconcile", label="reconcile, all missing")
        run("reconcile", label="reconcile, nothing changed")
        run("check")
        run("follow --seconds 0")
        run("phase set all switching")
        self.tamper("UPDATE orders SET cents = 1 WHERE rowid % 50 = 0")
        run("write-back --dry-run")
        run("write-back", label="write-back, 2% differ")
        run("write-back", label="write-back, nothing changed")
        run("gate", statuses=(1,))
        run("erase c0", label="erase, only shown")
        run("erase --yes c0", label="erase --yes")
        run("backup ops.backup", label="backup")
        run("restore ops.backup", label="restore", EDGEKEEPER_HOME="restored")
        run("housekeeping")
        run("status")
        for file in self.folder.glob(".edgekeeper/ops.sqlite*"):
            file.unlink()
        run("init --take-over")

    def monitor(self, servers):
        with SimulatedFleet(plan_fleet(2, seconds=0, mix={ServerKind.MODERN: 1})) as fleet:
            url, other = fleet.urls
            self("probe", url)
            self("probe --save-baseline tools.json", url, label="probe --save-baseline")
            self("probe --strict --baseline tools.json", url, label="probe --strict --baseline")
            self("servers add", url)
            self("round", label="round, one server")
            self("servers add", other)
            self("servers check-now", other)
            (self.folder / "envelope.json").write_text(self("attestation", url).output)
        (self.folder / "keys.json").write_text(self("keys").output)
        self("verify envelope.json --keys keys.json", label="verify")
        self("keys rotate")
        self(
            "keys revoke --",
            json.loads((self.folder / "keys.json").read_text())["keys"][0]["key_id"],
            label="keys revoke",
        )
        urls = (f"https://s{number}.fleet.localhost/mcp\n" for number in range(servers))  # No round follows.
        (self.folder / "servers.txt").write_text("".join(urls))
        self("servers import servers.txt", label="servers import")
        records = [registry_record(f"example/s{n}", f"https://r{n}.example/mcp") for n in range(servers)]
        with registry(*in_pages(records, _RECORDS_PER_PAGE)) as address:
            self("servers sync", EDGEKEEPER_REGISTRY__URL=address)
            self("servers sync", label="servers sync, nothing changed", EDGEKEEPER_REGISTRY__URL=address)
        self("plan --seconds 5 --messages", servers, label="plan")
        self("report")
        self("calibrate --seconds 0", label="calibrate")

    def review(self):
        """In a fleet of which every server has 90 days of history."""
        for line in ("list", "list --json", "list --failing"):
            self(f"servers {line}")
        for command in (
            "show",
            "approve",
            "changes",
            "pause",
            "resume",
            "claim",
            "unclaim",
            "opt-out",
            "opt-in",
            "remove",
        ):
            self(f"servers {command}", "https://first.example/mcp")
        for command in ("init", "doctor", "status", "report", "check", "housekeeping", "backup ops.backup"):
            label = f"{command.split()[0]}, with a fleet's history"
            self(command, label=label, statuses=(0, 1) if command == "check" else (0,), EDGEKEEPER_BUCKET="")
        self("restore ops.backup", label="restore, with a fleet's history", EDGEKEEPER_HOME="restored")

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
            note(
                f"{name}: {label}: {seconds:.2f} s"
                + (f", {cpu_seconds:.2f} of CPU, {megabytes:.0f} MB" if megabytes else "")
            )
            found[label][name].append((seconds, cpu_seconds, megabytes))

        size, orders, servers = INPUTS[name]
        if name == "small" and "fleet" in options.parts:
            with scratch() as folder:
                Session(folder, record).start()
        if "table" in options.parts:
            with scratch() as folder:
                fill(folder / "bucket", invent_orders(orders))
                Session(folder, record).move_table()
        with scratch() as folder:
            session = Session(folder, record)
            (folder / "bucket").mkdir()
            if "storage" in options.parts:
                fill(folder / "bucket", invent_objects(size, seed=1, now=wall_clock()))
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
        [label, *(cell for name in options.inputs for cell in medians(runs[name]))] for label, runs in found.items()
    )
    print_markdown(["Command", *headings], rows)


def fill(bucket, objects):
    for key, body in objects:
        (bucket / key).parent.mkdir(parents=True, exist_ok=True)
        (bucket / key).write_bytes(body)


def medians(runs):
    if not runs:
        return None, None, None
    seconds, cpu_seconds, megabytes = (figures[0] and median(figures) for figures in zip(*runs, strict=True))
    return seconds, cpu_seconds, megabytes and round(megabytes)


if __name__ == "__main__":
    main()
