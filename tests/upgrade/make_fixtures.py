"""How the files under `0.1.0/` were made: by that release's command line, from a checkout of it.

    git worktree add ../released 11bad70
    .venv/bin/python -m tests.upgrade.make_fixtures ../released

Never edit those files, or make them with later code. They stand for what users have on their disks.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from tests.upgrade.installation import FIXTURES, location_digest

SETTINGS = """\
bucket = "bucket"
db.core = "sqlite:///app.sqlite"
probe.allow = ["127.0.0.1"]

[[table]]
name = "customers"
kind = "moved"
source = "customers/{id}.json"
key = ["id"]
columns.id = "key.id"
columns.name = "body.name"
columns.visits = { from = "body.visits", type = "integer", merge = "counter" }

[[table]]
name = "orders"
kind = "derived"
source = "orders/{id}.json"
key = ["id"]
columns.id = "key.id"
columns.cents = { from = "body.cents", type = "integer" }
"""

# No server is checked twice in ten minutes, so the first round runs on a clock that is an hour behind.
FIRST_ROUND = """
import asyncio, sys
from jobs.fleet.local import run_round_here
from resources.clock import HOUR, wall_clock
from resources.ledger.membership import add_servers
from resources.mcp.urls import parse_server_url
from resources.services import Services
from resources.settings import load_settings

with Services(load_settings(), clock=lambda: wall_clock() - HOUR) as services:
    add_servers(services, map(parse_server_url, sys.argv[1:]))
    asyncio.run(run_round_here(services))
"""


class OldInstallation:
    """A folder in which only the released code runs."""

    def __init__(self, checkout, folder):
        self.folder, self.facts = folder, {}
        self._environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(checkout), "DAGSTER_DISABLE_TELEMETRY": "1"}
        for package in ("orchestration", "jobs", "assets", "resources"):
            imported = self.python("-c", f"import {package}; print({package}.__file__)")
            assert Path(imported.strip()).is_relative_to(checkout), imported
        (folder / "edgekeeper.toml").write_text(SETTINGS)
        (folder / "bucket").mkdir()

    def run(self, *arguments):
        print("edgekeeper", *arguments, file=sys.stderr)
        return self.python("-m", "orchestration", *arguments)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def put(self, key, **body):
        """Dated ten minutes back, so that no comparison waits for the app's second write."""
        file = self.folder / "bucket" / key
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(body))
        os.utime(file, (int(time.time()) - 600,) * 2)

    def sql(self, statement):
        with closing(sqlite3.connect(self.folder / "app.sqlite")) as app, app:
            app.execute(statement)

    def save(self, name):
        target = FIXTURES / name
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir(parents=True)
        self.run("backup", "backup.sqlite")
        for file in (".edgekeeper/ops.sqlite", "app.sqlite", "backup.sqlite"):
            with closing(sqlite3.connect(self.folder / file)) as database:
                (target / f"{Path(file).stem}.sql").write_text("\n".join(database.iterdump()) + "\n")
        shutil.copyfile(self.folder / "edgekeeper.toml", target / "edgekeeper.toml")
        shutil.copyfile(self.folder / ".edgekeeper/signing-key.json", target / "test-only-signing-key.json")
        bucket = self.folder / "bucket"
        objects = {
            str(file.relative_to(bucket)): {"uploaded": file.stat().st_mtime_ns // 10**6, "body": file.read_text()}
            for file in sorted(bucket.rglob("*.json"))
        }
        facts = {"made_at": time.time_ns() // 10**6, "location": location_digest(self.folder), **self.facts}
        for file, document in {"bucket.json": objects, "facts.json": facts}.items():
            (target / file).write_text(json.dumps(document, indent=1) + "\n")

    def python(self, *arguments):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=self._environment, text=True)


def migrate_to_dual_write(old):
    for number in range(1, 6):
        old.put(f"customers/c{number}.json", name=f"Customer {number}", visits=number)
        old.put(f"orders/o{number}.json", cents=100 * number)
    old.run("init")
    old.run("backfill")
    old.run("phase", "set", "all", "dual-write")

    # The app writes c6 to both sides. Its visit to c2 reaches only the table.
    old.put("customers/c6.json", name="Customer 6", visits=1)
    old.sql("INSERT INTO customers VALUES ('c6', 'Customer 6', 1)")
    old.sql("UPDATE customers SET visits = 20 WHERE id = 'c2'")

    old.put("customers/c3.json", name="Renamed in the bucket", visits=3)
    old.sql("UPDATE customers SET name = 'Renamed in the table' WHERE id = 'c3'")
    assert old.json("settle", "customers", "all", "--keep-d1")["settled"] == 1

    old.put("orders/o1.json", cents=150)
    old.put("orders/o6.json", cents=600)
    for gone in ("o4", "o5"):
        (old.folder / f"bucket/orders/{gone}.json").unlink()
    reconcile = old.json("reconcile")
    assert [reconcile["tables"]["orders"][action] for action in ("inserted", "updated", "deleted")] == [1, 1, 2]
    old.facts["reconcile_run"] = reconcile["run_id"]


def cut_over(old):
    old.run("phase", "set", "customers", "cut-over", "--force")  # The gate would need seven days.
    old.sql("UPDATE customers SET name = 'Renamed after cut-over' WHERE id = 'c1'")
    old.sql("DELETE FROM customers WHERE id = 'c4'")
    old.sql("INSERT INTO customers VALUES ('c7', 'Customer 7', 1)")
    old.run("reconcile")


def check_servers(old):
    """Four servers, of which one is claimed, approved and then changes its tools. The key is rotated in between."""
    servers = plan_fleet(4, mix={ServerKind.MODERN: 1})
    for server, kind in zip(servers, ["modern", "legacy", "gated", "not_mcp"], strict=True):
        server.host, server.kind, server.tools = (
            f"{kind.replace('_', '-')}.localhost",
            ServerKind(kind),
            server.tools[:2],
        )
    with SimulatedFleet(servers) as fleet:
        changing, paused, *_ = fleet.urls
        old.python("-c", FIRST_ROUND, *fleet.urls)
        old.facts |= {"port": fleet.port, "envelopes": [old.json("attestation", changing)]}
        old.run("servers", "claim", changing, "--maintainer", "The tide team", "--period", "1h")
        old.run("servers", "approve", changing)
        old.run("servers", "pause", paused)
        old.run("servers", "opt-out", "private.example")
        old.run("keys", "rotate")
        servers[0].tools = [servers[0].tools[0], {"name": "new_tool", "inputSchema": {"type": "object"}}]
        old.run("servers", "check-now", changing)
    old.facts["envelopes"].append(old.json("attestation", changing))
    old.facts |= {"keys": old.json("keys"), "server": old.json("servers", "show", changing)}


if __name__ == "__main__":
    for name, steps in {
        "cut-over": [migrate_to_dual_write, cut_over],
        "dual-write": [check_servers, migrate_to_dual_write],
    }.items():
        with tempfile.TemporaryDirectory() as scratch:
            installation = OldInstallation(Path(sys.argv[1]).resolve(), Path(scratch).resolve())
            for step in steps:
                step(installation)
            installation.save(name)
