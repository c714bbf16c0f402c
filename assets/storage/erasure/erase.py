"""The steps of an erasure. Each run searches afresh for what is left, so one that was killed is simply run again."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from assets.storage.apply.lease import Lease
from assets.storage.apply.writer import Writer
from assets.storage.catalogue import Catalogue, account_digest
from assets.storage.catalogue.account_data import RowValues
from assets.storage.catalogue.source import MASK
from assets.storage.erasure.purge import purge_records
from assets.storage.erasure.scope import accounts_of, one_scope
from assets.storage.erasure.search import AccountSearch, Found
from assets.storage.erasure.tombstone import Tombstone
from assets.storage.erasure.writes import change_rows, erasing_writer
from resources.database.address import OPS
from resources.database.paging import in_pages
from resources.database.sqlite import SqliteDatabase
from resources.services import Services
from resources.settings import BUCKET
from resources.stores.metadata import NO_METADATA

OBJECTS_PER_DELETE = 1000
MAX_PASSES = 5

_UNREADABLE_SHOWN = 20
_EXAMPLES_PER_TABLE = 2

_Item = tuple[str, str, Hashable]  # What it is counted as, its prefix or table, and its key.


@dataclass(frozen=True)
class Erasure:
    """What went, or in a preview what would. It holds no key that is not masked."""

    reference: str
    erased: bool  # There was something to erase, and a last search found nothing.
    objects: Counter[str]  # By prefix.
    rows: Counter[str]  # By table.
    mentions: Counter[str]  # In other users' objects and rows, by prefix or table.
    kept: dict[str, str]  # By table: what is left there, and why.
    unreadable: list[str]
    problem: str | None  # Why it has not finished, or why a preview may be short.
    examples: Sequence[dict[str, str]] = ()  # Only in a preview.

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name not in ("problem", "examples")}
        return {name: dict(value) if isinstance(value, Counter) else value for name, value in fields.items()}


def preview(services: Services, catalogue: Catalogue, scope: str) -> Erasure:
    search = AccountSearch(services, catalogue, one_scope(catalogue, scope))
    found = search.run(Tombstone.read(services, scope).related_ids)
    unread = len(found.data.unreadable)
    problem = f"{unread:,} of the objects could not be read, so there may be more." if unread else None
    summary = _summary(catalogue, found, _items(found), erased=False, problem=problem)
    return replace(summary, examples=list(_examples(catalogue, found)))


def erase(services: Services, catalogue: Catalogue, scope: str, run_id: str) -> Erasure:
    """Deletes and searches again until nothing is found: the app can rebuild rows from objects that have yet to go."""
    search = AccountSearch(services, catalogue, one_scope(catalogue, scope))
    with erasing_writer(services, catalogue, search.tables, run_id) as writer:
        lease, refusals = writer.lease, list[str]()
        tombstone, removed = Tombstone.read(services, scope), set[_Item]()
        lease.write(tombstone.save())
        found = search.run(tombstone.related_ids)
        for _ in range(MAX_PASSES):
            if not found:
                break
            tombstone.has_found_data = True
            lease.write(tombstone.save())
            purge_records(lease, catalogue, scope, _values_by_columns(found), [key for _, key in found.objects])
            refusals = _remove(writer, found)
            removed |= _items(found)
            found = search.run(tombstone.related_ids)
        purge_records(lease, catalogue, scope, _values_by_columns(found), ())
        _purge_ops_tables(lease, catalogue, scope)
        problem = _problem(catalogue, found, refusals)
        lease.write(tombstone.save() if problem else tombstone.finish())
    _flush_files(services, {OPS, *(table.database for table in search.tables)})
    erased = tombstone.has_found_data and not problem
    return _summary(catalogue, found, removed - _items(found), erased=erased, problem=problem)


def _remove(writer: Writer, found: Found) -> list[str]:
    """Returns why rows were refused."""
    lease, services, done = writer.lease, writer.lease.services, 0
    refusals = change_rows(writer, found.rows, found.data.row_redactions)
    for store, objects in groupby(found.objects, itemgetter(0)):
        for batch in in_pages([key for _, key in objects], OBJECTS_PER_DELETE):
            lease.write()
            services.store(store).delete(batch)
            services.progress(f"Deleted {(done := done + len(batch)):,} of {len(found.objects):,} objects")
    for (name, key), rewrite in found.data.object_redactions.items():
        lease.write()
        if fetched := services.store(name).get(key):
            # KV gives a key's expiration only in a listing, and a write without it would clear it.
            listed = services.store(name).stat([key]).get(key) if name != BUCKET else None
            metadata = (listed and listed.metadata) or fetched.metadata or NO_METADATA
            services.store(name).put(key, rewrite(fetched.body), metadata)
    return refusals


def _values_by_columns(found: Found) -> RowValues:
    """What was searched for, and the keys of the rows that it found."""
    values = {table: dict(by_columns) for table, by_columns in found.data.wanted.items()}
    for table, keys in found.rows.items():
        values[table][tuple(table.key)] = {*keys, *values[table].get(tuple(table.key), ())}
    return values


def _purge_ops_tables(lease: Lease, catalogue: Catalogue, scope: str) -> None:
    for table in catalogue.ops_tables:
        if table.owner:
            table.open(lease.services)
            lease.write([sa.delete(table.sql).where(table.sql.c[table.owner] == account_digest(scope))])


def _flush_files(services: Services, names: Iterable[str]) -> None:
    """A SQLite file's log would keep the deleted rows for as long as another process has it open."""
    for name in names:
        if isinstance(database := services.database(name), SqliteDatabase):
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _problem(catalogue: Catalogue, last: Found, refusals: list[str]) -> str | None:
    if last.data.unreadable:
        return (
            f"{len(last.data.unreadable):,} of the objects could not be read and may be the account's, such as "
            f"{_unreadable(catalogue, last)[0]}. The rest has gone. Run it again to finish."
        )
    if last and refusals:
        return f"A row cannot be deleted from {refusals[0]}. Remove what stands in its way, and run it again to finish."
    if last:
        places = ", ".join(sorted({place for _, place, _ in _items(last)}))
        return (
            f"After {MAX_PASSES} passes the account still has data in {places}. If the app keeps writing it, revoke "
            "the account's token. Then run it again to finish."
        )
    return None


