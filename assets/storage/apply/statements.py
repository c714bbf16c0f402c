"""Statements that apply only if the app has not got there first. Each returns the keys that it changed."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.selectable import NamedFromClause

from assets.storage.catalogue import Schema
from assets.storage.catalogue.schema import DATABASE_DEFAULT, Key, Record
from assets.storage.changes import Change
from assets.storage.images import RowImage, fingerprint, has_pieces, spelled_key
from assets.storage.introspection import TableInfo, folded
from resources.database.statements import MAX_VALUE_BYTES, RawText, Statement, among, json_rows, row_bytes

Condition = sa.ColumnElement[bool]
LARGE_ROW = 150_000  # Characters. No escaping takes a shorter row, with its fingerprint, past D1's limit for a value.

_FINGERPRINT = "edgekeeper_fingerprint"
_BYTES_PER_PARAMETER = 900_000


def insert_absent(
    target: Schema, info: TableInfo, changes: Sequence[Change], guard: Condition, *, is_strict: bool
) -> Statement:
    """A strict statement fails on a row that the table refuses. Another leaves that row out, and does not say why."""
    given = _given_with_defaults(target, info, [change.after or () for change in changes])
    source = sa.select(*given.values()).where(guard)
    if is_strict:
        source = source.where(_is_absent(target, info, given, [change.key for change in changes]))
    statement = sa.insert(target.stored).prefix_with(*_on_conflict(info, is_strict)).from_select(target.names, source)
    return _returning_keys(statement, target, info)


def update_unchanged(
    target: Schema,
    info: TableInfo,
    columns: Sequence[str],
    changes: Sequence[tuple[Change, RowImage]],
    guard: Condition,
    *,
    is_strict: bool,
) -> Statement:
    whole, positions = info.whole, [target.names.index(name) for name in columns]
    rows = [(*_address(info, image), *((change.after or ())[at] for at in positions)) for change, image in changes]
    given = _given([*_address_names(info), *columns], rows)
    statement = (
        sa.update(whole.stored)
        .prefix_with(*_on_conflict(info, is_strict))
        .values({folded(name): given[name] for name in columns})
        .where(guard, *_as_read(whole.stored, info, given, [image for _, image in changes]))
    )
    return _returning_keys(statement, target, info)


def delete_unchanged(
    target: Schema, info: TableInfo, images: Sequence[RowImage], guard: Condition, *, all_or_none: bool
) -> Statement:
    whole, given = info.whole, _given(_address_names(info), [_address(info, image) for image in images])
    row = whole.stored.alias("stored")
    as_read = sa.select(*row.c[*whole.key]).where(*_as_read(row, info, given, images))
    if all_or_none:
        guard &= as_read.with_only_columns(sa.func.count()).scalar_subquery() == len(images)
    chosen = sa.tuple_(*whole.key_columns).in_(as_read)
    return _returning_keys(sa.delete(whole.stored).where(guard, chosen), target, info)


def _returning_keys(statement: sa.Insert | sa.Update | sa.Delete, target: Schema, info: TableInfo) -> Statement:
    """A virtual table, such as one for full-text search, cannot say what a statement changed."""
    return statement if info.is_virtual else statement.returning(spelled_key(target.name, target.key))


def _is_absent(target: Schema, info: TableInfo, given: dict[str, Any], keys: Sequence[Key]) -> Condition:
    stored, collations = target.stored.alias("stored"), info.collations([folded(name) for name in target.key])
    columns = [stored.c[name].collate(collations[folded(name)]) for name in target.key]
    if info.is_unique(target.key):
        return ~sa.exists().where(*(column == given[name] for name, column in zip(target.key, columns, strict=True)))
    # With no index, a search for each row would read the table once for each.
    return sa.tuple_(*map(given.get, target.key)).not_in(sa.select(*columns).where(among(columns, keys)))


def _address_names(info: TableInfo) -> list[str]:
    return [*(f"edgekeeper_key{at}" for at in range(len(info.whole.key))), _FINGERPRINT]


def _address(info: TableInfo, image: RowImage) -> Record:
    """A row is found by its primary key, which has an index where the declared key may have none."""
    return *image.record(info.whole.key), image.fingerprint


def _on_conflict(info: TableInfo, is_strict: bool) -> list[str]:
    """Any such clause also replaces those in the table's triggers, so a strict statement has one only if it must."""
    return ["OR IGNORE"] if not is_strict else ["OR ABORT"] if info.resolves_conflicts else []


def _as_read(
    row: NamedFromClause, info: TableInfo, given: dict[str, Any], images: Sequence[RowImage]
) -> list[Condition]:
    same = [row.c[name] == given[own] for name, own in zip(info.whole.key, _address_names(info), strict=False)]
    same.append(fingerprint(info.whole, row.name) == given[_FINGERPRINT])
    # A row with long values has its statement to itself.
    return [*same, has_pieces(row.name, images[0].pieces)] if images[0].pieces else same


def _given_with_defaults(target: Schema, info: TableInfo, rows: Sequence[Record]) -> dict[str, Any]:
    """One statement takes rows with and without a value, so it spells out the DEFAULT for those without."""
    if not (open_columns := columns_left_to_default(rows)):
        return _given(target.names, rows)
    flags = [f"edgekeeper_default{at}" for at in open_columns]
    flagged = [
        [*(None if value is DATABASE_DEFAULT else value for value in row)]
        + [row[at] is DATABASE_DEFAULT for at in open_columns]
        for row in rows
    ]
    given = _given([*target.names, *flags], flagged)
    for name, flag in zip((target.names[at] for at in open_columns), flags, strict=True):
        default: sa.ColumnElement[Any] = sa.literal_column(f"({info.column[folded(name)]['dflt_value'] or 'NULL'})")
        given[name] = sa.func.iif(given.pop(flag), default, given[name])
    return given


def columns_left_to_default(rows: Iterable[Record]) -> list[int]:
    return sorted({at for row in rows if DATABASE_DEFAULT in row for at, v in enumerate(row) if v is DATABASE_DEFAULT})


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
