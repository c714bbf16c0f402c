"""dlt fills `orders`: 16 listings, each of which reads its objects 16 at a time in s3fs's event loop."""

import dlt
from fsspec.asyn import _run_coros_in_chunks, sync

from benchmarks.storage.peers.bare import row
from benchmarks.storage.peers.dlt_tuning import BUCKET, STORE, listed, run

TYPES = {"id": "text", "customer": "text", "status": "text", "cents": "bigint", "placed_at": "bigint"}


@dlt.defer
def read(keys):
    reads = [STORE._cat_file(f"{BUCKET}/{key}") for key in keys]  # `cat` would match each path against all others.
    bodies = sync(STORE.loop, _run_coros_in_chunks, reads, batch_size=16)
    rows = [dict(zip(TYPES, values, strict=True)) for values in map(row, keys, bodies)]
    return dlt.mark.with_table_name(rows, "orders")


def rows(page):
    yield read([f"orders/{file['relative_path']}" for file in page])


if __name__ == "__main__":
    run([listed(f"orders/{digit}", rows) for digit in "0123456789abcdef"], {"orders": TYPES})
