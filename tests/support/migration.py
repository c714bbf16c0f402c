"""A bucket and its databases behind watched seams, with shorthand for driving the engine."""

import json
import re
from collections import Counter

import sqlalchemy as sa

from assets.storage.actions.init import initialise
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.apply import records
from assets.storage.apply.writer import open_writer
from assets.storage.catalogue import Phase
from assets.storage.load import load_catalogue
from resources.clock import HOUR
from resources.database.statements import insert_rows
from resources.services import Services
from tests.support.seams import WatchedBucket, WatchedDatabase

ADA = "users/anon-" + "a" * 32 + "/"
BEN = "users/anon-" + "b" * 32 + "/"


def article(title="Run", body="Text"):
    return {"articles": [{"title": title, "body": body}], "createdAt": 1}


def prompt(owner, **fields):
    share = {"type": "prompt", "sub": owner.split("/")[1], "itemId": "p_1", "label": "Shorten", "instruction": "Cut."}
    return share | fields


def post(share_id, body="Text", **fields):
    return {"shareId": share_id, "owner": ADA, "firstSharedAt": 1, **article(body=body), **fields}


def once(action, when):
    """A hook for a watched seam that acts the first time that `when` holds for its arguments."""
    pending = [action]
    return lambda *arguments: pending and when(*arguments) and pending.pop()()


def is_our_record(sql):
    return re.match(r"(UPDATE|INSERT( OR \w+)? INTO) _edgekeeper", sql) is not None


def sending(verb):
    return lambda statements: any(sql.startswith(verb) and not is_our_record(sql) for sql, _ in statements)


def record_phase(services, catalogue, tables, phase):
    """With no gate and no catching up."""
    with open_writer(services, catalogue, tables, "test", "phase change") as writer:
        known = [writer.state[table] for table in tables]
        records.claim(writer.lease, known)
        records.record_phase(writer.lease, known, Phase(phase))


class Migration:
    def __init__(self, settings, clock):
        self.clock, self.catalogue = clock, load_catalogue(settings)
        self._unwatched = inner = Services(settings, clock=clock)
        initialise(inner, self.catalogue, create_on_d1=True)
        names = {table.database for table in self.catalogue.schemas} | {"ops"}
        self.bucket = WatchedBucket(inner.bucket) if settings.bucket else None
        self.databases = {name: WatchedDatabase(inner.database(name)) for name in names}
        self.services = Services(settings, bucket=self.bucket, databases=self.databases, clock=clock)

    def close(self):
        self.services.stores.close()
        self._unwatched.close()

    def put(self, key, body=b"", *, settled=True):
        """Unless told otherwise, time then passes, so that the object is not `pending`."""
        body = body if isinstance(body, bytes | str) else json.dumps(body)
        etag = self.bucket.inner.put(key, body if isinstance(body, bytes) else body.encode())
        self.clock.advance(HOUR // 30 if settled else 0)
        return etag

    def remove(self, *keys):
        self.bucket.inner.delete(keys)

    def sql(self, statement, database="core"):
        """Unwatched, as the app's own statements are."""
        return self.databases[database].inner.execute(statement)

    def insert(self, table, **row):
        table = self.catalogue.table(table)
        self.sql(insert_rows(table.sql, [row]), table.database)

    def rows(self, table):
        table = self.catalogue.table(table)
        return self.sql(sa.select(table.sql).order_by(*table.key_columns), table.database).dicts()

    def column(self, table, name):
        return [row[name] for row in self.rows(table)]

    def set_phase(self, phase, *tables):
        record_phase(self.services, self.catalogue, self.catalogue.select(tables), phase)

    def run(self, mode, *tables, **options):
        request = SyncRequest(mode=Mode(mode), tables=self.catalogue.select(tables), **options)
        return sync(self.services, self.catalogue, request)

    def backfill(self, *tables, **options):
        return self.run("backfill", *tables, **options)

    def reconcile(self, *tables, **options):
        return self.run("reconcile", *tables, **options)

    def outcomes(self, table, **options):
        return dict(self.run("check", table, **options).tables[table].parity.outcomes)

    def app_writes(self):
        writes = [sql for name, database in self.databases.items() if name != "ops" for sql in database.writes()]
        return [sql for sql in writes if not is_our_record(sql)]

    def forget_calls(self):
        if self.bucket:
            self.bucket.calls, self.bucket.listed, self.bucket.fetched = Counter(), [], []
        for database in self.databases.values():
            database.requests.clear()
            database.rows_returned.clear()
