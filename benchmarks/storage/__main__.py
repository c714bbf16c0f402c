"""Backfill and reconcile beside tuned dlt. Size 1 is the real bucket's 18,407 objects."""

import argparse
import tempfile
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from benchmarks.storage.contenders import APP_DATABASES, Dlt, Edgekeeper, rows_in_both
from benchmarks.storage.proxy import counting_proxy
from benchmarks.storage.store import bucket_name, minio
from orchestration.cli.console import note, print_table, say
from tests.support.servers import workerd_server

LATENCY_SECONDS = 0.05
LARGEST_FOR_DLT = 10  # Beyond that, Edgekeeper is compared with itself, in one run.


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storage", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args(arguments)
    runs, facts = defaultdict(list), {}
    for size in options.sizes:
        with minio(size) as port, counting_proxy(port, LATENCY_SECONDS) as proxy:
            with scratch() as folder:
                note(f"Size {size}: a run that is not counted, to fill the disk cache.")
                Edgekeeper(folder, proxy, bucket_name(size)).run("backfill")
            for number in range(options.runs if size <= LARGEST_FOR_DLT else 1):
                note(f"Size {size}, run {number + 1}.")
                measure(size, proxy, runs, facts)
            if size == 1:
                facts["D1 requests"] = count_d1_requests(proxy)
    print_runs(runs)
    say()
    print_table(["work", "measured", "target", "met"], verdicts(runs, facts))


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="edgekeeper-bench-") as folder:
        yield Path(folder)


def measure(size, proxy, runs, facts):
    with scratch() as our_folder, scratch() as their_folder, ExitStack() as stack:
        ours = Edgekeeper(our_folder, proxy, bucket_name(size))
        runs[size, "backfill", "Edgekeeper"].append(ours.run("backfill"))
        watchers = [stack.enter_context(ours.connect(name)) for name in APP_DATABASES]
        before = [watcher.execute("PRAGMA data_version").fetchone() for watcher in watchers]
        runs[size, "nothing changed", "Edgekeeper"].append(ours.run("reconcile"))
        after = [watcher.execute("PRAGMA data_version").fetchone() for watcher in watchers]
        facts["databases written"] = facts.get("databases written", 0) + sum(map(tuple.__ne__, before, after))
        if size > LARGEST_FOR_DLT:
            return
        theirs = Dlt(their_folder, proxy, bucket_name(size))
        runs[size, "backfill", "dlt"].append(theirs.run())
        runs[size, "nothing changed", "dlt"].append(theirs.run())
        watchers[0].execute("UPDATE articles SET fp = 'tampered' WHERE rowid = 7")
        repaired = ours.run("reconcile").command.json["tables"]["articles"]["updated"]
        facts["tampered rows missed"] = facts.get("tampered rows missed", 0) + (repaired != 1)
        note(f"Both wrote the same {rows_in_both(ours, theirs):,} rows.")


def count_d1_requests(bucket_proxy):
    with (
        scratch() as engine_folder,
        scratch() as folder,
        workerd_server(engine_folder) as engine,
        counting_proxy(urlsplit(engine.url).port) as proxy,
    ):
        databases = {name: engine.new_database().replace(engine.url, proxy.url) for name in (*APP_DATABASES, "ops")}
        ours = Edgekeeper(folder, bucket_proxy, bucket_name(1), databases)
        proxy.take_counts()
        ours.run("backfill")
        return proxy.take_counts().total()


def print_runs(runs):
    def medians(found):
        times = [(run.command.seconds, run.run_seconds, run.command.cpu_seconds) for run in found]
        counts = [
            (run.command.megabytes, run.requests["GET"] + run.requests["HEAD"], run.requests["LIST"]) for run in found
        ]
        seconds = [round(median(column), 2) for column in zip(*times, strict=True)]
        return [len(found), *seconds, *(round(median(column)) for column in zip(*counts, strict=True))]

    headings = ["size", "work", "by", "runs", "command s", "run s", "CPU s", "peak MB", "GETs", "listings"]
    print_table(headings, ([*label, *medians(found)] for label, found in sorted(runs.items())))


def verdicts(runs, facts):
    def seconds(label, whole=True):
        return median(run.command.seconds if whole else run.run_seconds for run in runs[label])

    def against_dlt(title, size, work, whole):
        if (size, work, "dlt") in runs:
            ratio = seconds((size, work, "dlt"), whole) / seconds((size, work, "Edgekeeper"), whole)
            yield [title, f"{ratio:.2f}x faster than dlt", "2x", "yes" if ratio >= 2 else "NO"]

    def at_most(title, value, limit):
        return [
            title,
            f"{value:,.4g}" if value < 1000 else f"{value:,.0f}",
            f"at most {limit:,}",
            "yes" if value <= limit else "NO",
        ]

    yield from against_dlt("Backfill at size 10, whole command", 10, "backfill", True)
    yield from against_dlt("Backfill at size 1, run start to run end", 1, "backfill", False)
    yield from against_dlt("Nothing changed at size 10, whole command", 10, "nothing changed", True)
    unchanged = [
        run for label, found in runs.items() if label[1:] == ("nothing changed", "Edgekeeper") for run in found
    ]
    yield at_most("Nothing changed: GETs", sum(run.requests["GET"] + run.requests["HEAD"] for run in unchanged), 0)
    yield at_most("Nothing changed: app databases written", facts["databases written"], 0)
    if "tampered rows missed" in facts:
        yield at_most("Tampered rows missed", facts["tampered rows missed"], 0)
    if "D1 requests" in facts:
        yield at_most("D1 requests for a backfill at size 1", facts["D1 requests"], 100)
    large, medium = ((size, "backfill", "Edgekeeper") for size in (100, 10))
    if large in runs and medium in runs:
        yield at_most("Backfill at size 100, in times of size 10", seconds(large) / seconds(medium), 12)
    if large in runs:
        peak = max(run.command.megabytes for label, found in runs.items() if label[0] == 100 for run in found)
        yield at_most("Peak memory at size 100, MB", peak, 1000)


if __name__ == "__main__":
    main()
