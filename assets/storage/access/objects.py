"""Rows straight from objects, by the catalogue's own mappings. For a few objects at a time: the engine does bulk."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Invalid, Note, Phase, Row, Search, Table, Unit
from assets.storage.engine.merge import merge
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.bucket.base import Fetched, Listed
from resources.errors import BucketError, DatabaseError
from resources.services import Services

Values = dict[str, Any]


@dataclass
class Objects:
    """One operation's view of the bucket, which reads no object twice."""

    services: Services
    phase: Callable[[Table], Phase]
    bodies: dict[str, Fetched | None] = field(default_factory=dict)

    def fetch(self, keys: Collection[str]) -> list[Listed]:
        """Those of the keys that exist. An object that cannot be read is an error, and never taken as absent."""
        outcomes: dict[str, Fetched | BucketError | None] = {}
        if unread := [key for key in keys if key not in self.bodies]:
            self.services.bucket.read_many(unread, outcomes.__setitem__)
        for key, outcome in outcomes.items():
            if isinstance(outcome, BucketError):
                raise outcome
            self.bodies[key] = outcome
        return [Listed(key, len(found.body), 0, found.version) for key in keys if (found := self.bodies[key])]

    def rows(self, table: Table, objects: Iterable[Listed], *, reviewed: bool = True) -> list[Values]:
        """An object that is no source of the table, or cannot be mapped, makes no row."""
        units = defaultdict(list)
        for listed in objects:
            with suppress(KeyError):
                units[tuple(table.parts_of(listed.key).values())].append(listed)
        rows: list[Values] = []
        for members in units.values():
            with suppress(Invalid):
                rows += list(self._derive(_Unit(self, table, members), reviewed))
        return rows

    def _derive(self, unit: "_Unit", reviewed: bool) -> Iterator[Values]:
        table = unit.table
        for made in table.derive(unit):
            row = made if isinstance(made, Row | Note) else Row(made)
            if reviewed and isinstance(row, Row) and row.review:
                with suppress(DatabaseError):  # With D1 down, the object is all there is to go by.
                    review = row.review(None)
                    row = review if isinstance(review, Note) else replace(row, values={**row.values, **(review or {})})
            if isinstance(row, Row):
                fresh = merge(table, Phase.NONE, table.record(row.values), None, is_ours=False, now=self.services.now())
                yield table.named(fresh.after or ())


@dataclass
class _Unit(Unit):
    view: Objects
    table: Table
    members: list[Listed]

    @property
    def parts(self) -> Mapping[str, str]:
        return self.table.parts_of(self.members[0].key)

    @property
    def objects(self) -> list[Listed]:
        return self.members

    def find(self, key: str) -> Listed | None:
        is_declared = any(source.pattern.fullmatch(key) for source in (*self.table.sources, *self.table.consults))
        return next(iter(self.view.fetch([key])), None) if is_declared else None

    def read(self, listed: Listed | None = None) -> Fetched:
        key = (listed or self.members[0]).key
        self.view.fetch([key])
        if (fetched := self.view.bodies[key]) is None:
            raise Invalid("the object has just been deleted")
        return fetched

    def etag(self) -> str:
        return self.read().etag

    def rows(self, table: str, column: str, value: Any) -> list[Values]:
        other = VOICEDROP.table(table)
        query = sa.select(other.sql).where(other.sql.c[column] == value)
        return self.view.services.database(other.database).execute(query).dicts()

    def search(self, search: Search, term: str) -> list[str]:
        listing = self.view.services.bucket.listing(search.source.prefix)
        found = self.view.fetch([listed.key for listed in listing if search.source.pattern.fullmatch(listed.key)])
        return [listed.key for listed in found for other in search.terms(self.read(listed).body) if other == term]

    def phase(self, table: str) -> Phase:
        return self.view.phase(VOICEDROP.table(table))

    def in_parity(self, table: str) -> bool:
        return False  # Only a comparison can say so.
