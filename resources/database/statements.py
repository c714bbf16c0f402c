"""SQLAlchemy Core statements, compiled to what every D1 endpoint accepts: SQL with string parameters only."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler, SQLiteDialect

from resources.errors import DatabaseError

MAX_PARAMETERS = 100
MAX_SQL_BYTES = 100_000
MAX_VALUE_BYTES = 2_000_000
ROWS_PER_STATEMENT = 1000

Statement = sa.ClauseElement | str

_REFUSED_BY_D1 = re.compile(r"\s*(BEGIN|COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE|VACUUM|ATTACH|CREATE\s+TEMP)", re.I)


class RawText(bytes):
    """A TEXT value that is not valid UTF-8, as an app can store. A plain read would replace some of its bytes."""


def _tagged(value: object) -> dict[str, str]:
    if not isinstance(value, bytes):
        raise TypeError(f"a {type(value).__name__} cannot be written as JSON")
    return {"raw_text" if isinstance(value, RawText) else "blob": value.hex()}


def untagged(value: Any) -> Any:
    """A value as it was before `to_json`."""
    if not isinstance(value, dict):
        return value
    return bytes.fromhex(value["blob"]) if "blob" in value else RawText.fromhex(value["raw_text"])


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=_tagged).encode


class Compiled(NamedTuple):
    sql: str
    params: list[str]


class _Compiler(SQLiteCompiler):
    """Binds text as numbered parameters. Numbers and NULL go into the SQL, because D1 would change their type."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.texts: dict[str, int] = {}
        super().__init__(*args, **kwargs)

    def visit_bindparam(self, bindparam: sa.BindParameter[Any], *args: Any, **kwargs: Any) -> str:
        value = bindparam.effective_value
        if bindparam.expanding:
            return "(" + ", ".join(map(self._render, value or ())) + ")"
        return self._render(value)

    def _render(self, value: Any) -> str:
        match value:
            case None:
                return "NULL"
            case str():
                return f"?{self.texts.setdefault(value, len(self.texts) + 1)}"
            case bytes():
                return f"CAST(x'{value.hex()}' AS TEXT)" if isinstance(value, RawText) else f"x'{value.hex()}'"
            case int():
                return str(int(value)) if value >= 0 else f"({int(value)})"
            case float() if math.isfinite(value):
                return f"({float(value)!r})"
        raise TypeError(f"a {type(value).__name__} cannot be sent to D1")


class _Dialect(SQLiteDialect):
    statement_compiler = _Compiler
    supports_statement_cache = False


_DIALECT = _Dialect(paramstyle="named")


def compile_statement(statement: Statement) -> Compiled:
    """Compile a statement, and refuse it if D1 would. Local engines are more lenient than D1 itself."""
    if isinstance(statement, str):
        sql, params = statement, []
    else:
        compiler = statement.compile(dialect=_DIALECT)
        sql, params = compiler.string, list(getattr(compiler, "texts", ()))
    if refused := _REFUSED_BY_D1.match(sql):
        raise DatabaseError(f"D1 does not allow {refused[1].upper()}.")
    if len(params) > MAX_PARAMETERS:
        raise DatabaseError(f"A statement has {len(params)} parameters; D1 allows {MAX_PARAMETERS}.")
    if len(sql.encode()) > MAX_SQL_BYTES:
        raise DatabaseError(f"A statement is longer than D1's limit of {MAX_SQL_BYTES:,} bytes.")
    if any(len(param.encode()) > MAX_VALUE_BYTES for param in params):
        raise DatabaseError(f"A value is larger than D1's limit of {MAX_VALUE_BYTES:,} bytes.")
    return Compiled(sql, params)


