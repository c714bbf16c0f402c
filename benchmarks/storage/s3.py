"""A declared table from MinIO at 50 ms, beside a bare script, DuckDB and dlt."""

import argparse

from benchmarks.results import at_least, at_most, print_targets
from benchmarks.storage.buckets import orders_bucket
from benchmarks.storage.contenders import (
    LATENCY_SECONDS,
    Bare,
    Dlt,
    DuckDb,
    Edgekeeper,
    Runs,
    Source,
    require_same_rows,
    scratch,
)
from benchmarks.storage.orders import ALL_ROWS, DECLARATION, PREFIX
from benchmarks.storage.proxy import counting_proxy

PEERS = {"DuckDB": DuckDb, "dlt": Dlt}
BARE = "a bare script"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storage.s3", description=__doc__)
    parser.add_argument("--objects", type=int, default=50_000)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    options, runs = parser.parse_args(), Runs()
    backfill, unchanged = f"Backfill of {options.objects:,} objects", "Nothing changed"
    with orders_bucket(options.objects) as served, counting_proxy(served.port, LATENCY_SECONDS) as proxy:
        source, starts = Source(served.bucket, proxy), [PREFIX + digit for digit in "0123456789abcdef"]
        for _ in range(options.runs):
            with scratch() as folder:
                ours, bare = Edgekeeper(folder / "ours", source, DECLARATION), Bare(folder / "bare", source)
                bare.look(starts, [])  # Fills the disk cache.
                runs.add(backfill, "Edgekeeper", ours.run("backfill"))
                runs.add(backfill, BARE, bare.run())
                assert require_same_rows(ALL_ROWS, ours, bare) == options.objects
                runs.add(unchanged, "Edgekeeper", ours.run("reconcile"))
                runs.add(unchanged, BARE, looked := bare.look(starts, [ours.file("core")]))
                assert looked.command.json == {"objects": options.objects, "rows": options.objects}
                for name in options.peers:
                    peer = PEERS[name](folder / name, source)
                    runs.add(backfill, name, peer.run())
                    if name == "dlt":
                        runs.add(unchanged, name, peer.run())
                    require_same_rows(ALL_ROWS, ours, peer)
    runs.print()
    print_targets(
        [
            at_most("Backfill, in times of the bare script", runs.ratio(backfill, "Edgekeeper", BARE), 1.15),
            *(
                at_least(f"Backfill, times faster than {name}", runs.ratio(backfill, name, "Edgekeeper"), 4)
                for name in options.peers
            ),
            at_most("Nothing changed, in times of the bare script", runs.ratio(unchanged, "Edgekeeper", BARE), 1.3),
        ]
    )


if __name__ == "__main__":
    main()
