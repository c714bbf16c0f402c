"""A declared table against the one that exists: the values that it will store, and the keys that it takes as one."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from assets.storage.affinity import COLLATIONS, Affinity, as_stored
from assets.storage.catalogue import Column, Invalid, Schema, Values
from assets.storage.catalogue.schema import DATABASE_DEFAULT, Key, Record, key_digest
from assets.storage.introspection import Introspection, TableInfo, folded
from resources.database.statements import to_json

Conversion = Callable[[Any], Any]

_UNCHANGED_IN = {"TEXT": Affinity.TEXT, "INTEGER": Affinity.NUMERIC, "REAL": Affinity.REAL}
_TEXT_LITERAL = re.compile(r"""'((?:[^']|'')*)'|"([^"]*)"|(?!current_)([a-z_]\w*)""", re.IGNORECASE)
_WORDS = {"null": None, "true": 1, "false": 0}


class TableFit:
    def __init__(self, table: Schema, introspection: Introspection) -> None:
        self._table = table
        self._conversions: dict[int, Conversion] = {}  # All three by a column's position.
        self._spellings: dict[int, Conversion] = {}
        self._defaults: dict[int, tuple[Any, bool]] = {}  # With whether it also stands in for a NULL.
        tables, info = introspection.tables(table.database), introspection.of(table)
        for at, column in enumerate(table.columns):
            if column.lookup and (parent := tables.get(folded(column.lookup.table))):
                self._fit_lookup(at, column, parent, [folded(name) for name in column.lookup.by])
            elif info and folded(column.name) in info.column:
                self._fit_column(at, column, info)
        self._key_spellings = [self._spellings.get(table.names.index(name)) for name in table.key]
        self.with_defaults = {table.names[at] for at in self._defaults}
        self.has_collated_key = any(self._key_spellings)

    def record(self, values: Values) -> Record:
        """A mapping's row as the table will store it. Raises `Invalid`."""
        record = self._table.record(values)
        if not (self._conversions or self._defaults):
            return record
        cells = list(record)
        for at, convert in self._conversions.items():
            cells[at] = convert(cells[at])
        for at, (default, replaces_null) in self._defaults.items():
            if cells[at] is None and (replaces_null or self._table.names[at] not in values):
                cells[at] = default
        return tuple(cells)

    def default(self, at: int) -> Any:
        """What a column holds when no object has a value for it."""
        column = self._table.columns[at]
        if column.default is None:
            return self._defaults[at][0] if at in self._defaults else None
        return self.comparable(column.name, column.store(column.default))

    def comparable(self, name: str, value: Any) -> Any:
        """One column's value, such that values which the table takes to be equal are."""
        at = self._table.names.index(name)
        with suppress(Invalid):
            value = self._conversions[at](value) if at in self._conversions else value
        return self._spellings[at](value) if at in self._spellings else value

    def identity(self, key: Key) -> Key:
        """The same for all the spellings of one row's key."""
        if not self.has_collated_key:
            return key
        return tuple([spell(part) if spell else part for spell, part in zip(self._key_spellings, key, strict=True)])

    def key_digest(self, key: Key) -> str:
        """What a row's agreement is kept under."""
        return key_digest(self.identity(key) if self.has_collated_key else key)

    def in_one_spelling(self, record: Record) -> Record:
        if not self._spellings:
            return record
        return tuple([self._spellings[at](v) if at in self._spellings else v for at, v in enumerate(record)])

    def spelled_as(self, wanted: Record, stored: Record | None) -> Record:
        """Where the table takes the two to be equal, the stored spelling stays."""
        if not (stored and self._spellings):
            return wanted
        same = {at for at, spell in self._spellings.items() if spell(wanted[at]) == spell(stored[at])}
        return tuple([stored[at] if at in same else value for at, value in enumerate(wanted)])

    def _fit_column(self, at: int, column: Column, info: TableInfo) -> None:
        name, key = folded(column.name), [folded(name) for name in self._table.key]
        if info.affinity(name) not in (Affinity.NONE, _UNCHANGED_IN[column.type]):
            self._conversions[at] = partial(_stored, column.name, info, name)
        if name in key:
            if spell := COLLATIONS.get(info.collations(key)[name]):
                self._spellings[at] = spell
        elif column.default is None and (default := _own_default(info, name)) is not None:
            self._defaults[at] = default, bool(info.column[name]["notnull"]) or name == info.generated_id

    def _fit_lookup(self, at: int, column: Column, parent: TableInfo, by: Sequence[str]) -> None:
        """Its values are those of the parent's columns, so those say how they are stored and compared."""
        if not set(by) <= parent.column.keys():
            return
        self._conversions[at] = _of_each([partial(_stored, column.name, parent, name) for name in by])
        spellings = [COLLATIONS.get(parent.collations(by)[name]) for name in by]
        if any(spellings):
            self._spellings[at] = _of_each([spell or (lambda value: value) for spell in spellings])


def _stored(shown: str, info: TableInfo, name: str, value: Any) -> Any:
    try:
        value = as_stored(value, info.affinity(name))
        if name == info.generated_id and not isinstance(value, int | None):
            raise ValueError("not a whole number")
        return value
    except ValueError as error:
        raise Invalid(f"{shown} goes into a column of type {info.column[name]['type']}, and is {error}") from None


def _of_each(conversions: Sequence[Conversion]) -> Conversion:
    """Several values travel as one JSON array."""

    def convert(text: Any) -> Any:
        if not (isinstance(text, str) and text.startswith("[")):
            return text
        return to_json([each(part) for each, part in zip(conversions, json.loads(text), strict=True)])

    return conversions[0] if len(conversions) == 1 else convert


def _own_default(info: TableInfo, name: str) -> Any:
    """The value of a constant DEFAULT. Any other, such as the time, only the database can work out."""
    if (sql := info.column[name]["dflt_value"]) is None:
        return DATABASE_DEFAULT if name == info.generated_id else None
    with suppress(ValueError):
        if sql.lower() in _WORDS:
            return as_stored(_WORDS[sql.lower()], info.affinity(name))
        if text := _TEXT_LITERAL.fullmatch(sql):
            return as_stored(text[2] or text[3] or (text[1] or "").replace("''", "'"), info.affinity(name))
        if re.fullmatch(r"-?\d{1,18}", sql):
            return as_stored(int(sql), info.affinity(name))
        if re.fullmatch(r"-?\d{1,9}\.\d{1,6}", sql) and info.affinity(name) is not Affinity.TEXT:
            return float(sql)
    return DATABASE_DEFAULT
