"""An erasure's writes to the app's tables. None is journalled, since the journal would keep what is being erased."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from assets.storage.apply.writer import Writer, open_writer
from assets.storage.catalogue import Catalogue, Phase, Schema, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.changes import Change, ChangeSet
from resources.database.paging import in_pages
from resources.database.statements import ROWS_PER_STATEMENT, among
from resources.errors import UsageError
from resources.services import Services

Redaction = tuple[Schema, Mapping[str, Any], Mapping[str, Any]]  # A table, a row, and its new values.


@contextmanager
def erasing_writer(services: Services, catalogue: Catalogue, tables: Sequence[Schema], run_id: str) -> Iterator[Writer]:
    filled = [table for table in tables if isinstance(table, Table)]
    with open_writer(services, catalogue, filled, run_id, "erase") as writer:
        if unknown := [table.name for table in filled if writer.state[table].phase is Phase.NONE]:
            raise UsageError(
                f"Table {unknown[0]} has no phase with this bucket, so it may be another app's. "
                "Record one with `edgekeeper phase set`."
            )
        writer.is_journalled = False
        yield writer


def change_rows(writer: Writer, deleted: Mapping[Schema, Sequence[Key]], redactions: Sequence[Redaction]) -> list[str]:
    """Returns why rows were refused. One that the app has changed since it was read is found by the next search."""
    changes = {
        table: [_deletion(writer, table, row) for row in _read(writer.lease.services, table, keys)]
        for table, keys in deleted.items()
    }
    for table, row, values in redactions:
        before, after = (tuple(map(each.get, table.names)) for each in (row, {**row, **values}))
        changes.setdefault(table, []).append(Change(table.key_of(before), before, after))
    sets = [ChangeSet(table, each, table if isinstance(table, Table) else None) for table, each in changes.items()]
    results = writer.apply_all(sets)
    return sorted({f"{each.target.name}: {cause}" for each in sets for cause in results[each].refused.values()})


def _deletion(writer: Writer, table: Schema, row: Record) -> Change:
    return Change(table.key_of(row), row, None, writer.state[table].place(row) if isinstance(table, Table) else None)


def _read(services: Services, table: Schema, keys: Sequence[Key]) -> Iterator[Record]:
    for page in in_pages(keys, ROWS_PER_STATEMENT):
        yield from (
            services.database(table.database).execute(sa.select(table.sql).where(among(table.key_columns, page))).rows
        )
