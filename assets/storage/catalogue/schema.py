"""A table's shape: its columns, its DDL, and the values that SQLite will really store in it."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from assets.storage.catalogue.mapping import WRITE_TIME, Invalid
from resources import javascript
from resources.clock import to_iso
from resources.database.statements import MAX_VALUE_BYTES, RawText, to_json
from resources.digest import digest, short_digest

Record = tuple[Any, ...]
"""A row's values, in the order of its table's columns."""
Key = tuple[Any, ...]

MAX_KEY_CHARACTERS = 10_000
READ_EXACTLY = frozenset({str, int, type(None)})

NUMERAL = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
_TYPES = {"TEXT": sa.TEXT, "INTEGER": sa.INTEGER, "REAL": sa.REAL}
_NO_PARENT = re.compile(r"\(no row has the id (.+)\)", re.DOTALL)


class _Unknown(Enum):
    DATABASE_DEFAULT = "what the column's DEFAULT gives"


DATABASE_DEFAULT = _Unknown.DATABASE_DEFAULT
"""In a row that is to be inserted, a value that only the database can work out. It is never compared."""


def row_digest(record: Record | None, characters: int = 8) -> str:
    """The same for a row as written and as read back, where D1 has made 5 of 5.0 or lost a fraction's last digit."""
    return short_digest(record and _as_read(record), characters)


def key_digest(key: Key) -> str:
    """Longer, since it must differ from that of every other row, and not only from its own row's earlier ones."""
    return row_digest(key, 11)


def first_format_digest(record: Record) -> str:
    """As version 0.1 made it, which knew only 15 digits of a large integer."""
    is_large = [type(value) is int and abs(value) > javascript.MAX_SAFE_INTEGER for value in record]
    return digest(tuple(f"{v:.15g}" if large else v for v, large in zip(_as_read(record), is_large, strict=True)))


def _as_read(record: Record) -> Record:
    return record if READ_EXACTLY.issuperset(map(type, record)) else tuple(map(as_read, record))


def as_read(value: Any) -> Any:
    """What is left of a value after a plain read from D1."""
    if isinstance(value, RawText):
        return value.decode(errors="replace")
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() and abs(value) < 2**63 else f"{value:.15g}"


class Merge(StrEnum):
    """Which value a column of a moved table keeps when both sides have changed. What no rule covers is a conflict."""

    FILL = "fill"  # The source's, but only into a NULL.
    FIRST = "first"  # The same. Once the app reads D1, even a change to the source alone is a conflict.
    COUNTER = "counter"  # The higher one, even if only the source has changed.
    NEWEST = "newest"  # From the side with the strictly newer timestamp; NULL never overwrites.
    NEWEST_OR_NULL = "newest-or-null"  # The same, with NULL as a value like any other.


