"""The peak memory of each command on a large declared table, while the table is empty and once it is filled."""

import argparse
import shutil

from benchmarks.results import at_most, print_targets
from benchmarks.storage.buckets import orders_folder
from benchmarks.storage.contenders import Edgekeeper, Runs, Source, scratch
from benchmarks.storage.orders import DECLARATION


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storage.memory", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, runs = parser.parse_args().rows, Runs()
    settings = f"storage.quiet_seconds = 0\n{DECLARATION}"  # So that the gate of `switching` opens at once.
    with scratch() as folder:
        ours = Edgekeeper(folder / "ours", Source(orders_folder(rows)), settings)

        def run(line, label=None, status=0):
            runs.add(f"{rows:,} rows", label or line, done := ours.run(line, status))
            return done.command.json

        assert run("backfill --dry-run")["tables"]["orders"]["inserted"] == rows
        shutil.rmtree(ours.folder / ".edgekeeper/cache")  # As if there had been no dry run.
        run(f"undo {run('backfill')['run_id']}", "undo")
        assert ours.rows("SELECT count(*) FROM orders") == [(0,)]
        run("check", "check, of the empty table", status=1)
        assert len(run("diff orders", "diff, of the empty table")["differences"]) == rows
        run("reconcile", "reconcile, into the empty table")
        assert ours.rows("SELECT count(*) FROM orders") == [(rows,)]
        run("reconcile", "reconcile, nothing changed")
        run("check")
        assert not run("diff orders")["differences"]
        run("phase set orders dual-write")
        run("phase set orders switching")
        assert run("gate")["open"]
        run("phase set orders cut-over")
    runs.print()
    print_targets([at_most("Peak memory, MB", max(run.command.megabytes for [run] in runs.found.values()), 600)])


if __name__ == "__main__":
    main()
