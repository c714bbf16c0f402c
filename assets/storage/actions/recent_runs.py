"""The runs that changed a table lately, and what an undo of one would reach. From the records alone."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from json import loads
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Table
from assets.storage.changes import Counts
from assets.storage.state.identity import for_tables, table_id
from assets.storage.state.journal import UNDO_MS, WriteStatus
from assets.storage.state.object_journal import OBJECTS
from assets.storage.state.run_counts import RUN_COUNTS
from resources.database.statements import untagged
from resources.services import Services

_LOOKED_AT = 1000  # Of a run's entries in the journal, which can be millions.
_CHANGES = sa.table("journal", *map(sa.column, ["run_id", "pair", "table_name", "action", "row_key", "shard", "state"]))


@dataclass(frozen=True)
class JournalledRun:
    run_id: str
    written_at: int
    counts: Counts | None  # None for one that wrote objects.
    is_undone: bool


def writing_runs(services: Services, table: Table, most: int, written_back: Sequence[str] = ()) -> list[JournalledRun]:
    """Those that the journal still has, newest first. `written_back` names runs that may have written its objects."""
    counted = RUN_COUNTS.c
    change = _CHANGES.c
    first = sa.select(change.state).where(change.run_id == counted.run_id, change.state != WriteStatus.SKIPPED)
    query = sa.select(counted.run_id, counted.written_at, first.limit(1).scalar_subquery())
    query = query.add_columns(*(counted[field.name] for field in fields(Counts)))
    query = query.where(counted.table_id == table_id(services, table), counted.written_at > services.now() - UNDO_MS)
    of_objects = (
        _objects(services, [table], run_id, "run_id", "written_at", "state").limit(1) for run_id in written_back
    )
    of_rows, *others = services.ops.batch([query.order_by(counted.written_at.desc()).limit(most), *of_objects])
    runs = {
        run_id: JournalledRun(run_id, at, Counts(*counts) if counts else None, state == WriteStatus.UNDONE)
        for result in (*others, of_rows)
        for run_id, at, state, *counts in result.rows
    }
    return sorted(runs.values(), key=lambda run: -run.written_at)[:most]


def journalled_objects(services: Services, catalogue: Catalogue, run_id: str, most: int) -> list[str]:
    """The masked keys of the first objects that a run wrote."""
    query = _objects(services, catalogue.tables, run_id, "object_key").limit(most)
    return [catalogue.mask_object_key(key) for (key,) in services.ops.execute(query).rows]


def journalled_rows(services: Services, catalogue: Catalogue, run_id: str, most: int) -> list[tuple[str, str, str]]:
    """The first rows that a run wrote and no undo has put back: the table, what was done, and the masked key."""
    first = sa.select(_CHANGES).where(_CHANGES.c.run_id == run_id).limit(_LOOKED_AT).subquery()
    query = sa.select(*first.c["table_name", "action", "row_key"]).where(
        first.c.shard.is_not(None),  # A row that a delete took along has another table's key.
        first.c.state.not_in([WriteStatus.SKIPPED, WriteStatus.UNDONE]),
        for_tables(services, first, catalogue.tables),
    )
    rows = []
    for name, action, text in services.ops.execute(query.limit(most)).rows:
        table, key = catalogue.table(name), tuple(map(untagged, loads(text)))
        if len(key) == len(table.key):
            rows.append((name, action, ", ".join(catalogue.mask_row_key(table, key))))
    return rows


def _objects(services: Services, tables: Sequence[Table], run_id: str, *columns: str) -> sa.Select[*tuple[Any, ...]]:
    first = sa.select(OBJECTS).where(OBJECTS.c.run_id == run_id).limit(_LOOKED_AT).subquery()
    is_written = (first.c.position == 0) & (first.c.state != WriteStatus.SKIPPED)
    return sa.select(*(first.c[name] for name in columns)).where(is_written, for_tables(services, first, tables))
