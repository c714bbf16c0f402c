"""A declared table from a folder, beside a plain `json` and `sqlite3` script, and the size of `ops` afterwards."""

import argparse

from benchmarks.results import at_most, print_markdown, print_targets
from benchmarks.storage.buckets import orders_folder
from benchmarks.storage.contenders import Bare, Edgekeeper, Runs, Source, require_same_rows, scratch
from benchmarks.storage.orders import ALL_ROWS, DECLARATION, PREFIX

BARE = "a bare script"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storage.folder", description=__doc__)
    parser.add_argument("--objects", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=1)
    options, runs = parser.parse_args(), Runs()
    backfill, unchanged = f"Backfill of {options.objects:,} files", "Nothing changed"
    source = Source(orders_folder(options.objects))
    with scratch() as folder:
        Bare(folder / "bare", source).run()  # Fills the disk cache.
    for _ in range(options.runs):
        with scratch() as folder:
            ours, bare = Edgekeeper(folder / "ours", source, DECLARATION), Bare(folder / "bare", source)
            runs.add(backfill, "Edgekeeper", ours.run("backfill"))
            sizes = {name: megabytes(ours, name) for name in ("ops", "core")}
            runs.add(backfill, BARE, bare.run())
            assert require_same_rows(ALL_ROWS, ours, bare) == options.objects
            runs.add(unchanged, "Edgekeeper", ours.run("reconcile"))
            runs.add(unchanged, BARE, looked := bare.look([PREFIX], [ours.file("core")]))
            assert looked.command.json == {"objects": options.objects, "rows": options.objects}
    runs.print()
    print_markdown(["After the backfill", "MB"], [["`ops`", sizes["ops"]], ["The table", sizes["core"]]])
    print_targets(
        [
            at_most("Backfill, in times of the bare script", runs.ratio(backfill, "Edgekeeper", BARE), 2),
            at_most("Nothing changed, in times of the bare script", runs.ratio(unchanged, "Edgekeeper", BARE), 1.3),
            at_most("`ops`, in times of the table", sizes["ops"] / sizes["core"], 2),
        ]
    )


def megabytes(ours, database):
    [(size,)] = ours.rows("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", database)
    return size / 1e6


if __name__ == "__main__":
    main()
