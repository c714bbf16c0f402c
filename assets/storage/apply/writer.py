"""Applies sets of changes in an order that the database accepts. One row that it refuses stops no other."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby

from msgspec import structs

from assets.storage.apply import constraints, foreign_keys, records, rings
from assets.storage.apply.batches import Group, Write, changed_columns, requests, sized, statement_groups
from assets.storage.apply.foreign_keys import UnjournalledCascadeError, find_dependents, has_dependents
from assets.storage.apply.lease import Lease, writer_lease
from assets.storage.apply.lookups import with_ids
from assets.storage.apply.request import WriteRequest, send_together
from assets.storage.catalogue import SHARDS, Catalogue, Phase, Table
from assets.storage.catalogue.schema import Key, as_read
from assets.storage.changes import OR_ANOTHER_ROW, Action, Applied, Change, ChangeSet
from assets.storage.fit import TableFit
from assets.storage.images import RowImage, image_of, read_images_by_key
from assets.storage.introspection import Introspection, TableInfo, folded
from assets.storage.progress import Ticker
from assets.storage.state.journal import BOOKMARKS
from assets.storage.state.state import State, read_state
from resources.database.base import Database, TooMuchWorkError
from resources.database.paging import in_pages
from resources.database.statements import ROWS_PER_STATEMENT, Statement, insert_rows
from resources.services import Services

_REFUSED_REQUESTS = 100  # For each table. Each halves its rows to find the bad ones, and D1's requests are limited.


@contextmanager
def open_writer(
    services: Services,
    catalogue: Catalogue,
    tables: Sequence[Table],
    run_id: str,
    purpose: str,
    shards: Collection[str] = SHARDS,
    introspection: Introspection | None = None,
    *,
    gives_way: bool = False,
) -> Iterator["Writer"]:
    """Holds the tables' lease. Raises unless this `ops` is the one that may write them."""
    with writer_lease(services, tables, f"{purpose} run {run_id}", shards, gives_way=gives_way) as lease:
        state = read_state(services, catalogue, tables, introspection)
        records.require_ownership(state[table] for table in tables)
        records.claim(lease, [state[table] for table in tables if state[table].phase is not Phase.NONE])
        yield Writer(lease, catalogue, state, run_id)


