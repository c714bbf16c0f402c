"""Letting go of what has had its time: expired rows, the journal, and the gate's old evidence."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.engine.findings import Finding
from assets.storage.engine.stored import ROWS_PER_PAGE
from assets.storage.engine.writer import Writer
from assets.storage.records.clean_days import COMPARED_DAYS
from assets.storage.records.journal import BOOKMARKS, JOURNAL, UNDO_MS
from assets.storage.records.lease import writer_lease
from assets.storage.records.state import read_state
from assets.storage.setup import usable_tables
from resources.clock import DAY
from resources.services import Services

_TIME_TRAVEL_MS = 30 * DAY


def expire_storage(services: Services, catalogue: Catalogue, run_id: str) -> dict[str, int]:
    """Returns the rows removed, by table."""
    now = services.now()
    expiring = usable_tables(services, [table for table in catalogue.tables if table.expiry])
    removed = {table.name: _expire_rows(services, catalogue, table, run_id) for table in expiring}
    for table, is_old, key in (
        (JOURNAL, JOURNAL.c.written_at < now - UNDO_MS, ["run_id", "step", "row_key"]),
        (BOOKMARKS, BOOKMARKS.c.taken_at < now - _TIME_TRAVEL_MS, ["run_id", "database_id"]),
        (COMPARED_DAYS, COMPARED_DAYS.c.day < now // DAY - 30, ["epoch", "table_name", "day", "shard"]),
    ):
        removed[table.name] = _delete_in_pages(services, table, is_old, key)
    return removed


def _expire_rows(services: Services, catalogue: Catalogue, table: Table, run_id: str) -> int:
    assert table.expiry
    is_old = table.sql.c[table.expiry.column] < services.now() - table.expiry.after_ms
    removed = 0
    with writer_lease(services, [table], f"housekeeping run {run_id}") as lease:
        state = read_state(services, catalogue)
        writer = Writer(lease, state, run_id, is_repair=False)
        while state.phase(table.name) is not Phase.NONE:
            rows = services.database(table.database).execute(sa.select(table.sql).where(is_old).limit(ROWS_PER_PAGE))
            expired = [
                Finding(
                    Outcome.EXTRA, table.shard_of(row), key=table.key_of(row), before=row, owner=table.owner_of(row)
                )
                for row in rows.rows
            ]
            if not (done := writer.apply(table, expired)):
                break
            removed += len(done)
    return removed


def _delete_in_pages(services: Services, table: sa.TableClause, is_old: Any, key: Sequence[str]) -> int:
    columns = [table.c[name] for name in key]
    page = sa.select(*columns).where(is_old).limit(ROWS_PER_PAGE)
    statement = sa.delete(table).where(sa.tuple_(*columns).in_(page)).returning(sa.literal(1))
    removed = 0
    while deleted := len(services.ops.execute(statement).rows):
        removed += deleted
    return removed
