"""Write-back's middle part: from the rows that are ahead to their objects, a few hundred objects at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from assets.storage.actions.sync import SyncReport
from assets.storage.agreement import ABSENT, NO_AGREEMENT, Agreement, Mark, Place, filled_columns
from assets.storage.apply.objects import read_objects, write_objects
from assets.storage.apply.writer import Writer
from assets.storage.catalogue import Catalogue, Invalid, Inverse
from assets.storage.catalogue.schema import Key, Record
from assets.storage.changes import Action
from assets.storage.compare.drafts import Drafting, RowName
from assets.storage.findings import Finding
from assets.storage.progress import Ticker
from assets.storage.state.agreements import NOT_STORED, read_agreements
from assets.storage.state.object_journal import CarriedRow, ObjectChange, our_etags
from assets.storage.state.state import State, TableState
from resources.clock import SECOND
from resources.database.paging import in_pages
from resources.database.statements import ROWS_PER_STATEMENT, among
from resources.errors import ObjectRefusedError, ObjectTooLargeError, StoreError
from resources.services import Services
from resources.stores.base import MAX_OBJECT_BYTES, Fetched, Listed, ObjectWrite, changed_meanwhile, content_of

OBJECTS_PER_BATCH = 250  # After a kill in `switching`, each new one of these that is absent is a conflict.
_MAX_KEY_BYTES = 1024
_SHORTEST_LIFE = 70 * SECOND  # KV refuses a key that has less than a minute left.


@dataclass
class Written:
    """Rows."""

    written: int = 0
    deleted: int = 0


class _Edit(NamedTuple):
    known: TableState
    finding: Finding

    @property
    def name(self) -> RowName:
        return self.known, self.known.fit.identity(self.finding.key or ())


@dataclass
class Carrying:
    services: Services
    catalogue: Catalogue
    state: State
    tables: Sequence[TableState]  # With all that share their objects.
    writer: Writer | None  # None in a dry run.
    counts: dict[str, Written]  # By table.
    refused: dict[str, str] = field(default_factory=dict)  # These two by a finding's `ahead_id`, with the cause.
    to_try_again: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._drafting = Drafting(self.services, self.catalogue, self.state, self.tables)
        self._ticker = Ticker(self.services.progress, "Wrote back {:,} rows")

    def carry(
        self, ahead: Mapping[TableState, Sequence[Finding]], chosen: Collection[TableState], compared: SyncReport
    ) -> bool:
        """Only the objects in which a `chosen` table has a row to carry. Returns whether there were any."""
        self.refused.clear()
        self.to_try_again.clear()
        by_object: dict[str, dict[str, list[_Edit]]] = defaultdict(lambda: defaultdict(list))  # By store and key.
        for known, findings in ahead.items():
            for key, finding in self._located(known, findings):
                by_object[known.table.store][key].append(_Edit(known, finding))
        is_any = False
        for store, edits in by_object.items():
            keys = [key for key in sorted(edits) if any(edit.known in chosen for edit in edits[key])]
            listed = {each.key: each for each in compared.listing.objects_in(store) if each.key in edits}
            for batch in in_batches(keys, listed):
                is_any = True
                self._drafting.learn_from(store, partial(compared.listing.objects_in, store))
                self._carry_batch(store, {key: edits[key] for key in batch}, listed)
        return is_any

    def _located(self, known: TableState, findings: Sequence[Finding]) -> Iterator[tuple[str, Finding]]:
        yield from ((key, found) for found in findings if found.source for key in (found.source, *found.other_sources))
        for page in in_pages([found for found in findings if not found.source], ROWS_PER_STATEMENT):
            rows = read_rows(known, [found.key or () for found in page])
            for found in page:
                try:
                    if row := rows.get(known.fit.identity(found.key or ())):
                        yield locate(known, row), found
                except Invalid as problem:
                    self.refused[found.ahead_id] = str(problem)

    def _carry_batch(self, store: str, edits: Mapping[str, Sequence[_Edit]], listed: Mapping[str, Listed]) -> None:
        """The rows are read again, and before their objects, so that what is written is as fresh as can be."""
        rows: dict[RowName, Record] = {}
        earlier: dict[RowName, Agreement] = {}
        for known in self.tables:
            own = [edit for each in edits.values() for edit in each if edit.known is known]
            rows |= {(known, key): row for key, row in read_rows(known, [e.finding.key or () for e in own]).items()}
            places = {edit.name: _place(edit) for edit in own}
            stored = read_agreements(self.services.ops, known.id, list(places.values()))
            earlier |= {name: Agreement.decode(stored.get(at, NOT_STORED).agreed) for name, at in places.items()}
        objects = self._read(store, edits, listed)
        drafted = self._drafting.each(objects, lambda key: self._draft(key, objects[key], edits[key], rows, earlier))
        changes = [change for change in drafted.values() if change]
        failed = write_objects(self.writer, changes) if self.writer and changes else {}
        for change in changes:
            if error := failed.get(change):
                self._note(edits[change.write.key], error)
                continue
            for row in change.rows if change.write.before != change.write.after else ():
                written = self.counts.setdefault(row.table, Written())
                written.deleted += row.action is Action.DELETE
                written.written += row.action is not Action.DELETE
        self._ticker.show(sum(each.written + each.deleted for each in self.counts.values()))

    def _read(
        self, store: str, edits: Mapping[str, Sequence[_Edit]], listed: Mapping[str, Listed]
    ) -> dict[str, Fetched | None]:
        outcomes = read_objects(self.services.store(store), list(edits), listed)
        lag = self.services.store(store).traits.settling_ms
        ours = our_etags(self.services, list(edits), self.services.now() - lag) if lag else {}
        objects = {}
        for key, outcome in outcomes.items():
            if isinstance(outcome, StoreError):
                self._note(edits[key], outcome)
            elif key in ours and ours[key][-1] != (outcome.etag if outcome else ""):
                self._note(edits[key], StoreError("the store does not show the last write-back yet"))
            else:
                objects[key] = outcome
        return objects

    def _draft(
        self,
        key: str,
        fetched: Fetched | None,
        edits: Sequence[_Edit],
        rows: Mapping[RowName, Record],
        earlier: Mapping[RowName, Agreement],
    ) -> ObjectChange | None:
        content = content_of(fetched)
        try:
            old = self._drafting.rows(key, content)
        except Invalid as problem:
            self.refused |= {edit.finding.ahead_id: f"its object is invalid: {problem}" for edit in edits}
            return None
        # An object that no longer calls for what was compared holds a change of its own.
        stale = [edit for edit in edits if _digest(edit.known, old.get(edit.name)) != edit.finding.source_digest]
        self._note(stale, changed_meanwhile())
        edits = [edit for edit in edits if edit not in stale and (edit.name in rows or edit.name in old)]
        rewritten = self._drafting.rewrite(key, content, old, {edit.name: rows.get(edit.name) for edit in edits})
        self.refused |= {e.finding.ahead_id: cause for e in edits if (cause := rewritten.refused.get(e.name))}
        carried = [
            _carried(edit, rows.get(edit.name), rewritten.sources[edit.name], earlier[edit.name])
            for edit in edits
            if edit.name in rewritten.sources
        ]
        after = rewritten.content
        if after and (expiry := after.metadata.expiration) and expiry * SECOND < self.services.now() + _SHORTEST_LIFE:
            after = None
        write = ObjectWrite(key, content, after, fetched.etag if fetched else "")
        return ObjectChange(edits[0].known.table, write, carried) if carried else None

    def _note(self, edits: Iterable[_Edit], error: Exception) -> None:
        causes = self.refused if isinstance(error, ObjectRefusedError | ObjectTooLargeError) else self.to_try_again
        causes |= {edit.finding.ahead_id: str(error).rstrip(".") for edit in edits}


def locate(known: TableState, row: Record) -> str:
    """The key of a row's object. Raises `Invalid`."""
    table = known.table
    assert isinstance(table.inverse, Inverse)
    if None in table.key_of(row):
        raise Invalid("the row's key is NULL")
    if dangling := [at for at, lookup in table.lookups.items() if lookup.id_without_row(row[at]) is not None]:
        raise Invalid(f"its {table.names[dangling[0]]} names no row of {table.lookups[dangling[0]].table}")
    try:
        key = table.inverse.locate(table.named(row))
    except Invalid:
        raise
    except Exception as error:  # Its text could hold the row's values.
        raise Invalid(f"the inverse of {table.name} raised {type(error).__name__}") from None
    if not any(source.pattern.fullmatch(key) for source in table.sources) or len(key.encode()) > _MAX_KEY_BYTES:
        raise Invalid("its values make no key that the table's source matches")
    return key


