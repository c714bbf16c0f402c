"""Statements that apply only if the app has not got there first. Each returns the keys that it changed."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.selectable import NamedFromClause

from assets.storage.apply.images import RowImage, fingerprint, has_pieces, spelled_key
from assets.storage.catalogue import Schema
from assets.storage.changes import Change
from assets.storage.introspection import TableInfo
from resources.database.statements import MAX_VALUE_BYTES, RawText, Statement, json_rows, row_bytes

Condition = sa.ColumnElement[bool]
LARGE_ROW = 150_000  # Characters. No escaping takes a shorter row, with its fingerprint, past D1's limit for a value.

_FINGERPRINT = "edgekeeper_fingerprint"
_BYTES_PER_PARAMETER = 900_000


def insert_absent(
    target: Schema, info: TableInfo, changes: Sequence[Change], guard: Condition, *, is_strict: bool
) -> Statement:
    """A strict statement fails on a row that the table refuses. Another leaves that row out, and does not say why."""
    given = _given(target.names, [change.after or () for change in changes])
    source = sa.select(*given.values()).where(guard)
    if is_strict:
        stored = target.sql.alias("stored")
        source = source.where(~sa.exists().where(*(stored.c[name] == given[name] for name in target.key)))
    statement = sa.insert(target.sql).prefix_with(*_on_conflict(info, is_strict)).from_select(target.names, source)
    return statement.returning(spelled_key(target.name, target.key))


def update_unchanged(
    target: Schema,
    info: TableInfo,
    columns: Sequence[str],
    changes: Sequence[tuple[Change, RowImage]],
    guard: Condition,
    *,
    is_strict: bool,
) -> Statement:
    positions = [target.names.index(name) for name in columns]
    rows = [
        (*change.key, image.fingerprint, *((change.after or ())[at] for at in positions)) for change, image in changes
    ]
    given = _given([*target.key, _FINGERPRINT, *columns], rows)
    return (
        sa.update(target.sql)
        .prefix_with(*_on_conflict(info, is_strict))
        .values({name: given[name] for name in columns})
        .where(guard, *_as_read(target, target.sql, info, given, [image for _, image in changes]))
        .returning(spelled_key(target.name, target.key))
    )


def delete_unchanged(
    target: Schema, info: TableInfo, images: Sequence[RowImage], guard: Condition, *, all_or_none: bool
) -> Statement:
    given = _given([*target.key, _FINGERPRINT], [(*image.key, image.fingerprint) for image in images])
    row = target.sql.alias("stored")
    as_read = sa.select(*row.c[*target.key]).where(*_as_read(target, row, info, given, images))
    if all_or_none:
        guard &= as_read.with_only_columns(sa.func.count()).scalar_subquery() == len(images)
    chosen = sa.tuple_(*target.key_columns).in_(as_read)
    return sa.delete(target.sql).where(guard, chosen).returning(spelled_key(target.name, target.key))


def _on_conflict(info: TableInfo, is_strict: bool) -> list[str]:
    """Any such clause also replaces those in the table's triggers, so a strict statement has one only if it must."""
    return ["OR IGNORE"] if not is_strict else ["OR ABORT"] if info.resolves_conflicts else []


def _as_read(
    target: Schema, row: NamedFromClause, info: TableInfo, given: dict[str, Any], images: Sequence[RowImage]
) -> list[Condition]:
    same = [row.c[name] == given[name] for name in target.key]
    same.append(fingerprint(info.whole, row.name) == given[_FINGERPRINT])
    # A row with long values has its statement to itself.
    return [*same, has_pieces(row.name, images[0].pieces)] if images[0].pieces else same


def _given(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> dict[str, Any]:
    """Rows to select from, by column. A row that is too long for one parameter sends its longest values apart."""
    row, apart = list(rows[0]), {}
    while len(rows) == 1 and row_bytes(row) > MAX_VALUE_BYTES - 10:
        longest = max(range(len(row)), key=lambda position: row_bytes(row[position : position + 1]))
        apart[names[longest]], row[longest] = _long_value(row[longest]), None
    source = json_rows(names, [row] if apart else rows)
    return {name: sa.func.coalesce(source.c[name], apart[name]) if name in apart else source.c[name] for name in names}


def _long_value(value: str | bytes) -> sa.ColumnElement[Any]:
    if isinstance(value, str):
        return sa.literal(value)
    starts = range(0, len(value), _BYTES_PER_PARAMETER)
    parts: list[sa.ColumnElement[Any]] = [sa.func.unhex(value[at : at + _BYTES_PER_PARAMETER].hex()) for at in starts]
    joined = reduce(lambda left, right: left.op("||")(right), parts)
    return sa.cast(joined, sa.TEXT if isinstance(value, RawText) else sa.BLOB)
