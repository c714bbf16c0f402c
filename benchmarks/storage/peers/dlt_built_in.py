"""dlt fills the built-in app's tables, with the same mappings.

The users' folders are split 16 ways, prefixes that no table needs are left out, and reads are deferred to 64 workers.
"""

import hashlib
from contextlib import suppress
from functools import cache

import dlt

from assets.storage.catalogue import WRITE_TIME, Note, Phase, Row, Unit
from assets.storage.voicedrop.catalogue import VOICEDROP
from benchmarks.storage.peers.built_in_keys import STARTS
from benchmarks.storage.peers.dlt_tuning import BUCKET, STORE, listed, run
from resources.stores.base import Fetched, Listed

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

    def read(self, which=None):
        return self._fetch((which or self.objects[0]).key)

    def rows(self, table, column, value):
        report = table == "community_reports" and self.find(f"community/reports/{value}.json")
        return [self.json(report)] if report else []

    def phase(self, table):
        return Phase.R2_ONLY

    # No mapping asks for these in a first backfill of this bucket.
    etag = search = in_parity = describe = has_passed = None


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
    folder = start.rpartition("/")[0]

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

    return listed(start, derive)


def main():
    tables = {table.name: {column.name: TYPES[column.type] for column in table.columns} for table in VOICEDROP.tables}
    run(list(map(pipe, STARTS)), tables)


if __name__ == "__main__":
    main()