@dataclass(frozen=True)
class Lookup:
    """The column stores the id of a row in `table`, and the mapping gives that row's values in the columns `by`."""

    table: str
    by: Sequence[str]  # For several, the mapping gives a list.
    take: str = "id"

    def value(self, parent: sa.FromClause) -> sa.ColumnElement[Any]:
        return sa.func.json_array(*parent.c[*self.by]) if len(self.by) > 1 else parent.c[self.by[0]]

    def value_for(self, stored_id: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        parent = sa.table(self.table, *map(sa.column, {self.take, *self.by})).alias("edgekeeper_parent")
        value = sa.select(self.value(parent)).where(parent.c[self.take] == stored_id).scalar_subquery()
        spelled = sa.func.printf(sa.literal_column("'(no row has the id %s)'"), sa.func.json_quote(stored_id))
        return sa.func.coalesce(value, sa.func.iif(stored_id.is_(None), None, spelled))

    @staticmethod
    def id_without_row(value: Any) -> Any:
        """The id that `value_for` met, if it found no parent."""
        return json.loads(found[1]) if isinstance(value, str) and (found := _NO_PARENT.fullmatch(value)) else None


@dataclass(frozen=True)
class Column:
    name: str
    type: Literal["TEXT", "INTEGER", "REAL"] = "TEXT"
    required: bool = False
    default: str | int | float | None = None
    merge: Merge = Merge.FILL
    personal: bool = False  # Masked where a row's key is shown. Other columns' values are never shown.
    optional: bool = False  # It is no mistake if no object has a value for it.
    description: str | None = None
    lookup: Lookup | None = None
    assumes_ms: bool = False  # A time whose entry does not say how it is stored.

    def store(self, value: Any) -> Any:
        """The value as it will be read back, so that a second run finds nothing to change."""
        if type(value) is str and self.type == "TEXT" and value.isascii() and not self.lookup:
            return value
        if type(value) is int and self.type == "INTEGER" and -(2**63) <= value < 2**63:
            return value
        if self.lookup and len(self.lookup.by) > 1:
            value = self._joined(value, len(self.lookup.by))
        if isinstance(value, str):
            if self.type == "TEXT" or not NUMERAL.fullmatch(value):
                return value if value.isascii() else javascript.well_formed(value)
            value = int(value) if re.fullmatch(r"\s*[+-]?\d{1,19}\s*", value) else float(value)
        if isinstance(value, int | float):
            return self._store_number(value)
        if value is None and self.required:
            raise Invalid(f"no value for {self.name}")
        if value is None or value is WRITE_TIME:
            return value
        raise Invalid(f"the value for {self.name} is neither text nor a number")

    def _joined(self, values: Any, count: int) -> str | None:
        """As `json_array` writes them. With a NULL they name no parent, as in a foreign key."""
        values = json.loads(values) if isinstance(values, str) and values.startswith("[") else values
        if values is not None and not (isinstance(values, list | tuple) and len(values) == count):
            raise Invalid(f"the value for {self.name} is not a list of {count}")
        return None if values is None or None in values else to_json(values)

    def _store_number(self, number: int | float) -> str | int | float:
        if not math.isfinite(number):
            raise Invalid(f"the number for {self.name} is too large")
        if self.type == "TEXT":
            return str(int(number)) if isinstance(number, int) else javascript.number_text(number)
        is_integer = self.type == "INTEGER" and number == int(number) and -(2**63) <= number < 2**63
        return int(number) if is_integer else float(number)


@dataclass(frozen=True)
class Index:
    name: str
    columns: Sequence[str]  # Each may end in ` DESC`.
    unique: bool = False
    where: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Schema:
    """A table of the app. On its own, one that Edgekeeper only observes."""

    name: str
    database: str = "core"
    description: str = ""
    columns: Sequence[Column]
    key: Sequence[str]
    indexes: Sequence[Index] = ()
    autoincrement: bool = False
    owner: str | None = None  # The column that names the account.

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def column(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def lookups(self) -> dict[int, Lookup]:
        """By their columns' positions."""
        return {at: column.lookup for at, column in enumerate(self.columns) if column.lookup}

    @cached_property
    def stored(self) -> sa.TableClause:
        """The table to write to."""
        return sa.table(self.name, *map(sa.column, self.names))

    @cached_property
    def sql(self) -> Any:
        """The table to read from, where a column with a `Lookup` holds what the mapping gives."""
        return self.select(self.stored).subquery("edgekeeper_rows") if self.lookups else self.stored

    def select(self, stored: sa.FromClause) -> sa.Select[*tuple[Any, ...]]:
        """The declared columns, from the table with at least those."""
        return sa.select(
            *(
                c.lookup.value_for(stored.c[c.name]).label(c.name) if c.lookup else stored.c[c.name]
                for c in self.columns
            )
        )

    @cached_property
    def key_columns(self) -> list[sa.ColumnClause[Any]]:
        return [self.sql.c[name] for name in self.key]

    @cached_property
    def key_of(self) -> Callable[[Record], Key]:
        positions = [self.names.index(name) for name in self.key]
        return itemgetter(*positions) if len(positions) > 1 else itemgetter(slice(positions[0], positions[0] + 1))

    def record(self, values: Any) -> Record:
        """A mapping's row as it will be stored. A column that it leaves out takes its default."""
        record = tuple([column.store(values.get(column.name, column.default)) for column in self.columns])
        key = self.key_of(record)
        if None in key or WRITE_TIME in key:
            raise Invalid(f"no value for {', '.join(self.key)}")
        if self._is_keyed_by_rowid and not isinstance(key[0], int):
            raise Invalid(f"{self.key[0]} is not a whole number")
        if sum([len(value) for value in record if type(value) is str]) > MAX_KEY_CHARACTERS:
            _require_fit(key, record)
        return record

    @cached_property
    def _is_keyed_by_rowid(self) -> bool:
        return len(self.key) == 1 and self.key_of(tuple(self.columns))[0].type == "INTEGER"

    def with_time(self, record: Record, now: int) -> Record:
        """With the time in place of `WRITE_TIME`."""
        if WRITE_TIME not in record:
            return record
        return tuple(
            column.store(to_iso(now) if column.type == "TEXT" else now) if value is WRITE_TIME else value
            for column, value in zip(self.columns, record, strict=True)
        )

    def named(self, record: Record) -> dict[str, Any]:
        return dict(zip(self.names, record, strict=True))

    def ddl(self) -> list[str]:
        columns: list[sa.Column[Any]] = [
            sa.Column(
                column.name,
                _TYPES[column.type],
                nullable=not column.required,
                primary_key=column.name in self.key,
                server_default=_default(column),
            )
            for column in self.columns
        ]
        key = sa.PrimaryKeyConstraint(*self.key)
        table = sa.Table(self.name, sa.MetaData(), *columns, key, sqlite_autoincrement=self.autoincrement)
        statements: list[sa.ExecutableDDLElement] = [sa.schema.CreateTable(table, if_not_exists=True)]
        for index in self.indexes:
            terms = [
                table.c[c.removesuffix(" DESC")].desc() if c.endswith(" DESC") else table.c[c] for c in index.columns
            ]
            where = sa.text(index.where) if index.where else None
            definition = sa.Index(index.name, *terms, unique=index.unique, sqlite_where=where)
            statements.append(sa.schema.CreateIndex(definition, if_not_exists=True))
        return [str(statement.compile(dialect=sqlite.dialect())).strip() for statement in statements]


def _require_fit(key: Key, record: Record) -> None:
    if sum(len(value) for value in key if type(value) is str) > MAX_KEY_CHARACTERS:
        raise Invalid(f"the row's key is over the limit of {MAX_KEY_CHARACTERS:,} characters")
    if sum(len(value.encode()) + 9 if type(value) is str else 9 for value in record) > MAX_VALUE_BYTES:
        raise Invalid("the row is over D1's limit of 2 MB")


def _default(column: Column) -> sa.TextClause | str | None:
    return sa.text(to_json(column.default)) if isinstance(column.default, int | float) else column.default
