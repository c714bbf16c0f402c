"""Rows exactly as the database holds them.

A plain read from D1 makes 5 of 5.0 and replaces broken UTF-8. So a row is read as its fingerprint: text
that spells out each value. The same text then guards the write, which applies only if the row still gives it.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from assets.storage.catalogue import Schema
from assets.storage.catalogue.schema import Key, Record
from assets.storage.introspection import folded, quoted
from resources.database.base import Database
from resources.database.paging import CHARACTERS_PER_PAGE, Rows, Scan, in_pages, read_all
from resources.database.statements import ROWS_PER_STATEMENT, RawText, among, json_rows

_BYTES_PER_FINGERPRINT = 400_000  # Of a longer value it has only the length, and the value is read in pieces.
_BYTES_PER_PIECE = 400_000
_FUNCTION_ARGUMENTS = 30  # D1 allows 32.


class Piece(NamedTuple):
    column: str
    start: int
    digits: str


class RowImage(NamedTuple):
    key: Key
    values: dict[str, Any]  # By column, in lower case.
    fingerprint: str
    pieces: list[Piece]

    @property
    def size(self) -> int:
        return len(self.fingerprint) + sum(len(piece.digits) for piece in self.pieces)

    @property
    def flaw(self) -> str | None:
        """Why the journal could not give this row back."""
        if None in self.key:
            return "has NULL in its key"
        is_infinite = any(isinstance(value, float) and math.isinf(value) for value in self.values.values())
        return "holds an infinite number, which the journal cannot" if is_infinite else None

    def record(self, names: Sequence[str]) -> Record:
        return tuple([self.values.get(folded(name)) for name in names])


@dataclass(frozen=True)
class _ImageScan(Scan):
    def is_last(self, page: Rows, rows: int) -> bool:
        return len(page) < min(rows, ROWS_PER_STATEMENT) and sum(len(row[1]) for row in page) < CHARACTERS_PER_PAGE

    def key_of(self, row: Sequence[Any]) -> list[Any]:
        return list(decode_key(row[0]))


def read_images(
    database: Database, whole: Schema, condition: sa.ColumnElement[bool], key: Sequence[str] | None = None
) -> Iterator[RowImage]:
    """`whole` has all the table's columns, and `condition` is about `whole.sql`. `key` gives the key's own order."""
    key = [folded(name) for name in key or whole.key]
    columns, spelled = [whole.sql.c[name] for name in key], fingerprint(whole)
    query = sa.select(spelled_key(whole.name, key), spelled).select_from(whole.sql).where(condition)
    for key_text, text in read_all(database, _ImageScan(query, columns, sa.func.length(spelled))):
        row_key, values, pieces = decode_key(key_text), {}, list[Piece]()
        for name, cell in zip(whole.names, _cells(text), strict=True):
            if cell.startswith(("text", "blob")):
                pieces += (own := _read_pieces(database, whole, among(columns, [row_key]), name, int(cell[4:])))
                digits = "".join(piece.digits for piece in own)
                cell = f"'{digits}" if cell.startswith("text") else f"X'{digits}'"
            values[name] = _decode(cell)
        yield RowImage(row_key, values, text, pieces)


def image_of(whole: Schema, key: Key, text: str) -> RowImage | None:
    """From a fingerprint that was read earlier. None if it lacks a long value."""
    if any(cell.startswith(("text", "blob")) for cell in _cells(text)):
        return None
    return RowImage(key, dict(zip(whole.names, decode_key(text), strict=True)), text, [])


def read_images_by_key(
    database: Database, whole: Schema, key: Sequence[str], keys: Sequence[Key]
) -> Iterator[RowImage]:
    for page in in_pages(keys, ROWS_PER_STATEMENT - 1):  # One short of a page, which is then known to be the last.
        yield from read_images(database, whole, among([whole.sql.c[folded(name)] for name in key], page), key)


def fingerprint(whole: Schema, alias: str | None = None) -> sa.ColumnElement[str]:
    longest = _BYTES_PER_FINGERPRINT // len(whole.names)
    columns = [quoted(alias or whole.name, name) for name in whole.names]
    sizes = [f"length(CAST({column} AS BLOB))" for column in columns]
    return _array([f"iif({n}>{longest},typeof({c})||{n},{_spelled(c)})" for c, n in zip(columns, sizes, strict=True)])


def spelled_key(table: str, key: Sequence[str]) -> sa.ColumnElement[str]:
    return _array([_spelled(quoted(table, name)) for name in key])


def decode_key(text: str) -> Key:
    return tuple([_decode(cell) for cell in _cells(text)])


def has_pieces(table: str, pieces: Sequence[Piece]) -> sa.ColumnElement[bool]:
    """Whether the long values of a row of `table` are still these."""
    given = json_rows(Piece._fields, pieces)
    columns: dict[str, Any] = {piece.column: sa.literal_column(quoted(table, piece.column)) for piece in pieces}
    value = sa.case(*((given.c.column == sa.literal_column(f"'{_escaped(n)}'"), c) for n, c in columns.items()))
    return ~sa.select(sa.literal(1)).where(_piece(value, given.c.start) != given.c.digits).exists()


def _read_pieces(database: Database, whole: Schema, row: sa.ColumnElement[bool], name: str, size: int) -> list[Piece]:
    starts = range(1, size + 1, _BYTES_PER_PIECE)
    results = database.batch(sa.select(_piece(whole.sql.c[name], start)).where(row) for start in starts)
    return [Piece(name, start, result.scalar() or "") for start, result in zip(starts, results, strict=True)]


def _piece(value: sa.ColumnElement[Any], start: Any) -> sa.ColumnElement[str]:
    return sa.func.hex(sa.func.substr(sa.cast(value, sa.BLOB), start, _BYTES_PER_PIECE))


def _spelled(column: str) -> str:
    return f"iif(typeof({column})='text',''''||hex({column}),quote({column}))"


def _decode(cell: str) -> Any:
    if cell.startswith("'"):
        raw = bytes.fromhex(cell[1:])
        try:
            return raw.decode()
        except UnicodeDecodeError:
            return RawText(raw)
    if cell.startswith("X'"):
        return bytes.fromhex(cell[2:-1])
    return None if cell == "NULL" else int(cell) if cell.lstrip("-").isdigit() else float(cell)


def _array(cells: list[str]) -> sa.ColumnElement[str]:
    groups = (",".join(cells[at : at + _FUNCTION_ARGUMENTS]) for at in range(0, len(cells), _FUNCTION_ARGUMENTS))
    return sa.literal_column(f"json_array({','.join(f'json_array({group})' for group in groups)})")


def _cells(text: str) -> list[str]:
    return [cell for group in json.loads(text) for cell in group]


def _escaped(text: str) -> str:
    return text.replace("'", "''")
