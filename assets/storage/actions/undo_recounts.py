"""The objects behind the rows that an undo will change, in the tables where those are few."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from assets.storage.actions.recount import MOST_ROWS, Recount, can_recount
from assets.storage.apply.writer import Writer
from assets.storage.catalogue import Table
from assets.storage.changes import Action
from assets.storage.compare.key_scope import key_naming
from assets.storage.introspection import folded
from assets.storage.state.journal import JournalEntry, read_entries
from assets.storage.state.object_journal import ObjectEntry
from assets.storage.state.run_counts import read_counts
from resources.errors import StoreError, UsageError


def begin_recounts(
    writer: Writer,
    undone_run: str,
    tables: Sequence[Table],
    requests: Sequence[Mapping[str, Any]],
    objects: Sequence[ObjectEntry],
) -> dict[Table, Recount]:
    services = writer.lease.services
    journalled = ((entry, table) for table in tables for entry in read_entries(services, table, requests))
    entries = list(islice(journalled, MOST_ROWS + 1))
    times = [entry.written_at for entry, _ in entries] + [entry.written_at for entry in objects]
    if not 0 < len(times) <= MOST_ROWS or not _is_counted(writer, undone_run, tables, max(times)):
        return {}
    filled = {(table.database, folded(table.name)): table for table in writer.catalogue.tables}
    rows = defaultdict[Table, list[JournalEntry]](list, {table: [] for table in tables})
    for entry, table in entries:
        if target := filled.get((table.database, folded(entry.step.target))):
            rows[target].append(entry)
    recounts = {}
    for table, own in rows.items():
        known = writer.state[table]
        keys: set[str | None] = {
            each.key for each in objects if writer.state.tables[each.table_name].table.store == table.store
        }
        if can_recount(known, len(own) + len(keys)):
            keys |= {key_naming(known, _key_values(table, entry)) for entry in own}
            if None not in keys:
                with suppress(StoreError, UsageError):  # Rows go back even while their store cannot be reached.
                    recounts[table] = Recount(writer, table, list(filter(None, keys)))
    return recounts


def _is_counted(writer: Writer, run_id: str, tables: Sequence[Table], written_at: int) -> bool:
    """Whether the verdicts have the run's writes in them. They lack those of a run that was killed."""
    counts = read_counts(writer.lease.services, [run_id], tables)
    return all(
        counts[table.name].total
        or any(verdict.run_id == run_id for verdict in verdicts)
        or all(verdict.compared_at > written_at for verdict in verdicts)
        for table in tables
        for verdicts in [writer.state[table].verdicts.values()]
    )


def _key_values(table: Table, entry: JournalEntry) -> dict[str, Any]:
    """For a column that is looked up, the journal has only the id."""
    values = dict(zip(map(folded, entry.step.key), entry.key, strict=True))
    values |= (entry.action is Action.DELETE and entry.before) or {}
    return {
        name: values[folded(name)] for name in table.key if folded(name) in values and not table.column[name].lookup
    }