@dataclass
class Writer:
    lease: Lease
    catalogue: Catalogue
    state: State
    run_id: str
    is_repair: bool = False  # Whether a write in dual-write shows that the app's own write failed.
    is_journalled: bool = True  # An erasure keeps no copy.
    cascades: bool = True  # Otherwise a row on which others depend is not deleted.
    bookmarks: dict[str, str | None] = field(default_factory=dict)  # By database.
    missed: set[tuple[str, Key]] = field(default_factory=set)  # Rows whose write has once not applied.
    refused_requests: Counter[str] = field(default_factory=Counter)
    # By table and key: rows as a comparison has just read them. Each saves one write from reading its row again.
    fingerprints: dict[tuple[str, Key], str] = field(default_factory=dict)
    _step: int = 0
    _written: int = 0

    def __post_init__(self) -> None:
        self._ticker = Ticker(self.lease.services.progress, "Wrote {:,} rows")

    def apply(self, sets: Sequence[ChangeSet]) -> dict[ChangeSet, Applied]:
        """Deletes go first, since one may free a unique value. Parents are deleted last, and written first."""
        targets = self.state.introspection.parents_first(list(dict.fromkeys(each.target for each in sets)))
        ordered = sorted(sets, key=lambda each: targets.index(each.target))
        results = {each: Applied() for each in sets}
        deletes = {each: self._unlinked(each, ordered[at + 1 :]) for at, each in enumerate(ordered)}
        for each in reversed(ordered):
            self._write(each, deletes[each], results[each])
        for at, each in enumerate(ordered):
            self._write(each, {change: change for change in each.having(Action.UPDATE)}, results[each])
            inserts = rings.without_references(self.state, each, ordered[at + 1 :], Action.INSERT)
            self._write(each, {inserts.get(c, c): c for c in each.having(Action.INSERT)}, results[each])
            results[each].incomplete += [change for change in results[each].done if change in inserts]
        return results

    def apply_few(self, sets: Sequence[ChangeSet]) -> dict[ChangeSet, Applied]:
        """`apply`, with one request for each database for all the tables that no foreign key or lookup ties."""
        done: set[Change] = set()
        for database in dict.fromkeys(each.target.database for each in sets):
            plain = [_TableWriter(self, each) for each in sets if each.target.database == database]
            joint = [request for writer in plain for request in writer.plain_requests()]
            if len(list(requests(group for request in joint for group in request.groups))) == 1:
                done.update(change for sent in send_together(joint) for change in sent.done)
        rest = {each: replace(each, changes=[c for c in each.changes if c not in done]) for each in sets}
        results = self.apply(list(rest.values()))
        for each in sets:
            results[rest[each]].done += [change for change in each.changes if change in done]
        return {each: results[rest[each]] for each in sets}

    def _unlinked(self, changes: ChangeSet, later: Sequence[ChangeSet]) -> dict[Change, Change]:
        """The deletes as they are to be sent, each with the one that it stands for."""
        updates, unlinked = rings.without_references(self.state, changes, later, Action.DELETE), Applied()
        self._write(changes, {update: delete for delete, update in updates.items()}, unlinked)
        sent = {delete: structs.replace(delete, before=updates[delete].after) for delete in unlinked.done}
        return {sent.get(delete, delete): delete for delete in changes.having(Action.DELETE)}

    def _write(self, changes: ChangeSet, planned: Mapping[Change, Change], result: Applied) -> None:
        """`planned` has changes of one kind as they are to be sent, each with the one that it stands for."""
        if planned:
            applied = _TableWriter(self, changes).write(list(planned))
            result.done += [planned[change.origin or change] for change in applied.done]
            result.refused |= {planned[change.origin or change]: cause for change, cause in applied.refused.items()}
            result.cascaded += applied.cascaded

    def apply_all(self, sets: Sequence[ChangeSet]) -> dict[ChangeSet, Applied]:
        """Tries again for as long as that helps, since one row can be in another's way."""
        results, left = {each: Applied() for each in sets}, {each: each for each in sets}
        for attempt in range(len(sets) + 3):
            applied = self.apply(list(left.values()))
            for each, tried in list(left.items()):
                results[each].done += applied[tried].done
                results[each].incomplete += applied[tried].incomplete
                results[each].cascaded += applied[tried].cascaded
                results[each].refused = applied[tried].refused
                done = set(applied[tried].done)
                left[each] = ChangeSet(each.target, [c for c in tried.changes if c not in done], each.table)
            if attempt and not any(result.done for result in applied.values()):
                break
        return results

    def next_step(self) -> int:
        """Ordered within a run, and apart from the steps of an earlier try under the same run id."""
        self._step = max(self._step + 1, self.lease.services.now() * 1000)
        return self._step

    def bookmark(self, database: Database) -> Iterator[Statement]:
        """Before the run's first write to a database."""
        if database.name not in self.bookmarks:
            self.bookmarks[database.name] = bookmark = database.bookmark()
            if bookmark:
                taken = {"database_id": database.identity, "bookmark": bookmark, "taken_at": self.lease.services.now()}
                yield insert_rows(BOOKMARKS, [{"run_id": self.run_id, **taken}]).on_conflict_do_nothing()

    def count_written(self, rows: int) -> None:
        self._written += rows
        self._ticker.show(self._written)


