"""The built-in app from MinIO at 50 ms, beside dlt and a bare listing. Size 1 is the real bucket's 18,407 objects."""

import argparse
from contextlib import ExitStack
from urllib.parse import urlsplit

from assets.storage.voicedrop.catalogue import VOICEDROP
from benchmarks.results import at_least, at_most, print_targets
from benchmarks.storage.buckets import built_in_bucket
from benchmarks.storage.contenders import (
    LATENCY_SECONDS,
    Bare,
    Dlt,
    Edgekeeper,
    Runs,
    Source,
    reads,
    require_same_rows,
    scratch,
)
from benchmarks.storage.peers.built_in_keys import STARTS
from benchmarks.storage.proxy import counting_proxy
from tests.support.servers import workerd_server

APP_DATABASES = ("core", "usage", "reco")
BACKFILL, UNCHANGED, BARE = "Backfill", "Nothing changed", "a bare script"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storage.built_in", description=__doc__)
    parser.add_argument("--size", type=int, default=10)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--peers", nargs="*", choices=["dlt"], default=["dlt"])
    parser.add_argument("--d1", action="store_true", help="Also count a backfill's requests to D1, on workerd.")
    options, runs = parser.parse_args(), Runs()
    with built_in_bucket(options.size) as served, counting_proxy(served.port, LATENCY_SECONDS) as proxy:
        source = Source(served.bucket, proxy)
        for _ in range(options.runs):
            with scratch() as folder:
                measure(folder, source, runs, with_dlt=bool(options.peers))
        targets = [
            at_most("Nothing changed, in times of the bare script", runs.ratio(UNCHANGED, "Edgekeeper", BARE), 1.3)
        ]
        for work in (BACKFILL, UNCHANGED) if options.peers else ():
            targets.append(at_least(f"{work}, times faster than dlt", runs.ratio(work, "dlt", "Edgekeeper"), 4))
        if options.d1:
            targets.append(at_most("Requests to D1 in a backfill", count_d1_requests(source), 100 * options.size))
    runs.print()
    print_targets(targets)


def measure(folder, source, runs, with_dlt):
    ours = Edgekeeper(folder / "ours", source, databases={name: f"sqlite:///{name}.sqlite" for name in APP_DATABASES})
    bare = Bare(folder / "bare", source)
    bare.look(STARTS, [])  # Fills the disk cache.
    runs.add(BACKFILL, "Edgekeeper", ours.run("backfill"))
    with ExitStack() as stack:
        watchers = [stack.enter_context(ours.connect(name)) for name in APP_DATABASES]
        before = [watcher.execute("PRAGMA data_version").fetchone() for watcher in watchers]
        runs.add(UNCHANGED, "Edgekeeper", unchanged := ours.run("reconcile"))
        assert before == [watcher.execute("PRAGMA data_version").fetchone() for watcher in watchers]
        assert not reads(unchanged)
    runs.add(UNCHANGED, BARE, bare.look(STARTS, map(ours.file, APP_DATABASES)))
    ours.rows("UPDATE articles SET fp = 'tampered' WHERE rowid = 7")
    assert ours.run("reconcile").command.json["tables"]["articles"]["updated"] == 1
    if with_dlt:
        theirs = Dlt(folder / "dlt", source)
        runs.add(BACKFILL, "dlt", theirs.run("built_in"))
        runs.add(UNCHANGED, "dlt", theirs.run("built_in"))
        for table in VOICEDROP.tables:
            columns = [
                name for name in table.names if (table.name, name) != ("share_stats", "updated_at")
            ]  # Write time.
            query = f"SELECT {', '.join(columns)} FROM {table.name} ORDER BY {', '.join(table.key)}"
            require_same_rows(query, ours, theirs, table.database)


def count_d1_requests(source):
    with scratch() as folder, workerd_server(folder) as engine, counting_proxy(urlsplit(engine.url).port) as proxy:
        databases = {name: engine.new_database().replace(engine.url, proxy.url) for name in (*APP_DATABASES, "ops")}
        ours = Edgekeeper(folder / "ours", source, databases=databases)
        proxy.take_counts()
        ours.run("backfill")
        return proxy.take_counts().total()


if __name__ == "__main__":
    main()
