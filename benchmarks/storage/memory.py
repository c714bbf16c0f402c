"""The peak memory of a large declared table through backfill, reconcile, the gate and undo."""

import argparse

from benchmarks.results import at_most, print_targets
from benchmarks.storage.buckets import orders_folder
from benchmarks.storage.contenders import Edgekeeper, Runs, Source, scratch
from benchmarks.storage.orders import DECLARATION


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storage.memory", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, runs = parser.parse_args().rows, Runs()
    with scratch() as folder:
        # With no quiet time, the gate of `switching` opens at once.
        ours = Edgekeeper(folder / "ours", Source(orders_folder(rows)), f"storage.quiet_seconds = 0\n{DECLARATION}")

        def run(line, label=None):
            runs.add(f"{rows:,} rows", label or line, done := ours.run(line))
            return done.command.json

        run(f"undo {run('backfill')['run_id']}", "undo")
        assert ours.rows("SELECT count(*) FROM orders") == [(0,)]
        run("reconcile", "reconcile, into the empty table")
        assert ours.rows("SELECT count(*) FROM orders") == [(rows,)]
        run("reconcile", "reconcile, nothing changed")
        run("phase set orders switching")
        assert run("gate")["open"]
    runs.print()
    print_targets([at_most("Peak memory, MB", max(run.command.megabytes for [run] in runs.found.values()), 600)])


if __name__ == "__main__":
    main()
