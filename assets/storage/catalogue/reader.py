"""Rows straight from objects, by the catalogue's own mappings. For a few objects at a time: the engine does bulk."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue.catalogue import Catalogue
from assets.storage.catalogue.mapping import Invalid, Note, Phase, Row, Search, Unit
from assets.storage.catalogue.table import Table
from resources.errors import DatabaseError, StoreError
from resources.services import Services
from resources.settings import BUCKET
from resources.stores.base import Fetched, Listed
from resources.stores.metadata import NO_METADATA, Metadata


def object_groups(table: Table, objects: Iterable[Listed]) -> list[list[Listed]]:
    """Those of the objects that are the table's sources, grouped by their key parts."""
    groups = defaultdict(list)
    for listed in objects:
        with suppress(KeyError):
            if not listed.is_folder_marker:
                groups[tuple(table.parts_of(listed.key).values())].append(listed)
    return list(groups.values())


@dataclass
class ObjectReader:
    """One operation's view of the stores, which reads no object twice."""

    services: Services
    catalogue: Catalogue
    phase: Callable[[Table], Phase]
    bodies: dict[tuple[str, str], Fetched | None] = field(default_factory=dict)  # By store and key.
    indexes: dict[Search, dict[str, list[str]]] = field(default_factory=dict)

    def fetch(self, keys: Collection[str], store: str = BUCKET) -> list[Listed]:
        """Those of the keys that exist. An object that cannot be read is an error, and never taken as absent."""
        outcomes: dict[str, Fetched | StoreError | None] = {}
        if unread := [key for key in keys if (store, key) not in self.bodies]:
            self.services.store(store).read_many(unread, outcomes.__setitem__)
        for key, outcome in outcomes.items():
            if isinstance(outcome, StoreError):
                raise outcome
            self.bodies[store, key] = outcome
        present = {key: found for key in keys if (found := self.bodies[store, key])}
        return [Listed(key, len(found.body), 0, found.version, found.metadata) for key, found in present.items()]

    def rows(self, table: Table, objects: Iterable[Listed], *, reviewed: bool = True) -> list[dict[str, Any]]:
        """An object that is no source of the table, or cannot be mapped, makes no row."""
        rows: list[dict[str, Any]] = []
        for group in object_groups(table, objects):
            with suppress(Invalid):
                rows += list(self.rows_of_group(table, group, reviewed=reviewed))
        return rows

    def unit(self, table: Table, group: Sequence[Listed]) -> Unit:
        return _ReaderUnit(self, table, group)

    def rows_of_group(self, table: Table, group: Sequence[Listed], *, reviewed: bool) -> Iterator[dict[str, Any]]:
        """May raise `Invalid`. With `reviewed`, a row's own objection to being written is heeded."""
        for made in table.derive(self.unit(table, group)):
            row = made if isinstance(made, Row | Note | Invalid) else Row(made)
            if reviewed and isinstance(row, Row) and row.before_write:
                with suppress(DatabaseError):  # With D1 down, the object is all there is to go by.
                    review = row.before_write(None)
                    row = review if isinstance(review, Note) else replace(row, values={**row.values, **(review or {})})
            if isinstance(row, Row) and not (reviewed and row.is_expired):
                yield table.named(table.with_time(table.record(row.values), self.services.now()))


@dataclass
class _ReaderUnit(Unit):
    reader: ObjectReader
    table: Table
    members: Sequence[Listed]

    @property
    def parts(self) -> Mapping[str, str]:
        return self.table.parts_of(self.members[0].key)

    @property
    def objects(self) -> list[Listed]:
        return list(self.members)

    def find(self, key: str) -> Listed | None:
        is_declared = any(source.pattern.fullmatch(key) for source in (*self.table.sources, *self.table.also_reads))
        return next(iter(self.reader.fetch([key], self.table.store)), None) if is_declared else None

    def read(self, listed: Listed | None = None) -> Fetched:
        key = (listed or self.members[0]).key
        self.reader.fetch([key], self.table.store)
        if (fetched := self.reader.bodies[self.table.store, key]) is None:
            raise Invalid("the object has just been deleted")
        return fetched

    def describe(self, listed: Listed | None = None) -> Metadata:
        listed = listed or self.members[0]
        if listed.metadata is not None:
            return listed.metadata
        store = self.reader.services.store(self.table.store)
        if (found := self.reader.bodies.get((self.table.store, listed.key)) or store.describe(listed.key)) is None:
            raise Invalid("the object has just been deleted")
        return found.metadata or NO_METADATA

    def etag(self) -> str:
        return self.read().etag

    def rows(self, table: str, column: str, value: Any) -> list[dict[str, Any]]:
        other = self.reader.catalogue.table(table)
        query = sa.select(other.sql).where(other.sql.c[column] == value)
        return self.reader.services.database(other.database).execute(query).dicts()

    def search(self, search: Search, term: str) -> list[str]:
        if search not in self.reader.indexes:
            listing = self.reader.services.store(self.table.store).listing(search.source.start)
            keys = [listed.key for listed in listing if search.source.pattern.fullmatch(listed.key)]
            index = defaultdict(list)
            for listed in ObjectReader.fetch(self.reader, keys, self.table.store):
                for found in search.terms(self.read(listed).body):
                    index[found].append(listed.key)
            self.reader.indexes[search] = index
        return list(self.reader.indexes[search].get(term, ()))

    def has_passed(self, time: int) -> bool:
        return time <= self.reader.services.now()

    def phase(self, table: str) -> Phase:
        return self.reader.phase(self.reader.catalogue.table(table))

    def in_parity(self, table: str) -> bool:
        return False  # Only a comparison can say so.
