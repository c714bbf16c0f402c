"""Taking a run back from its journal: all columns, and the rows that its deletes took along."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cache
from operator import add
from typing import Any

import sqlalchemy as sa

from assets.gc_tuning import few_full_collections
from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.actions.undo_objects import undo_objects
from assets.storage.actions.undo_portions import Request, in_portions
from assets.storage.actions.undo_recounts import begin_recounts
from assets.storage.actions.write_back import with_siblings
from assets.storage.agreement import UNKNOWN, Agreement
from assets.storage.apply.restoring import apply_exactly
from assets.storage.apply.writer import Writer, open_writer
from assets.storage.catalogue import SHARDS, Catalogue, Column, Schema, Table
from assets.storage.catalogue.schema import Key
from assets.storage.changes import Action, Applied, Change, ChangeSet, Counts
from assets.storage.images import read_images_by_key
from assets.storage.introspection import ROWID, folded
from assets.storage.plan.undo import NamedValues, RowChangedError, is_certain, original_row
from assets.storage.state.accounts import gone_accounts
from assets.storage.state.agreements import NOT_STORED, read_agreements, store_agreements
from assets.storage.state.identity import for_tables
from assets.storage.state.journal import (
    REQUESTS,
    UNDO_MS,
    JournalEntry,
    WriteStatus,
    read_entries,
    read_requests,
    set_status,
)
from assets.storage.state.object_journal import OBJECTS, read_object_entries
from resources.database.paging import in_pages
from resources.errors import UsageError
from resources.services import Services

_SHORTEST_ID = 8  # As the UI shows a run's.
_ACCOUNTS_ONE_BY_ONE = 3  # For more, it is cheaper to list all accounts than the folder of each.
_CHANGED = "the row has changed since"


@dataclass
class Undone:
    counts: Counts = field(default_factory=Counts)  # What the undo itself did.
    objects: int = 0  # Those that it put back.
    left: list[dict[str, str]] = field(default_factory=list)  # Masked rows that were not reverted, and why.


@dataclass
class UndoReport:
    tables: dict[str, Undone]
    compared: list[TableReport]

    @property
    def left(self) -> int:
        return sum(len(table.left) for table in self.tables.values())

    def to_json(self) -> dict[str, Any]:
        tables = self.tables.items()
        return {"tables": {name: vars(t.counts) | {"objects": t.objects, "left": t.left} for name, t in tables}}


@dataclass(eq=False)
class _JournalledRow:
    table: Table  # The filled table in whose name it was first written.
    history: list[JournalEntry] = field(default_factory=list)
    current: NamedValues | None = None

    @property
    def first(self) -> JournalEntry:
        return self.history[0]


def undo(services: Services, catalogue: Catalogue, undone_run: str, run_id: str, since: int = 0) -> UndoReport:
    """The undo is a run like any other, so it can itself be undone. Changes before `since` stay."""
    undone_run, tables = _find_run(services, catalogue, undone_run)
    with open_writer(services, catalogue, tables, run_id, "undo") as writer, few_full_collections():
        writer.cascades = False
        requests = [each for each in read_requests(services, undone_run, tables) if each["written_at"] >= since]
        objects = [each for each in read_object_entries(services, undone_run, tables) if each.written_at >= since]
        recounts = begin_recounts(writer, undone_run, tables, requests, objects)
        undoing = _Undoing(services, catalogue, writer, undone_run)
        results, shards = undoing.revert(tables, requests), undoing.shards
        for table, key, reason in undo_objects(writer, undone_run, objects):
            shards.update(SHARDS)
            results[table.name].objects += not reason
            results[table.name].left += [{"row": catalogue.mask_object_key(key), "reason": reason}] if reason else []
        compared = {} if undoing.is_resumed else {t.name: done for t, r in recounts.items() if (done := r.conclude())}
    touched = [table for table in catalogue.tables if table in tables or table.name in results]
    if rest := [table for table in touched if table.name not in compared]:
        request = SyncRequest(mode=Mode.CHECK, tables=rest, shards=shards or SHARDS, is_summary=True, run_id=run_id)
        # The cache has nothing for a row that was undone. Without it, workers read the objects of a large table.
        large_table = services.settings.storage.large_table
        counted = sum(writer.state[table].parity.table_count for table in rest)
        is_mostly_undone = sum(each.counts.total for each in results.values()) * 2 > max(counted, large_table)
        compared |= sync(services, catalogue, replace(request, cached=not is_mostly_undone)).tables
    return UndoReport(results, [compared[table.name] for table in touched if table.name in compared])


def undo_runs(
    services: Services, catalogue: Catalogue, undone_runs: Sequence[str], run_id: str, since: int
) -> UndoReport:
    """One after another. The journal numbers a writer's steps, so each but the first gets an id of its own."""
    total = UndoReport({}, [])
    for number, undone_run in enumerate(undone_runs, start=1):
        report = undo(services, catalogue, undone_run, f"{run_id}.{number}" if number > 1 else run_id, since)
        total.compared += report.compared
        for name, new in report.tables.items():
            old = total.tables.get(name, Undone())
            counts = Counts(*map(add, astuple(old.counts), astuple(new.counts)))
            total.tables[name] = Undone(counts, old.objects + new.objects, old.left + new.left)
    return total


