"""The baseline: dlt, fully tuned, filling the same tables with the same mappings. It runs in .tools/dlt.

Listings run in parallel, with the users' folders split 16 ways, and leave out the prefixes that no table needs. Reads
are deferred to 64 workers and use `cat_file`, which sends no HEAD. Rows are appended, dlt's fastest way, with every
column's type given. A second run is incremental by modification date.
"""

import hashlib
import json
import os
import sys
import time
from contextlib import suppress
from functools import cache

WORKERS = 64
os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
    "EXTRACT__WORKERS": str(WORKERS),
    "EXTRACT__MAX_PARALLEL_ITEMS": str(WORKERS),
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "LOAD__WORKERS": "1",  # SQLite has one writer.
}

import dlt  # noqa: E402
import s3fs  # noqa: E402
from dlt.sources.filesystem import filesystem  # noqa: E402

from assets.storage.catalogue import WRITE_TIME, Note, Phase, Row, Unit  # noqa: E402
from assets.storage.voicedrop.catalogue import VOICEDROP  # noqa: E402
from resources.stores.base import Fetched, Listed  # noqa: E402

ENDPOINT, BUCKET, KEY_ID, SECRET = sys.argv[1:]
STORE = s3fs.S3FileSystem(
    key=KEY_ID,
    secret=SECRET,
    endpoint_url=ENDPOINT,
    use_listings_cache=False,
    max_concurrency=1,  # Within one file. With more, `cat_file` asks for the size first.
    config_kwargs={"max_pool_connections": WORKERS, "response_checksum_validation": "when_required"},
)
TYPES = {"TEXT": "text", "INTEGER": "bigint", "REAL": "double"}


class MustRead(BaseException):
    pass


def fetch(key):
    with suppress(FileNotFoundError):
        body = STORE.cat_file(f"{BUCKET}/{key}")
        return Fetched(body, hashlib.md5(body).hexdigest(), "")
    return None


fetch_once = cache(fetch)  # For the small objects that several tables read.


class Files(Unit):
    """Gives a mapping its objects. Until `may_read` is set, it only finds out whether the mapping needs any."""

    parts = objects = None

    def __init__(self, parts, objects, listing, start):
        self.parts, self.objects, self._listing, self._start = parts, objects, listing, start
        self.may_read, self._fetched = False, {}

    def _fetch(self, key):
        if not self.may_read:
            raise MustRead
        if key not in self._fetched:
            self._fetched[key] = (fetch_once if key.startswith(("shares/", "links/")) else fetch)(key)
        return self._fetched[key]

    def find(self, key):
        return self._listing.get(key) if key.startswith(self._start) else self._fetch(key) and Listed(key, 0, 0, "")

    def read(self, listed=None):
        return self._fetch((listed or self.objects[0]).key)

    def rows(self, table, column, value):
        report = table == "community_reports" and self.find(f"community/reports/{value}.json")
        return [self.json(report)] if report else []

    def phase(self, table):
        return Phase.R2_ONLY

    etag = search = in_parity = None  # No mapping asks for these in a first backfill of this bucket.


def rows_of(table, unit):
    rows = []
    for made in table.derive(unit):
        row = made if isinstance(made, Row | Note) else Row(made)
        review = row if isinstance(row, Note) else row.before_write and row.before_write(None)
        if not isinstance(review, Note):
            values = table.named(table.record({**row.values, **(review or {})}))
            rows.append({name: None if value is WRITE_TIME else value for name, value in values.items()})
    return rows


@dlt.defer
def read_rows(table, unit):
    unit.may_read = True
    return dlt.mark.with_table_name(rows_of(table, unit), table.name)


def pipe(start):
    """Lists the keys that begin with `start`, and turns them into rows."""
    folder, _, lead = start.rpartition("/")
    name = start.replace("/", "_").replace("-", "_").strip("_")
    glob = f"{lead}*/**" if lead else "**"
    files = filesystem(f"s3://{BUCKET}/{folder}", STORE, glob, files_per_page=10**9).with_name(f"list_{name}")
    files.apply_hints(incremental=dlt.sources.incremental("modification_date", range_start="open"))

    def derive(page):
        listing = {}
        for file in page:
            key = f"{folder}/{file['relative_path']}"
            listing[key] = Listed(key, file["size_in_bytes"], round(file["modification_date"].timestamp() * 1000), "")
        for table in VOICEDROP.tables:
            units, unread = {}, []
            for source in (source for source in table.sources if source.prefix == f"{folder}/"):
                for found in filter(None, map(source.pattern.fullmatch, listing)):
                    unit = units.setdefault(found.groups(), Files(found.groupdict(), [], listing, start))
                    unit.objects.append(listing[found.string])
            for unit in units.values():
                try:
                    unread += rows_of(table, unit)
                except MustRead:
                    yield read_rows(table, unit)
            if unread:
                yield dlt.mark.with_table_name(unread, table.name)

    return files.parallelize() | dlt.transformer(derive, name=f"rows_{name}")


def main():
    prefixes = {source.prefix for table in VOICEDROP.tables for source in table.sources} - {"users/"}
    starts = [*sorted(prefixes), *(f"users/anon-{digit}" for digit in "0123456789abcdef")]
    schema = dlt.Schema("voicedrop")
    for table in VOICEDROP.tables:
        columns = [{"name": column.name, "data_type": TYPES[column.type], "nullable": True} for column in table.columns]
        schema.update_table(dlt.common.schema.utils.new_table(table.name, columns=columns))
    destination = dlt.destinations.sqlalchemy("sqlite:///dlt.sqlite")
    pipeline = dlt.pipeline("baseline", pipelines_dir="pipelines", destination=destination, dataset_name="main")
    resources = list(map(pipe, starts))
    started = time.perf_counter()
    pipeline.run(resources, schema=schema)
    print(json.dumps({"run_seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main()