def _items(found: Found) -> set[_Item]:
    data = found.data
    return {
        *(("objects", _place(*each), each) for each in found.objects),
        *(("rows", table.name, key) for table, keys in found.rows.items() for key in keys),
        *(("mentions", _place(*each), each) for each in data.object_redactions),
        *(("mentions", table.name, tuple(map(row.get, table.key))) for table, row, _ in data.row_redactions),
    }


def _summary(
    catalogue: Catalogue, last: Found, items: Collection[_Item], *, erased: bool, problem: str | None
) -> Erasure:
    objects, rows, mentions = (
        Counter(sorted(place for counted_as, place, _ in items if counted_as == kind))
        for kind in ("objects", "rows", "mentions")
    )
    reference, unreadable = account_digest(last.data.scope), _unreadable(catalogue, last)
    return Erasure(reference, erased, objects, rows, mentions, last.kept, unreadable, problem)


def _examples(catalogue: Catalogue, found: Found) -> Iterator[dict[str, str]]:
    """Of the filled tables, masked as in a check. A run's record outlives the account, so its id is left out."""
    account = accounts_of(catalogue).id_of(found.data.scope)
    for table in catalogue.tables:
        for key in found.rows.get(table, [])[:_EXAMPLES_PER_TABLE]:
            parts = (MASK if account in part else part for part in catalogue.mask_row_key(table, key))
            yield {"table": table.name, "row": ", ".join(parts)}


def _unreadable(catalogue: Catalogue, found: Found) -> list[str]:
    """By folder only, since an object's name can be a user's text."""
    folders = ((key.rpartition("/")[0] + "/…", cause) for key, cause in found.data.unreadable.items())
    return sorted({f"{catalogue.mask_object_key(folder)}: {cause}" for folder, cause in folders})[:_UNREADABLE_SHOWN]


def _place(store: str, key: str) -> str:
    return key[: key.find("/") + 1] or store if store == BUCKET else f"kv.{store}"