def _find_run(services: Services, catalogue: Catalogue, typed: str) -> tuple[str, list[Table]]:
    last = f"{typed}~" if len(typed) >= _SHORTEST_ID else typed
    of_rows, of_objects = services.ops.batch(
        sa.select(journal.c.run_id, journal.c.table_name)
        .where(journal.c.run_id.between(typed, last), for_tables(services, journal, catalogue.tables))
        .distinct()
        for journal in (REQUESTS, OBJECTS)
    )
    found = of_rows.rows + of_objects.rows
    runs = {run for run, _ in found if run == typed} or {run for run, _ in found}
    if not runs:
        raise UsageError(f"The journal has no change by run {typed} to these tables. It keeps seven days.")
    if len(runs) > 1:
        raise UsageError(f"Several runs begin with {typed}: {', '.join(sorted(runs))}.")
    rewritten = [table for table in catalogue.tables if (min(runs), table.name) in of_objects.rows]
    rewritten = with_siblings(services, catalogue, rewritten)
    return min(runs), [table for table in catalogue.tables if (min(runs), table.name) in found or table in rewritten]


class _Undoing:
    def __init__(self, services: Services, catalogue: Catalogue, writer: Writer, undone_run: str) -> None:
        self._services, self._catalogue, self._writer, self._undone_run = services, catalogue, writer, undone_run
        self.shards = set[str]()  # Those that may have changed.
        self.is_resumed = False  # Some rows were back already, by an undo that may not have lived to count them.
        self._results: dict[str, Undone] = defaultdict(Undone)
        self._rows: dict[Change, _JournalledRow] = {}
        self._schema = cache(_schema)

    def revert(self, tables: Sequence[Table], requests: Sequence[Request]) -> dict[str, Undone]:
        self._results |= {table.name: Undone() for table in tables}
        for some, chosen in in_portions(self._writer, tables, requests):
            entries = [(entry, t) for t in tables for entry in read_entries(self._services, t, some, chosen)]
            self._note_shards(entries)
            self._revert(self._with_histories(entries))
            self._rows.clear()
        return dict(self._results)

    def _note_shards(self, entries: Sequence[tuple[JournalEntry, Table]]) -> None:
        for entry, table in entries:
            self.is_resumed |= entry.status is WriteStatus.UNDONE
            is_alone = table.sharding and entry.place and not self._writer.state[table].info.triggers
            self.shards.update(entry.place[:1] if is_alone and entry.place else SHARDS)

    def _revert(self, rows: Sequence[_JournalledRow]) -> None:
        unapplied = {e.step.number for row in rows if row.current for e in row.history if _is_open_delete(e)}
        gone = self._gone({row.first.owner for row in rows if row.first.before})
        changes: dict[tuple[Schema, Table], list[Change]] = defaultdict(list)
        for row in rows:
            info = self._writer.state.introspection.tables(row.table.database)[folded(row.first.step.target)]
            try:
                restored = original_row(row.history, row.current, unapplied, info)
            except RowChangedError:
                if not (list(row.first.step.key) == [ROWID] and row.first.action is Action.DELETE):
                    self._leave(row, _CHANGED)
                    continue
                # A new row has taken its rowid, which is no more than its place in the table.
                restored, row.current = {**(row.first.before or {}), ROWID: None}, None
            if restored == row.current:
                self.is_resumed = True
                continue
            if reason := self._obstacle(row, restored, gone):
                self._leave(row, reason)
            else:
                target = self._target(row, restored or row.current or {})
                changes[target, row.table].append(self._change(row, target, restored))
        sets = [
            ChangeSet(target, self._completed(target, table, each), table) for (target, table), each in changes.items()
        ]
        for each, applied in apply_exactly(self._writer, sets).items():
            self._note(each, applied)

    def _with_histories(self, entries: Sequence[tuple[JournalEntry, Table]]) -> list[_JournalledRow]:
        """One run can write a row more than once."""
        rows: dict[tuple[str, str, frozenset[tuple[str, Any]]], _JournalledRow] = {}
        for entry, table in sorted(entries, key=lambda each: each[0].step.number):
            if entry.status is not WriteStatus.UNDONE:
                key = frozenset(zip(map(folded, entry.step.key), entry.key, strict=True))
                rows.setdefault((table.database, folded(entry.step.target), key), _JournalledRow(table)).history.append(
                    entry
                )
        alike: dict[tuple[str, str, tuple[str, ...]], dict[Key, _JournalledRow]] = defaultdict(dict)
        for (database, target, _), row in rows.items():
            alike[database, target, tuple(row.first.step.key)][row.first.key] = row
        return [row for place, by_key in alike.items() for row in self._with_current(*place, by_key)]

    def _with_current(
        self, database: str, target: str, key: Sequence[str], rows: dict[Key, _JournalledRow]
    ) -> Iterator[_JournalledRow]:
        info = self._writer.state.introspection.tables(database).get(target)
        if not info or not set(map(folded, key)) <= set(info.whole.names):
            for row in rows.values():
                self._leave(row, "the table has been dropped or given another key")
            return
        for image in read_images_by_key(self._services.database(database), info.whole, key, list(rows)):
            if image.key in rows:
                rows[image.key].current = image.values
        yield from rows.values()

    def _obstacle(self, row: _JournalledRow, restored: NamedValues | None, gone: set[str]) -> str | None:
        # Putting back what was deleted takes nothing from the app, whatever it has been told since.
        takes_away = row.current and not row.first.step.caused_by
        if takes_away and row.first.epoch != self._writer.state[row.table].recorded.epoch:
            return "the phase has changed since"
        if row.first.written_at < self._services.now() - UNDO_MS:
            return "the change is more than seven days old"
        return "its account has gone" if restored and row.first.owner in gone else None

    def _target(self, row: _JournalledRow, values: NamedValues) -> Schema:
        """A column that was added since the row was journalled is left to its default."""
        info = self._writer.state.introspection.tables(row.table.database)[folded(row.first.step.target)]
        # A rowid is no more than a row's place, and another row may have taken it.
        names = tuple(n for n in info.whole.names if n in values and (n != ROWID or n in row.first.step.key))
        return self._schema(row.table.database, info.name, names, tuple(map(folded, row.first.step.key)))

    def _change(self, row: _JournalledRow, target: Schema, restored: NamedValues | None) -> Change:
        before, after = (values and tuple(values[name] for name in target.names) for values in (row.current, restored))
        first, agreement = row.first, Agreement.decode(row.first.agreement)
        change = Change(first.key, before or None, after or None, first.place, first.owner, agreement)
        if first.step.is_first_format:
            record = tuple((restored or row.current or {}).get(folded(name)) for name in row.table.names)
            change.place = self._writer.state[row.table].place(record)
            if agreement.row == UNKNOWN:
                change.agreement = agreement.replace(row=self._writer.state[row.table].digests.row(record))
        self._rows[change] = row
        return change

    def _completed(self, target: Schema, table: Table, changes: list[Change]) -> list[Change]:
        """Those that their agreements allow, with the one that each replaces, and a free rowid where needed."""
        tracked = [change for change in changes if change.place]
        places = [change.place for change in tracked if change.place]
        known = self._writer.state[table]
        stored = read_agreements(self._services.ops, known.id, places)
        for change, place in zip(tracked, places, strict=True):
            current = self._rows[change].current
            row = tuple(current.get(folded(name)) for name in table.names) if current else None
            change.earlier = known.agreement(place[0], stored.get(place, NOT_STORED), row)
        # A killed run leaves intents, which ours would replace. So what came of them is stored first.
        resolved = {
            p: c.earlier.encode() for c, p in zip(tracked, places, strict=True) if stored.get(p, NOT_STORED).intent
        }
        if resolved:
            self._writer.lease.write(store_agreements(known.id, resolved))
        # Our delete left no agreement. If there is one, the row has been back, and somebody else has deleted it.
        deleted_again = {
            c for c in tracked if c.before is None and c.earlier.row and is_certain(self._rows[c].history[-1])
        }
        for change in deleted_again:
            self._leave(self._rows[change], _CHANGED)
        changes = [change for change in changes if change not in deleted_again]
        if homeless := [
            change for change in changes if target.key[0] == ROWID and change.after and change.after[0] is None
        ]:
            highest = self._services.database(target.database).execute(sa.select(sa.func.max(target.sql.c[ROWID])))
            for rowid, change in enumerate(homeless, max(highest.scalar() or 0, *(c.key[0] for c in changes)) + 1):
                change.key, change.after = (rowid,), (rowid, *(change.after or ())[1:])
        return changes

    def _note(self, changes: ChangeSet, applied: Applied) -> None:
        done, steps = set(applied.done), defaultdict(list)
        for change in changes.changes:
            if change not in done:
                self._leave(self._rows[change], applied.refused.get(change, _CHANGED))
            for entry in self._rows[change].history if change in done else ():
                steps[entry.step.number].append(entry.key)
        marks = [set_status(self._undone_run, step, WriteStatus.UNDONE, keys) for step, keys in steps.items()]
        for page in in_pages(marks, 5):
            self._writer.lease.write(page)
        # The app may have deleted an account while its rows were being put back.
        restored = [change for change in applied.done if change.before is None]
        gone = self._gone({change.owner for change in restored})
        late = [
            Change(c.key, c.after, None, c.place, c.owner, c.earlier, c.agreement) for c in restored if c.owner in gone
        ]
        (taken_back,) = self._writer.apply([ChangeSet(changes.target, late, changes.table)]).values()
        keys = {change.key for change in taken_back.done}
        for change in applied.done:
            if change.key in keys:
                self._leave(self._rows[change], "its account has gone")
        if kept := [change for change in applied.done if change.key not in keys]:
            self._results[self._name(self._rows[kept[0]])].counts.add(kept)

    def _gone(self, owners: set[str | None]) -> set[str]:
        scopes, accounts, with_objects = {owner for owner in owners if owner}, self._catalogue.accounts, None
        if accounts and accounts.prefix is not None and len(scopes) <= _ACCOUNTS_ONE_BY_ONE:
            with_objects = set(filter(self._services.bucket.any_object, filter(accounts.is_scope, scopes)))
        return gone_accounts(self._services, self._catalogue, scopes, self._writer.state, with_objects)

    def _declared(self, row: _JournalledRow) -> Schema | None:
        target = row.table.database, folded(row.first.step.target)
        return next(
            (table for table in self._catalogue.schemas if (table.database, folded(table.name)) == target), None
        )

    def _name(self, row: _JournalledRow) -> str:
        return declared.name if (declared := self._declared(row)) else row.first.step.target

    def _leave(self, row: _JournalledRow, reason: str) -> None:
        """Nothing says which parts of an undeclared table's key are personal, so only its numbers are shown."""
        named, declared = dict(zip(map(folded, row.first.step.key), row.first.key, strict=True)), self._declared(row)
        if declared and set(map(folded, declared.key)) == named.keys():
            key = self._catalogue.mask_row_key(declared, tuple(named[folded(name)] for name in declared.key))
        else:
            key = [str(part) if isinstance(part, int) else "***" for part in row.first.key]
        self._results[self._name(row)].left.append({"row": ", ".join(key), "reason": reason})


def _is_open_delete(entry: JournalEntry) -> bool:
    return entry.action is Action.DELETE and not is_certain(entry)


def _schema(database: str, name: str, columns: tuple[str, ...], key: tuple[str, ...]) -> Schema:
    return Schema(name=name, database=database, columns=[Column(column) for column in columns], key=key)
