"""Ways for either side to fail, and what the tests ask of both sides afterwards."""

from contextlib import contextmanager

from assets.storage.catalogue import Outcome
from resources.clock import HOUR
from resources.errors import StoreError, TransientDatabaseError


@contextmanager
def d1_down(migration, name="core"):
    def refuse(statements):
        raise TransientDatabaseError("D1 is down.")

    migration.databases[name].before = refuse
    yield
    migration.databases[name].before = lambda statements: None


@contextmanager
def r2_refusing_writes(migration):
    def refuse(call, keys):
        if call in ("put", "delete"):
            raise StoreError("R2 is down.")

    migration.bucket.before = refuse
    yield
    migration.bucket.before = lambda call, keys: None


def lose_writes(database, moment, times=1):
    """Loses the next writes' requests (`before`) or replies (`after`)."""
    left = [None] * times

    def lose(statements):
        if left and statements[0].sql.startswith("INSERT"):
            left.pop()
            raise TransientDatabaseError("Network connection lost.")

    setattr(database, moment, lose)


def cost(migration):
    """The calls since the last count: bucket calls by name, and the app's statements by verb."""
    calls = dict(migration.bucket.calls)
    for database in migration.databases.values():
        for sql in database.statements():
            calls[sql.split()[0]] = calls.get(sql.split()[0], 0) + 1
    migration.forget_calls()
    return calls


def disagreements(migration, *tables):
    migration.clock.advance(HOUR)
    report = migration.run("check", *tables, cached=False)
    return [
        (name, finding.outcome.value, finding.reason)
        for name, table in report.tables.items()
        for finding in table.comparison.findings
        if finding.outcome is not Outcome.EXPECTED
    ]