class _TableWriter:
    """Writes changes of one kind to one table."""

    def __init__(self, writer: Writer, changes: ChangeSet) -> None:
        self._writer, self._target, self._result = writer, changes.target, Applied()
        self._known = writer.state[changes.table] if changes.table else None
        self._database = writer.lease.services.database(changes.target.database)
        self._tables = writer.state.introspection.tables(changes.target.database)
        self._info: TableInfo = self._tables[folded(changes.target.name)]
        self._changes, self._rows_per_request = changes, math.inf

    def plain_requests(self) -> Iterator[WriteRequest]:
        """One for each kind of change, or none if the table's writes need more care."""
        info, target = self._info, self._target
        looked_up = {
            folded(lookup.table) for table in self._writer.catalogue.tables for lookup in table.lookups.values()
        }
        if info.parents or info.children or target.lookups or info.name in looked_up or self._writer.missed:
            return
        for action in Action:
            changes = [change for change in self._changes.having(action) if not change.refusal]
            if changes and (groups := list(self._groups(self._ordered(changes), has_cascade=False))):
                yield WriteRequest(
                    self._writer,
                    self._database,
                    self._tables,
                    target,
                    self._known,
                    groups,
                    None,
                    self._is_always_strict,
                )

    @property
    def _is_always_strict(self) -> bool:
        """Only a strict statement says why it refuses a row, and only it leaves a trigger's statements as they are."""
        return bool(self._info.triggers) or not self._info.is_unique(self._target.key)

    def write(self, changes: list[Change]) -> Applied:
        if not self._target.lookups:
            self._write(changes)
            return self._result
        fit = TableFit(self._target, self._writer.state.introspection)
        is_own_parent = any(folded(lookup.table) == self._info.name for lookup in self._target.lookups.values())
        while True:  # A reply can look up the id of its comment only once that is written.
            resolved, done = with_ids(self._database, self._tables, self._target, fit, changes), len(self._result.done)
            if resolved.changes:
                self._write(resolved.changes)
            if not (is_own_parent and (changes := list(resolved.unresolved)) and len(self._result.done) > done):
                self._result.refused |= resolved.unresolved
                return self._result

    def _write(self, changes: list[Change]) -> None:
        self._result.refused |= dict(foreign_keys.obstacles(self._database, self._tables, self._target, changes))
        changes = [change for change in changes if change not in self._result.refused]
        missed, always = self._writer.missed, self._is_always_strict
        turns: dict[tuple[bool, bool], list[Change]] = defaultdict(list)
        for change in changes:
            is_strict = always or bool(missed and (self._info.name, change.key) in missed)
            # Rows known to be refused go last, or each run would spend its requests on the same ones.
            turns[is_strict, bool(change.refusal)].append(change)
        for (is_strict, _), chosen in sorted(turns.items()):
            self._send_all(self._ordered(chosen), is_strict)

    def _ordered(self, changes: list[Change]) -> list[Change]:
        if changes[0].action is Action.UPDATE:
            return sorted(changes, key=lambda change: changed_columns(self._target, change))
        by_owner = sorted(changes, key=lambda change: change.owner or "")
        ordered = foreign_keys.parents_first(self._database, self._info, self._target, by_owner)
        return ordered[::-1] if changes[0].action is Action.DELETE else ordered

    def _send_all(self, changes: Sequence[Change], is_strict: bool) -> None:
        action = changes[0].action
        has_cascade = action is Action.DELETE and self._writer.is_journalled and has_dependents(self._info)
        groups = self._groups(changes, has_cascade=has_cascade)
        for request in ([group] for group in groups) if has_cascade else requests(groups):
            self._send(request, is_strict, has_cascade)

    def _groups(self, changes: Sequence[Change], *, has_cascade: bool) -> Iterator[Group]:
        if changes[0].action is Action.INSERT:
            return statement_groups(map(sized, changes))
        alike = groupby(self._writes(changes), lambda write: changed_columns(self._target, write.change))
        return (group for _, writes in alike for group in statement_groups(writes, by_owner=has_cascade))

    def _images(self, keys: Collection[Key]) -> Iterator[RowImage]:
        whole, unread = self._info.whole, []
        for key in keys:
            text = self._writer.fingerprints.pop((self._target.name, key), None)
            if image := text and image_of(whole, key, text):
                yield image
            else:
                unread.append(key)
        yield from read_images_by_key(self._database, whole, self._target.key, unread)

    def _writes(self, changes: Sequence[Change]) -> Iterator[Write]:
        """Without the changes whose rows are no longer as they were read."""
        for page in in_pages(changes, ROWS_PER_STATEMENT - 1):
            by_key, small = {change.key: change for change in page}, {}
            for image in self._images(by_key):
                change = by_key.get(image.key)
                if not change or not _is_same(change.before or (), image.record(self._target.names)):
                    continue
                if self._writer.is_journalled and (flaw := image.flaw):
                    self._result.refused[change] = f"it {flaw}"
                elif image.pieces:  # Not held back, so that few are in memory at once.
                    yield sized(change, image)
                else:
                    small[change] = image
            yield from (sized(change, small[change]) for change in page if change in small)

    def _send(self, groups: list[Group], is_strict: bool, has_cascade: bool) -> None:
        writer, writes = self._writer, [write for group in groups for write in group]
        changes, dependents = [write.change for write in writes], None
        if len(changes) > self._rows_per_request:
            return self._send_halves(changes, is_strict)
        if has_cascade:
            try:
                dependents = find_dependents(
                    self._database, self._tables, self._info, [w.image for w in writes if w.image]
                )
            except UnjournalledCascadeError as error:
                return self._narrow_down(changes, str(error), is_strict)
            if not writer.cascades and (rows := dependents.rows()):
                return self._narrow_down(
                    changes, f"rows of {min(table for table, _ in rows)} refer to it (FOREIGN KEY)", is_strict
                )
        sent = WriteRequest(
            writer, self._database, self._tables, self._target, self._known, groups, dependents, is_strict
        ).send()
        self._result.done += sent.done
        self._result.cascaded += sent.cascaded
        writer.count_written(len(sent.done))
        done = set(sent.done) if len(sent.done) < len(changes) else None
        rest = [change for change in changes if change not in done] if done is not None else []
        if rest and isinstance(sent.error, TooMuchWorkError):
            if len(changes) == 1:
                raise sent.error
            self._rows_per_request = len(changes) // 2
            self._send_halves(rest, is_strict)
        elif rest and sent.error:
            self._find_refused([w for w in writes if w.change not in (done or ())], sent.error, is_strict)
        elif len(rest) > 1 and dependents:  # One changed row has held back all.
            self._send_halves(rest, is_strict)
        else:
            writer.missed.update((self._info.name, change.key) for change in rest)

    def _find_refused(self, writes: Sequence[Write], error: Exception, is_strict: bool) -> None:
        cause, changes = getattr(error, "cause", ""), [write.change for write in writes]
        broken = constraints.breaking(self._database, self._info, self._target, writes, cause) if writes[1:] else []
        if not broken:
            return self._narrow_down(changes, f"the database refuses it: {cause}", is_strict)
        self._result.refused |= dict.fromkeys(broken, f"the database refuses it: {cause}")
        if rest := [change for change in changes if change not in self._result.refused]:
            self._send_all(rest, is_strict)

    def _narrow_down(self, changes: list[Change], cause: str, is_strict: bool) -> None:
        """One of the changes, at least, cannot be made."""
        refused = self._writer.refused_requests
        refused[self._info.name] += 1
        if len(changes) == 1:
            self._result.refused[changes[0]] = cause
        elif refused[self._info.name] > _REFUSED_REQUESTS + 2 * len(self._result.done) // 100:
            self._result.refused |= {change: change.refusal or cause + OR_ANOTHER_ROW for change in changes}
        else:
            self._send_halves(changes, is_strict)

    def _send_halves(self, changes: list[Change], is_strict: bool) -> None:
        for half in in_pages(changes, (len(changes) + 1) // 2):
            self._send_all(half, is_strict)


def _is_same(read: Iterable[object], exact: Iterable[object]) -> bool:
    return all(one == other or as_read(one) == as_read(other) for one, other in zip(read, exact, strict=True))
