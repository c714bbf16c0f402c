"""Letting go of what has had its time: expired rows, the journal, and the gate's old evidence."""

import sqlalchemy as sa

from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.apply.writer import open_writer
from assets.storage.catalogue import Catalogue, Phase, Table
from assets.storage.changes import Change, ChangeSet
from assets.storage.preflight import usable_tables
from assets.storage.state.brake_counts import BRAKE_COUNTS, MEMORY_MS
from assets.storage.state.clean_days import COMPARED_DAYS
from assets.storage.state.journal import BOOKMARKS, JOURNAL, PARTS, REQUESTS, UNDO_MS, of_requests, without_entry
from assets.storage.state.object_journal import OBJECTS, OBJECTS_KEY
from assets.storage.state.run_counts import RUN_COUNTS
from resources.clock import DAY, HOUR
from resources.database.paging import Scan, delete_all, read_pages
from resources.database.statements import insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

_TIMES = ops_table("housekeeping_times")
_TIME_TRAVEL_MS = 30 * DAY
_SECOND_OPINION_MS = 12 * HOUR


def expire_storage(services: Services, catalogue: Catalogue, run_id: str) -> tuple[dict[str, int], list[TableReport]]:
    """Returns the rows removed, by table, and a comparison of the app's tables that may have lost any."""
    expiring = usable_tables(services, [table for table in catalogue.tables if table.expiry])
    removed = {table.name: _expire_rows(services, catalogue, table, run_id) for table in expiring}
    past = _time_that_has_surely_come(services)
    for records, is_old, key in (
        (JOURNAL, of_requests(REQUESTS.c.written_at < past - UNDO_MS), ["request", "row_key"]),
        (OBJECTS, OBJECTS.c.written_at < past - UNDO_MS, OBJECTS_KEY),
        (PARTS, without_entry(), ["request", "row_key", "position"]),
        (REQUESTS, REQUESTS.c.written_at < past - UNDO_MS, ["id"]),
        (RUN_COUNTS, RUN_COUNTS.c.written_at < past - UNDO_MS, ["run_id", "table_id"]),
        (BOOKMARKS, BOOKMARKS.c.taken_at < past - _TIME_TRAVEL_MS, ["run_id", "database_id"]),
        (BRAKE_COUNTS, BRAKE_COUNTS.c.written_at < past - MEMORY_MS, ["table_id", "written_at", "run_id", "step"]),
        (COMPARED_DAYS, COMPARED_DAYS.c.day < past // DAY - 30, ["epoch", "table_name", "day", "shard"]),
    ):
        removed["journal" if records is JOURNAL else records.name] = delete_all(services.ops, records, is_old, key)
    if not (tables := [table for table in catalogue.tables if table.expires or removed.get(table.name)]):
        return removed, []
    compared = sync(services, catalogue, SyncRequest(mode=Mode.EXPIRE, tables=tables, run_id=run_id))
    for name, report in compared.tables.items():
        removed[name] = removed.get(name, 0) + report.counts.deleted
    return removed, list((compared.cascaded_into | compared.tables).values())


def _time_that_has_surely_come(services: Services) -> int:
    """That of an earlier housekeeping, so that a clock which is far ahead once does not empty the journal."""
    now = services.now()
    earlier = sa.select(sa.func.max(_TIMES.c.at)).where(_TIMES.c.at <= now - _SECOND_OPINION_MS)
    forget = sa.delete(_TIMES).where((_TIMES.c.at > now) | (_TIMES.c.at < earlier.correlate(None).scalar_subquery()))
    *_, found = services.ops.batch([forget, insert_rows(_TIMES, [{"at": now}]).on_conflict_do_nothing(), earlier])
    return int(found.scalar() or 0)


def _expire_rows(services: Services, catalogue: Catalogue, table: Table, run_id: str) -> int:
    assert table.expiry
    is_old = table.sql.c[table.expiry.column] < services.now() - table.expiry.after_ms
    scan, removed = Scan(sa.select(table.sql).where(is_old), table.key_columns), 0
    with open_writer(services, catalogue, [table], run_id, "housekeeping") as writer:
        for rows in (
            read_pages(services.database(table.database), scan) if writer.state[table].phase != Phase.NONE else ()
        ):
            place = writer.state[table].place
            expired = [Change(table.key_of(row), row, None, place(row), table.owner_of(row)) for row in rows]
            removed += sum(len(applied.done) for applied in writer.apply([ChangeSet(table, expired, table)]).values())
    return removed