def read_rows(known: TableState, keys: Sequence[Key]) -> dict[Key, Record]:
    """By their keys' identities."""
    table, database = known.table, known.services.database(known.table.database)
    pages = (sa.select(table.sql).where(among(table.key_columns, page)) for page in in_pages(keys, ROWS_PER_STATEMENT))
    return {known.fit.identity(table.key_of(row)): row for query in pages for row in database.execute(query).rows}


def in_batches(keys: Sequence[str], listed: Mapping[str, Listed]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for key in keys:
        batch.append(key)
        size += listed[key].size if key in listed else 0
        if len(batch) == OBJECTS_PER_BATCH or size > MAX_OBJECT_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _place(edit: _Edit) -> Place:
    return edit.finding.shard, edit.known.fit.key_digest(edit.finding.key or ())


def _digest(known: TableState, source: Record | None) -> str:
    return known.digests.source(source) if source else ABSENT


def _carried(edit: _Edit, row: Record | None, source: Record | None, earlier: Agreement) -> CarriedRow:
    known, owner = edit.known, row and edit.known.table.owner_of(row)
    if row:
        agreement = Agreement(
            _digest(known, source), known.digests.row(row), Mark.WRITTEN_BACK, "", filled_columns(row)
        )
    elif edit.finding.other_sources or known.traits.settling_ms:  # A source may still be seen, and must not revive it.
        agreement = Agreement(edit.finding.source_digest, ABSENT)
    else:
        agreement = NO_AGREEMENT
    action = Action.DELETE if not row else Action.UPDATE if edit.finding.source else Action.INSERT
    return CarriedRow(known.table.name, action, _place(edit), agreement, earlier, owner if type(owner) is str else None)
