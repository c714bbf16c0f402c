"""An erasure's writes to the app's tables. None is journalled, since the journal would keep what is being erased."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Phase, Schema, Table
from assets.storage.catalogue.schema import Key
from assets.storage.records.journal import BOOKMARKS
from assets.storage.records.lease import Lease, writer_lease
from assets.storage.records.phases import read_phases
from resources.database.statements import ROWS_PER_STATEMENT, among, insert_rows
from resources.errors import UsageError
from resources.services import Services

_STATEMENTS_PER_REQUEST = 5


@contextmanager
def lease_for_erasure(services: Services, tables: Sequence[Schema], run_id: str) -> Iterator[Lease]:
    """Also notes each database's Time Travel bookmark."""
    filled = [table for table in tables if isinstance(table, Table)]
    with writer_lease(services, filled, f"erase run {run_id}") as lease:
        if unknown := [name for name, record in read_phases(services, filled).items() if record.phase is Phase.NONE]:
            raise UsageError(
                f"Table {unknown[0]} has no phase with this bucket, so it may be another app's. "
                "Record one with `edgekeeper phase set`."
            )
        databases = [services.database(name) for name in {table.database for table in tables}]
        if marks := [{"database_id": db.identity, "bookmark": mark} for db in databases if (mark := db.bookmark())]:
            record = insert_rows(BOOKMARKS, marks, run_id=run_id, taken_at=services.now())
            lease.renew(then=[record.on_conflict_do_nothing()])
        yield lease


def delete_rows(lease: Lease, rows: Mapping[Schema, Sequence[Key]]) -> None:
    """The last table first, since a child is usually declared after its parent."""
    for table, keys in reversed(list(rows.items())):
        statements = [
            sa.delete(table.sql).where(among(table.key_columns, keys[start : start + ROWS_PER_STATEMENT]))
            for start in range(0, len(keys), ROWS_PER_STATEMENT)
        ]
        for start in range(0, len(statements), _STATEMENTS_PER_REQUEST):
            lease.renew()
            lease.services.database(table.database).batch(statements[start : start + _STATEMENTS_PER_REQUEST])


def redact_row(lease: Lease, table: Schema, row: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    """If the app has changed those columns since they were read, the next search finds the row again."""
    as_read = (table.sql.c[name].is_not_distinct_from(row[name]) for name in (*table.key, *changes))
    lease.renew()
    lease.services.database(table.database).execute(sa.update(table.sql).where(*as_read).values(dict(changes)))
