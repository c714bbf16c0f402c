"""`python -m benchmarks.histories [COUNT] [--first SEED]`: the tests of `tests/proof`, on many more seeds."""

import argparse
import logging
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.proof.built_in_history import BuiltInHistory
from tests.proof.declared_history import DeclaredHistory
from tests.proof.history import play
from tests.proof.kv_history import KvHistory
from tests.proof.switching_history import SwitchingHistory

KINDS = (BuiltInHistory, DeclaredHistory)  # For even and odd seeds.
SEEDS_PER_TASK = 100


def play_all(kinds, seeds):
    logging.disable(logging.WARNING)  # The access layer warns of every failure that a history deals it.
    tally, failures = Counter(), []
    for position, kind in enumerate(kinds):
        with tempfile.TemporaryDirectory() as folder, closing(kind.open_world(Path(folder))) as world:
            for seed in [seed for seed in seeds if seed % len(kinds) == position]:
                try:
                    tally += play(kind, world, seed)
                except AssertionError as failure:
                    failures.append(str(failure))
    return tally, failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--processes", type=int, help="by default one for each core")
    parser.add_argument("--kv", action="store_true", help="play the histories of an app on KV instead")
    parser.add_argument("--switching", action="store_true", help="play those of two versions of an app instead")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    tasks = [seeds[start : start + SEEDS_PER_TASK] for start in range(0, len(seeds), SEEDS_PER_TASK)]
    started, total, played, failed = time.monotonic(), Counter(), 0, 0
    playing = partial(play_all, (KvHistory,) if options.kv else (SwitchingHistory,) if options.switching else KINDS)
    with ProcessPoolExecutor(options.processes) as pool:
        for task, (tally, failures) in zip(tasks, pool.map(playing, tasks), strict=True):
            total, played, failed = total + tally, played + len(task), failed + len(failures)
            for failure in failures:
                print(failure, end="\n\n", flush=True)
            print(f"{played:,} played, {failed:,} failed", file=sys.stderr, flush=True)
    for name, number in sorted(total.items()):
        print(f"{number:>9,}  {name}")
    print(f"{played:,} histories, {failed:,} failed, in {time.monotonic() - started:.0f} s")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
