"""One request's writes to one table: journal them, send them, find out what came of them, and record that."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import Protocol

import sqlalchemy as sa

from assets.storage.agreement import ABSENT, UNKNOWN, Agreement, Place
from assets.storage.apply import records, statements
from assets.storage.apply.batches import Group, Write, changed_columns
from assets.storage.apply.foreign_keys import Dependents
from assets.storage.apply.lease import Lease
from assets.storage.catalogue import Catalogue, Kind, Phase, Schema
from assets.storage.catalogue.schema import Key, Record, row_digest
from assets.storage.changes import Action, Change
from assets.storage.images import decode_key, read_images_by_key
from assets.storage.introspection import TableInfo, folded
from assets.storage.state import agreements, journal, ownership
from assets.storage.state.brake_counts import record_count
from assets.storage.state.clean_days import record_repair
from assets.storage.state.journal import JournalEntry, Step, WriteStatus
from assets.storage.state.state import TableState
from resources.database.base import Database, Result, TooMuchWorkError
from resources.database.statements import Statement, among
from resources.errors import EdgekeeperError, RowRefusedError


class WritingRun(Protocol):
    """What a request needs of its `Writer`."""

    lease: Lease
    catalogue: Catalogue
    run_id: str
    is_journalled: bool
    is_repair: bool

    def next_step(self) -> int: ...

    def bookmark(self, database: Database) -> Iterator[Statement]: ...


class _MayBeAppliedError(Exception):
    pass


@dataclass
class Sent:
    done: list[Change]
    error: RowRefusedError | TooMuchWorkError | None = None  # Fewer rows at a time may get past it.
    cascaded: Counter[str] = field(default_factory=Counter)
    is_owned: bool = True


@dataclass
class WriteRequest:
    run: WritingRun
    database: Database
    tables: dict[str, TableInfo]
    target: Schema
    known: TableState | None  # The filled table in whose name it writes.
    groups: Sequence[Group]
    dependents: Dependents | None
    is_strict: bool
    _serial: int = 0

    def send(self) -> Sent:
        return send_together([self])[0]

    def _begin(self) -> list[Statement]:
        """Records the intent, and returns what is to be sent."""
        self._serial = serial = self._record_intent()
        advance = [ownership.advance_record(records.is_owned(self.known, serial), serial)] if self.known else []
        guard = sa.exists().where(records.is_owned(self.known, serial)) if self.known else sa.true()
        return [*advance, *(self._statement(group, guard) for group in self.groups), *self._read_back()]

    def _end(self, results: Sequence[Result]) -> Sent:
        first = int(bool(self.known))  # The first of the writes, after the record's.
        is_owned, is_certain = not first or bool(results[0].rows), not (results[0].repeated or self._info.is_virtual)
        returned = [key for result in results[first:][: len(self.groups)] for (key,) in result.rows]
        if len(returned) == len(self._changes) or (returned and self.dependents):
            applied = set(self._changes)
        else:
            applied = set(map(decode_key, returned)) & self._changes.keys() if is_certain else self._found_applied()
        rows = [row for result in results[first + len(self.groups) :] for row in result.rows]
        sent = self._record_result(self._serial if is_owned else None, applied, is_certain=is_certain, rows=rows)
        return replace(sent, is_owned=is_owned)

    def _stop_if_begun(self) -> None:
        """The request's first statement gives the table's record this number, which shows whether it was begun."""
        record = ownership.RECORDS.c
        begun = sa.select(record.serial).where(record.table_name == self.target.name, record.serial >= self._serial)
        if self.database.execute(begun).rows:
            raise _MayBeAppliedError

    @cached_property
    def _changes(self) -> dict[Key, Change]:
        return {write.change.key: write.change for group in self.groups for write in group}

    @cached_property
    def _action(self) -> Action:
        return self.groups[0][0].change.action

    @cached_property
    def _must_not_repeat(self) -> bool:
        """After a lost reply the app may have deleted the new row, and in `switching` nothing else would say so."""
        return bool(self.known and self.known.phase is Phase.SWITCHING and self._action is Action.INSERT)

    @cached_property
    def _info(self) -> TableInfo:
        return self.tables[folded(self.target.name)]

    @cached_property
    def _step(self) -> Step:
        """Defaults and triggers make a row other than it was written, so such a row is read back."""
        info, names = self._info, self.target.names
        unknown = statements.columns_left_to_default(change.after or () for change in self._changes.values())
        written = [name for at, name in enumerate(names) if folded(name) not in info.stamped and at not in unknown]
        undeclared = [name for name in info.whole.names if name not in map(folded, names)]
        read_back = [*names, *undeclared] if self._action is Action.INSERT else list(names)
        is_altered = self._action is not Action.DELETE and (info.triggers or len(read_back) > len(written))
        return Step(self.run.next_step(), info.name, self.target.key, written, read_back if is_altered else [])

    def _statement(self, group: Group, guard: sa.ColumnElement[bool]) -> Statement:
        target, info, strict = self.target, self._info, self.is_strict
        imaged = [(write.change, write.image) for write in group if write.image]
        if self._action is Action.INSERT:
            return statements.insert_absent(target, info, [write.change for write in group], guard, is_strict=strict)
        if self._action is Action.UPDATE:
            columns = changed_columns(target, group[0].change)
            return statements.update_unchanged(target, info, columns, imaged, guard, is_strict=strict)
        guard = guard & self.dependents.are_unchanged(self.tables) if self.dependents else guard
        images = [image for _, image in imaged]
        return statements.delete_unchanged(target, info, images, guard, all_or_none=bool(self.dependents))

    def _read_back(self) -> Iterator[Statement]:
        row = sa.table(self.target.name, *map(sa.column, self._step.read_back))
        for group in self.groups if self._step.read_back else ():
            yield sa.select(row).where(among(row.c[*self.target.key].values(), [write.change.key for write in group]))

    def _found_applied(self) -> set[Key]:
        """When the database has not said, the rows do."""
        images = read_images_by_key(self.database, self._info.whole, self.target.key, list(self._changes))
        present = {image.key: row_digest(image.record(self._step.written)) for image in images}
        return {key for key, change in self._changes.items() if present.get(key) == self._after_digest(change)}

    def _after_digest(self, change: Change) -> str | None:
        if change.after is None or len(self._step.written) == len(change.after):
            return row_digest(change.after) if change.after else None
        return row_digest(tuple(map(self.target.named(change.after).get, self._step.written)))

    def _record_intent(self) -> int:
        """All that must be on record even if the run is killed right after its write. Returns the serial number."""
        run, known, services = self.run, self.known, self.run.lease.services
        intent = list(run.bookmark(self.database))
        if known and run.is_journalled:
            for entries in self._journal:
                intent += journal.record_step(known, run.run_id, entries)
        if known and known.table.kind is Kind.MOVED and self._places:
            intents = {place: self._changes[key].agreement for key, place in self._places.items()}
            intent.append(agreements.record_intents(known.id, intents))
        repair = next((change.origin or change for change in self._changes.values() if not change.is_expiry), None)
        if known and repair and run.is_repair and known.phase in (Phase.DUAL_WRITE, Phase.SWITCHING):
            row = ", ".join(run.catalogue.mask_row_key(known.table, repair.key))
            intent.append(record_repair(known.table, known.recorded, services.now(), row))
        intent += self._count(set(self._changes))
        results = run.lease.write([*intent, *([ownership.next_serial(known.id)] if known else [])])
        return int(results[-1].scalar()) if known else 0

    def _record_result(
        self, serial: int | None, applied: set[Key], *, is_certain: bool, rows: Sequence[Record] = ()
    ) -> Sent:
        known, step = self.known, self._step
        is_all = len(applied) == len(self._changes)
        result = self._statuses(applied, WriteStatus.SKIPPED if is_certain or is_all else WriteStatus.UNKNOWN)
        read_back = {key: row for row in rows if (key := self.target.key_of(row)) in applied} if is_certain else {}
        if known and self.run.is_journalled and read_back:
            digests = {key: row_digest(row) for key, row in read_back.items()}
            result.append(journal.record_read_back(self.run.run_id, step.number, digests))
        if known and self._places:
            agreed = {
                place: (
                    self._agreed(key, read_back[key]) if key in read_back else self._changes[key].agreement
                ).encode()
                for key, place in self._places.items()
                if is_all or key in applied
            }
            result += agreements.store_agreements(known.id, agreed)
            if (
                is_certain
                and not is_all
                and (skipped := [place for key, place in self._places.items() if key not in applied])
            ):
                result += agreements.drop_intents(known.id, skipped)
        result += [] if is_all else self._count(applied)
        result += [records.confirm_serial(known, serial)] if known and serial else []
        self.run.lease.write(result)
        cascaded = Counter(table for table, _ in self.dependents.rows()) if self.dependents and applied else Counter()
        return Sent([change for key, change in self._changes.items() if key in applied], cascaded=cascaded)

    @cached_property
    def _places(self) -> dict[Key, Place]:
        return {key: change.place for key, change in self._changes.items() if change.place}

    def _agreed(self, key: Key, read_back: Record) -> Agreement:
        change, known = self._changes[key], self.known
        if not (known and self.target is known.table) or change.agreement.row in (ABSENT, UNKNOWN):
            return change.agreement
        if change.origin and (planned := change.origin.after):
            read_back = tuple(planned[at] if at in self.target.lookups else v for at, v in enumerate(read_back))
        return change.agreement.replace(row=known.digests.row(read_back))

    def _count(self, keys: set[Key]) -> list[Statement]:
        if not (self.known and any(change.counted for change in self._changes.values())):
            return []
        counted = sum(self._changes[key].counted for key in keys)
        counted += len(self.dependents.rows()) if self.dependents and keys else 0
        return [record_count(self.known, self.run.run_id, self._step.number, self._started_at, counted)]

    @cached_property
    def _started_at(self) -> int:
        return self.run.lease.services.now()

    def _statuses(self, applied: set[Key], otherwise: WriteStatus) -> list[Statement]:
        if not (self.known and self.run.is_journalled):
            return []
        run_id, rest = self.run.run_id, self._changes.keys() - applied
        statuses = [journal.set_status(run_id, self._step.number, otherwise, rest)] if rest and applied else []
        status = WriteStatus.APPLIED if applied else otherwise
        return statuses + [journal.set_status(run_id, entries[0].step.number, status) for entries in self._journal]

    @cached_property
    def _journal(self) -> list[list[JournalEntry]]:
        """By step. The rows that a delete takes along come first, so that it is never on record without them."""
        own, owner = [self._entry(write) for group in self.groups for write in group], self.groups[0][0].change.owner
        taken_along = []
        for table, images in self.dependents.deleted.items() if self.dependents else ():
            step = Step(self.run.next_step(), table, self.tables[table].whole.key, caused_by=self._step.number)
            taken_along.append([JournalEntry(step, k, Action.DELETE, i.values, owner=owner) for k, i in images.items()])
        for link, images in self.dependents.unlinked.items() if self.dependents else ():
            key, gone = self.tables[link.child].whole.key, self.dependents and self.dependents.deleted.get(link.child)
            step = Step(self.run.next_step(), link.child, key, link.columns, caused_by=self._step.number)
            after = row_digest((None,) * len(link.columns)) if link.on_delete == "SET NULL" else None
            taken_along.append(
                [
                    JournalEntry(step, key, Action.UPDATE, {c: image.values[c] for c in link.columns}, after, owner)
                    for key, image in images.items()
                    if key not in (gone or ())
                ]
            )
        return [*filter(None, taken_along), own]

    def _entry(self, write: Write) -> JournalEntry:
        change, before = write.change, write.image and write.image.values
        if before and self._action is Action.UPDATE:
            before = {folded(name): before[folded(name)] for name in changed_columns(self.target, change)}
        after, earlier = self._after_digest(change), change.earlier.encode()
        return JournalEntry(self._step, change.key, self._action, before, after, change.owner, change.place, earlier)


def send_together(requests: Sequence[WriteRequest]) -> list[Sent]:
    """As one request to their database."""
    parts, first = [request._begin() for request in requests], requests[0]
    is_once = any(request._must_not_repeat for request in requests)
    can_shrink, on_retry = (
        len(requests) > 1 or len(first._changes) > 1,
        first._stop_if_begun if is_once else lambda: None,
    )
    try:
        results = iter(first.database.batch(chain(*parts), can_shrink=can_shrink, on_retry=on_retry))
    except _MayBeAppliedError:
        return [request._record_result(None, request._found_applied(), is_certain=False) for request in requests]
    except (RowRefusedError, TooMuchWorkError) as error:
        # The statements before the one that failed may have been applied.
        is_certain = isinstance(error, RowRefusedError) and is_once
        return [
            replace(r._record_result(None, r._found_applied(), is_certain=is_certain), error=error) for r in requests
        ]
    except EdgekeeperError:
        with suppress(EdgekeeperError):
            first.run.lease.write(chain(*(request._statuses(set(), WriteStatus.UNKNOWN) for request in requests)))
        raise
    sent = [request._end(list(islice(results, len(part)))) for request, part in zip(requests, parts, strict=True)]
    for request, outcome in zip(requests, sent, strict=True):
        if request.known and not outcome.is_owned:
            raise records.lost_ownership(request.known)
    return sent
