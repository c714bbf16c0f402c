"""dlt as both pipelines tune it. They run in .tools/dlt.

Listings run in parallel. Reads send no HEAD. Rows are appended, dlt's fastest way, with every column's
type given. A second run is incremental by modification date.
"""

import json
import os
import sys
import time

import dlt
import s3fs
from dlt.sources.filesystem import filesystem

WORKERS = 64
os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
    "EXTRACT__WORKERS": str(WORKERS),
    "EXTRACT__MAX_PARALLEL_ITEMS": str(WORKERS),
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "LOAD__WORKERS": "1",  # SQLite has one writer.
}
ENDPOINT, _, BUCKET = sys.argv[1].rpartition("/")
STORE = s3fs.S3FileSystem(
    endpoint_url=ENDPOINT,
    use_listings_cache=False,
    max_concurrency=1,  # Within one file. With more, `cat_file` asks for the size first.
    config_kwargs={"max_pool_connections": 256, "response_checksum_validation": "when_required"},
)


def listed(start, make_rows):
    """Gives `make_rows` the new files whose keys begin with `start`, all at once."""
    folder, _, lead = start.rpartition("/")
    name = start.replace("/", "_").replace("-", "_").strip("_")
    glob = f"{lead}*/**" if folder == "users" else f"{lead}*" if lead else "**"
    files = filesystem(f"s3://{BUCKET}/{folder}", STORE, glob, files_per_page=10**9).with_name(f"list_{name}")
    files.apply_hints(incremental=dlt.sources.incremental("modification_date", range_start="open"))
    return files.parallelize() | dlt.transformer(make_rows, name=f"rows_{name}")


def run(resources, tables):
    """`tables` has the type of each column of each table."""
    schema = dlt.Schema("app")
    for table, types in tables.items():
        columns = [{"name": name, "data_type": kind, "nullable": True} for name, kind in types.items()]
        schema.update_table(dlt.common.schema.utils.new_table(table, columns=columns))
    destination = dlt.destinations.sqlalchemy("sqlite:///dlt.sqlite")
    pipeline = dlt.pipeline("baseline", pipelines_dir="pipelines", destination=destination, dataset_name="main")
    started = time.perf_counter()
    pipeline.run(resources, schema=schema)
    print(json.dumps({"run_seconds": time.perf_counter() - started}))
