"""Statements that apply only if the app has not got there first. Each returns the keys that it changed."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Schema
from assets.storage.catalogue.schema import Key, Record
from assets.storage.engine.stored import rows_by_key
from resources.database.statements import Statement, json_rows

_SEAL = "edgekeeper_seal"
_HEX_BYTES = 100_000  # For a whole row. Longer values are sealed as they are, so that a seal stays under D1's limit.


def rows_with_seals(table: Schema, keys: Collection[Key]) -> Statement:
    """Each row, and last its seal: text that matches that row alone, even where a value does not survive reading.

    Broken UTF-8, BLOBs and integers past 2^53 all fail a guard by value.
    """
    return rows_by_key(table, keys).add_columns(_seal(table.sql, table))


def seal_excess(record: Record) -> int:
    """The most bytes by which a row's seal can be longer than the row."""
    texts = [value for value in record if isinstance(value, str)]
    doubled = (len(text.encode()) if "\ufffd" in text or "\0" in text else text.count("'") for text in texts)
    return 2 * _HEX_BYTES + sum(doubled)


def insert_absent(table: Schema, records: Sequence[Record]) -> Statement:
    source = sa.select(json_rows(table.names, records))
    return sa.insert(table.sql).prefix_with("OR IGNORE").from_select(table.names, source).returning(*table.key_columns)


def update_sealed(table: Schema, changes: Sequence[tuple[Record, str]]) -> Statement:
    new = json_rows([*table.names, _SEAL], [(*record, seal) for record, seal in changes])
    return (
        sa.update(table.sql)
        .prefix_with("OR IGNORE")
        .values({name: new.c[name] for name in table.names if name not in table.key})
        .where(_matches(table.sql, table, new))
        .returning(*table.key_columns)
    )


def delete_sealed(table: Schema, changes: Sequence[tuple[Key, str]]) -> Statement:
    doomed = json_rows([*table.key, _SEAL], [(*key, seal) for key, seal in changes])
    row = table.sql.alias("stored")
    still_as_read = sa.select(*(row.c[name] for name in table.key)).join_from(doomed, row, _matches(row, table, doomed))
    return sa.delete(table.sql).where(sa.tuple_(*table.key_columns).in_(still_as_read)).returning(*table.key_columns)


def _matches(row: sa.FromClause, table: Schema, given: sa.Subquery) -> sa.ColumnElement[bool]:
    return sa.and_(*(row.c[name] == given.c[name] for name in table.key), _seal(row, table) == given.c[_SEAL])


def _seal(row: sa.FromClause, table: Schema) -> sa.ColumnElement[Any]:
    longest = _HEX_BYTES // len(table.names)
    columns = [row.c[name] for name in table.names]
    fields = [
        field
        for column in columns
        for is_long in [(sa.func.length(column) > longest // 4) & (sa.func.instr(column, sa.func.char(0xFFFD)) == 0)]
        for field in (sa.func.typeof(column), sa.func.iif(is_long, sa.func.quote(column), sa.func.hex(column)))
    ]
    # In groups, because D1 allows a function 32 arguments.
    groups = [sa.func.json_array(*fields[start : start + 30]) for start in range(0, len(fields), 30)]
    return sa.func.json_array(*groups)
