"""The whole `report` command over a million jobs of 100,000 servers, in a SQLite ledger."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.probes.rig import add
from orchestration.cli.console import print_table
from resources.clock import HOUR, wall_clock
from resources.services import Services
from resources.settings import Settings
from tests.support.command import Command

SERVERS, JOBS, REPEATS = 100_000, 1_000_000, 3
SPAN = 71 * HOUR


def fill(folder):
    """Assertions and envelopes are stubs, to spare 8 GB of disk. The report reads indexes only, never their rows."""
    with Services(Settings(folder=folder, home=folder / ".edgekeeper")) as services:
        add(services, (f"https://s{number}.example/mcp" for number in range(SERVERS)), due_now=False)
        path = services.ops.path
    with closing(sqlite3.connect(path)) as ledger:
        for (trigger,) in ledger.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            ledger.execute(f"DROP TRIGGER {trigger}")
        ledger.executescript(f"""
            PRAGMA synchronous = OFF;
            PRAGMA cache_size = -300000;
            WITH RECURSIVE n(i, at) AS (
              SELECT 0, {wall_clock() - SPAN} UNION ALL SELECT i + 1, at + {SPAN // JOBS} FROM n WHERE i < {JOBS - 1}
            )
            INSERT INTO jobs (server_id, host, round_id, shard, token, requested_at, lease_until, finished_at, ending)
            SELECT 1 + i % {SERVERS}, printf('s%d.example', i % {SERVERS}), at / 300000, i % 19, printf('%032d', i),
              at, at + 120000, at + 2000 + i % 7000, 'checked' FROM n;
            INSERT INTO runs (job_id, run_id, recorded_at, status, is_our_fault, duration_ms, assertions)
            SELECT id, token, finished_at, 'ok', 0, 5000, '[]' FROM jobs;
            INSERT INTO attestations
            SELECT id, iif(id % 5, 'key', NULL), iif(id % 5, NULL, 'down'), iif(id % 5, '{{}}', NULL) FROM jobs;
            UPDATE servers SET listed_at = 0, status = 'ok', checked_at = due_at;
        """)


def main():
    def seconds(*arguments):
        started = time.perf_counter()
        edgekeeper(*arguments)
        return time.perf_counter() - started

    with TemporaryDirectory() as name:
        fill(Path(name))
        edgekeeper = Command(Path(name))
        figures = edgekeeper.json("report")["current"]
        assert (figures["runs"], figures["signed_share"], figures["days"][1]["covered"]) == (JOBS, 0.8, SERVERS)
        commands = [["report"], ["report", "--html", "report.html"]]
        times = {" ".join(command): median(seconds(*command) for _ in range(REPEATS)) for command in commands}
    print(__doc__, f"Medians of {REPEATS}.")
    print_table(
        ["Seconds", "Ours", "Target", "Ratio"], ((c, round(t, 2), 10, round(10 / t, 1)) for c, t in times.items())
    )


if __name__ == "__main__":
    main()
