"""What an erasure has found of one account. A catalogue's `trace` function adds what only it can know."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue.reader import ObjectReader
from assets.storage.catalogue.schema import Key, Schema
from assets.storage.catalogue.table import Table
from resources.database.paging import Scan, read_all
from resources.database.statements import ROWS_PER_STATEMENT, among
from resources.errors import StoreError
from resources.services import Services
from resources.settings import BUCKET
from resources.stores.base import Fetched, Listed, Store

ObjectTest = Callable[[str, str, bytes], bool]
"""Takes the account's scope, an object's key and its body."""
Rewrite = Callable[[bytes], bytes]
RowValues = dict[Schema, dict[tuple[str, ...], set[Key]]]
"""By table, and by some of its columns: the values that they have in the account's rows."""

_READS_BETWEEN_REPORTS = 5000


@dataclass
class AccountData:
    """One search. An erasure searches, deletes what was found, and searches again until nothing is."""

    services: Services
    new_reader: Callable[[], ObjectReader]
    scope: str
    id: str  # The scope without its prefix and last slash.
    tables: Sequence[Schema]  # Those that exist and may be erased from.
    objects: Mapping[str, Listed]  # Under the scope, by key.
    # These two are handed from each search to the next.
    related_ids: dict[str, set[str]]
    rejected: set[tuple[ObjectTest | str, Listed]]  # By a test, or by the name of a table with an owner.

    outside_objects: set[tuple[str, str]] = field(default_factory=set)  # By store and key, as are the redactions.
    wanted: RowValues = field(default_factory=lambda: defaultdict(dict))
    object_redactions: dict[tuple[str, str], Rewrite] = field(default_factory=dict)
    row_redactions: list[tuple[Schema, Mapping[str, Any], Mapping[str, Any]]] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # By key: the cause. None of these is deleted.

    @property
    def bucket(self) -> Store:
        return self.services.bucket

    def matching(self, objects: Iterable[Listed], test: ObjectTest) -> list[str]:
        """Reads the objects, and returns the keys of those that pass. One that fails is read again only if it changes.

        An object that cannot be read, or for which the test raises, keeps the erasure from finishing.
        """
        unread = {listed.key: listed for listed in objects if (test, listed) not in self.rejected}
        passed = []

        def take(key: str, outcome: Fetched | StoreError | None) -> None:
            if isinstance(outcome, StoreError):
                self.unreadable[key] = str(outcome)
            elif outcome:
                try:
                    if test(self.scope, key, outcome.body):
                        passed.append(key)
                    else:
                        self.rejected.add((test, unread[key]))
                except Exception as error:  # Only the kind is told: its message may quote the object.
                    self.unreadable[key] = f"the catalogue's test of it raised {type(error).__name__}"

        keys = list(unread)
        for start in range(0, len(keys), _READS_BETWEEN_REPORTS):
            if start:
                self.services.progress(f"Read {start:,} of {len(keys):,} objects outside the scope")
            self.bucket.read_many(keys[start : start + _READS_BETWEEN_REPORTS], take)
        return sorted(passed)

    def select(self, table: Schema, where: sa.ColumnElement[bool]) -> list[dict[str, Any]]:
        """Stored rows, by column name. A table that does not exist has none."""
        if not (known := self._known(table)):
            return []
        scan = Scan(sa.select(table.sql).where(where), table.key_columns)
        return list(map(table.named, read_all(self.services.database(known.database), scan, ROWS_PER_STATEMENT)))

    def mapped_rows(self, table: Table, key: str) -> list[dict[str, Any]]:
        """The rows that a table's mapping makes of one object."""
        reader = self.new_reader()
        try:
            return reader.rows(table, reader.fetch([key], table.store), reviewed=False)
        except StoreError as error:
            self.unreadable[key] = str(error)
            return []

    def remember(self, name: str, ids: Iterable[str]) -> list[str]:
        """Returns these ids and all earlier ones of that name, also from a run that was killed.

        For ids that lead to more data, and that cannot be worked out again once their source has been deleted.
        """
        self.related_ids.setdefault(name, set()).update(ids)
        return sorted(self.related_ids[name])

    def add_objects(self, keys: Iterable[str], store: str = BUCKET) -> None:
        """Objects outside the scope that are to be deleted. Give only keys that exist."""
        self.outside_objects.update((store, key) for key in keys if store != BUCKET or key not in self.objects)

    def has_object(self, key: str, store: str = BUCKET) -> bool:
        """Whether it has been added."""
        return (store, key) in self.outside_objects

    def add_rows(self, table: Schema, column: str, values: Iterable[Any]) -> None:
        """The rows with one of these values in this column are to be deleted."""
        self.add_rows_by(table, (column,), ((value,) for value in values))

    def add_rows_by(self, table: Schema, columns: Sequence[str], values: Iterable[Key]) -> None:
        if known := self._known(table):
            self.wanted[known].setdefault(tuple(columns), set()).update(values)

    def redact_object(self, key: str, rewrite: Rewrite, store: str = BUCKET) -> None:
        """Another user's object names the account. `rewrite` gives its body without that."""
        self.object_redactions[store, key] = rewrite

    def redact_row(self, table: Schema, row: Mapping[str, Any], **changes: Any) -> None:
        """Another user's row, as `select` gave it, names the account. These columns are to be overwritten."""
        self.row_redactions.append((self._known(table) or table, row, changes))

    def condition(self, table: Schema) -> sa.ColumnElement[bool]:
        """Holds for the rows that are to be deleted."""
        choices = self.wanted[table].items()
        terms = (among([table.sql.c[name] for name in names], list(values)) for names, values in choices if values)
        return sa.or_(sa.false(), *terms)

    def _known(self, table: Schema) -> Schema | None:
        """By name, since loading a catalogue copies its tables."""
        return next((known for known in self.tables if known.name == table.name), None)
