"""The runs that changed a table lately, and what an undo of one would reach. From the records alone."""

from dataclasses import dataclass, fields
from json import loads

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Table
from assets.storage.changes import Counts
from assets.storage.state.identity import for_tables, table_id
from assets.storage.state.journal import JOURNAL, UNDO_MS, WriteStatus
from assets.storage.state.run_counts import RUN_COUNTS
from resources.database.statements import untagged
from resources.services import Services


@dataclass(frozen=True)
class WritingRun:
    run_id: str
    written_at: int
    counts: Counts
    is_undone: bool


def writing_runs(services: Services, table: Table, most: int) -> list[WritingRun]:
    """Those that the journal still has, newest first."""
    counted = RUN_COUNTS.c
    first = sa.select(JOURNAL.c.state).where(JOURNAL.c.run_id == counted.run_id, JOURNAL.c.state != WriteStatus.SKIPPED)
    query = sa.select(counted.run_id, counted.written_at, first.limit(1).scalar_subquery())
    query = query.add_columns(*(counted[field.name] for field in fields(Counts)))
    query = query.where(counted.table_id == table_id(services, table), counted.written_at > services.now() - UNDO_MS)
    return [
        WritingRun(run_id, at, Counts(*counts), state == WriteStatus.UNDONE)
        for run_id, at, state, *counts in services.ops.execute(
            query.order_by(counted.written_at.desc()).limit(most)
        ).rows
    ]


def journalled_rows(services: Services, catalogue: Catalogue, run_id: str, most: int) -> list[tuple[str, str, str]]:
    """The first rows that a run wrote and no undo has put back: the table, what was done, and the masked key."""
    entry = JOURNAL.c
    first = sa.select(JOURNAL).where(entry.run_id == run_id).limit(100 * most).subquery()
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
