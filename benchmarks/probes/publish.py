"""The whole `publish` command, first into an empty folder and then again, for servers with 90 days of history."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.probes.rig import add
from benchmarks.results import print_markdown
from benchmarks.stopwatch import timed
from resources.clock import DAY, wall_clock
from resources.services import Services
from resources.settings import Settings
from tests.support.command import EDGEKEEPER
from tests.support.fleet import Fleet
from tests.support.seams import ManualClock

SIZES = (100, 3_000, 100_000)


def fill(folder, count):
    """One server is checked, and its run is copied to the others."""
    settings = Settings(folder=folder, home=folder / ".edgekeeper")
    fleet = Fleet(settings, ManualClock(wall_clock()))
    fleet.add("https://first.example/mcp")
    fleet.round()
    with Services(settings) as services:
        add(services, (f"https://s{number}.example/mcp" for number in range(1, count)), due_now=False)
    with closing(sqlite3.connect(fleet.database.path)) as ledger:
        for (trigger,) in ledger.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            ledger.execute(f"DROP TRIGGER {trigger}")
        ledger.executescript(f"""
            PRAGMA synchronous = OFF;
            INSERT INTO jobs
              (id, server_id, host, round_id, shard, token, requested_at, lease_until, finished_at, ending)
            SELECT id, id, host, 1, 0, id, 0, 0, 0, 'checked' FROM servers WHERE id > 1;
            INSERT INTO runs (job_id, run_id, recorded_at, status, is_our_fault, duration_ms, assertions)
            SELECT id, id, 0, 'ok', 0, 5000, (SELECT assertions FROM runs WHERE job_id = 1) FROM jobs WHERE id > 1;
            INSERT INTO attestations
            SELECT id, key_id, NULL, envelope FROM jobs, attestations WHERE id > 1 AND job_id = 1;
            UPDATE servers SET (status, health, checked_at, tools_digest) =
              (SELECT status, health, checked_at, tools_digest FROM servers WHERE id = 1);
            WITH RECURSIVE days(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM days WHERE n < 89)
            INSERT OR REPLACE INTO daily_health
            SELECT id, {wall_clock() // DAY} - n, 2, (id + n) % 40 = 0,
              json_object(printf('%d', 20 + (id + n) % 40), 1, '90', 1)
            FROM servers CROSS JOIN days;
        """)
    fleet.database.close()


def measure(count):
    with TemporaryDirectory() as name:
        fill(Path(name), count)
        runs = [timed([EDGEKEEPER, "publish", "site", "--json"], name) for _ in range(2)]
        site, seconds = runs[1].json, [round(time, 1) for run in runs for time in (run.seconds, run.cpu_seconds)]
        sizes = [file.stat().st_size for file in Path(name, "site").rglob("*") if file.is_file()]
    assert (site["servers"], site["written"]) == (count, 0)
    return count, *seconds, len(sizes), round(sum(sizes) / 2**20), round(max(sizes) / 2**20, 1)


def main():
    print(__doc__)
    rows = [measure(int(count)) for count in sys.argv[1:] or SIZES]
    print_markdown(["Servers", "First, s", "CPU s", "Again, s", "CPU s", "Files", "MiB", "Largest, MiB"], rows)


if __name__ == "__main__":
    main()
