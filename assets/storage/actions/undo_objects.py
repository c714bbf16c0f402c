"""Putting back the objects that a run replaced, each only if it is still as the run left it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from assets.storage.apply.objects import read_objects, write_objects
from assets.storage.apply.writer import Writer
from assets.storage.catalogue import Phase, Table
from assets.storage.state.journal import UNDO_MS
from assets.storage.state.object_journal import (
    CarriedRow,
    ObjectChange,
    ObjectEntry,
    mark_undone,
    read_replaced,
)
from resources.database.paging import in_pages
from resources.errors import StoreError
from resources.stores.base import Content, Listed, ObjectWrite, content_digest, content_of

_OBJECTS_AT_ONCE = 50  # Their sizes are not known beforehand.
_LISTED_ONE_BY_ONE = 3
_CHANGED = "the object has changed since"

Outcome = tuple[Table, str, str | None]
"""A table, an object's key, and why it was left, or None if it is back."""


def undo_objects(writer: Writer, undone_run: str, entries: Sequence[ObjectEntry]) -> Iterator[Outcome]:
    tables = {name: writer.state.tables[name].table for name in {entry.table_name for entry in entries}}
    histories: dict[str, dict[str, list[ObjectEntry]]] = defaultdict(lambda: defaultdict(list))  # By store and key.
    for entry in entries:
        histories[tables[entry.table_name].store][entry.key].append(entry)
    for store, by_key in histories.items():
        starts = {source.start for table in tables.values() if table.store == store for source in table.sources}
        starts = set(by_key) if len(by_key) <= _LISTED_ONE_BY_ONE else starts
        opened = writer.lease.services.store(store)
        listed = {each.key: each for each in opened.listing(*starts)} if opened.traits.has_expiry else {}
        for page in in_pages(list(by_key.values()), _OBJECTS_AT_ONCE):
            yield from _undo_some(writer, undone_run, store, page, listed)


def _undo_some(
    writer: Writer, run: str, store: str, histories: Sequence[list[ObjectEntry]], listed: Mapping[str, Listed]
) -> Iterator[Outcome]:
    services = writer.lease.services
    current = read_objects(services.store(store), [history[0].key for history in histories], listed)
    applied: dict[str, list[ObjectEntry]] = {}
    for history in histories:
        key, known, found = history[0].key, writer.state.tables[history[0].table_name], current[history[0].key]
        if isinstance(found, StoreError):
            yield known.table, key, str(found)
        elif history[0].written_at < services.now() - UNDO_MS:
            yield known.table, key, "the change is more than seven days old"
        elif not known.traits.takes_conditions and known.phase is not Phase.CUT_OVER:
            yield known.table, key, "KV takes no conditions, and the app may be writing it"
        elif (entries := _applied(history, content_of(found))) is None:
            yield known.table, key, _CHANGED
        elif entries:
            applied[key] = entries
    replaced = read_replaced(services, run, [entry for entries in applied.values() for entry in entries])
    changes = []
    for key, entries in applied.items():
        found, rows = current[key], dict[object, CarriedRow]()
        assert not isinstance(found, StoreError)
        for row in (row for entry in entries for row in replaced[entry.step, key][1]):
            first = rows.get((row.table, row.place))
            earlier = first.agreement if first else row.earlier
            rows[row.table, row.place] = row._replace(agreement=earlier, earlier=row.agreement)
        before, etag = content_of(found), found.etag if found else ""
        write = ObjectWrite(key, before, replaced[entries[0].step, key][0], etag)
        changes.append(ObjectChange(writer.state.tables[entries[0].table_name].table, write, list(rows.values())))
    failed = write_objects(writer, changes, counts=False) if changes else {}
    if done := [entry for change in changes if change not in failed for entry in applied[change.write.key]]:
        writer.lease.write([mark_undone(run, done)])
    yield from ((change.table, change.write.key, str(failed.get(change, "")) or None) for change in changes)


def _applied(history: Sequence[ObjectEntry], content: Content | None) -> list[ObjectEntry] | None:
    """The writes that led to this content, in order. None if somebody else has written in between or since."""
    digest, applied = content_digest(content), list[ObjectEntry]()
    for entry in reversed(history):
        if digest == entry.after_digest:
            digest = entry.before_digest
            applied.insert(0, entry)
        elif digest != entry.before_digest:
            return [] if content_digest(content) == history[0].before_digest else None
    return applied