def to_json(value: Any) -> str:
    """Compact JSON that is always valid UTF-8: an unpaired surrogate is written as an escape."""
    text = _encode(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def json_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> sa.Subquery:
    """Rows as a subquery to select from. They travel as JSON, which keeps their types and needs few parameters.

    An `INSERT … SELECT` from it needs a WHERE clause before ON CONFLICT: use `.where(sa.true())`.
    """
    parts = _pack(rows)
    # SQLite before 3.45 ends a JSON string at \u0000, so NUL travels as an escape of our own.
    has_nul = any("\\u0000" in part for part in parts)
    if has_nul:
        parts = _pack([[_escape_nul(value) for value in row] for row in rows])
    bound: list[Any] = [sa.bindparam(f"part{number}", part, unique=True) for number, part in enumerate(parts)]
    values = ", ".join(f"(:part{number})" for number in range(len(parts)))
    source = sa.text(f"(VALUES {values}) AS part, json_each(part.column1) AS item").bindparams(*bound)
    has_bytes = any('{"blob":' in part or '{"raw_text":' in part for part in parts)
    fields: list[Any] = [
        sa.literal_column(_field(place, has_nul, has_bytes)).label(name) for place, name in enumerate(columns)
    ]
    return sa.select(*fields).select_from(source).subquery()


def row_bytes(row: Sequence[Any]) -> int:
    """The most that one row takes of a parameter of `json_rows`."""
    return len(to_json([_escape_nul(value) for value in row]).encode())


def insert_rows(table: sa.TableClause, rows: Sequence[Mapping[str, Any]], /, **common: Any) -> Insert:
    """An INSERT of any number of rows, all with the same columns, to which ON CONFLICT can be added.

    `common` gives further columns that have one value in every row.
    """
    columns = list(rows[0]) if rows else [table.c[0].name]
    return insert_tuples(table, columns, [[row[column] for column in columns] for row in rows], **common)


def insert_tuples(
    table: sa.TableClause, columns: Sequence[str], rows: Sequence[Sequence[Any]], /, **common: Any
) -> Insert:
    """`insert_rows`, without a dict for each row. A NULL or short word that fills a column is sent once."""
    by_column = dict(zip(columns, zip(*rows, strict=True), strict=False))
    if shared := {name: values[0] for name, values in list(by_column.items())[1:] if _are_all_one(values)}:
        columns, common = [name for name in columns if name not in shared], shared | common
        rows = list(zip(*map(by_column.__getitem__, columns), strict=True))
    source = json_rows(columns, rows)
    return insert(table).from_select(
        [*columns, *common], sa.select(source, *map(sa.literal, common.values())).where(sa.true())
    )


def _are_all_one(values: Sequence[Any]) -> bool:
    first = values[0]
    is_short_word = type(first) is str and len(first) < 10 and first.isalnum() and len(values) > 100
    return (first is None or is_short_word) and first == values[-1] and values.count(first) == len(values)


def among(columns: Sequence[sa.ColumnElement[Any]], rows: Sequence[Sequence[Any]]) -> sa.ColumnElement[bool]:
    """`(a, b) IN rows`, for any number of rows."""
    wanted = json_rows([f"c{position}" for position in range(len(columns))], rows)
    return (sa.tuple_(*columns) if len(columns) > 1 else columns[0]).in_(sa.select(wanted))


def _pack(rows: Sequence[Sequence[Any]]) -> list[str]:
    text = to_json(rows)
    if len(rows) < 2 or len(text.encode()) <= MAX_VALUE_BYTES:
        return [text]
    middle = len(rows) // 2
    return _pack(rows[:middle]) + _pack(rows[middle:])


def _escape_nul(value: Any) -> Any:
    return value.replace("\x01", "\x01\x02").replace("\x00", "\x01\x03") if isinstance(value, str) else value


def _field(position: int, has_nul: bool, has_bytes: bool) -> str:
    field, blob, raw = (f"json_extract(item.value, '$[{position}]{tag}')" for tag in ("", ".blob", ".raw_text"))
    if has_nul:
        restored = f"replace(replace({field}, char(1, 3), char(0)), char(1, 2), char(1))"
        field = f"iif(typeof({field}) = 'text', {restored}, {field})"
    return f"coalesce(unhex({blob}), CAST(unhex({raw}) AS TEXT), {field})" if has_bytes else field
