"""Exact integers from D1, whose replies pass through JavaScript's numbers and lose the digits past 2^53."""

import secrets
from typing import Any

import sqlalchemy as sa

from resources.database.statements import Statement
from resources.javascript import MAX_SAFE_INTEGER

_TAG = secrets.token_hex(8)  # Random, so that no stored text can pass for a number.


def with_integers_as_text(statement: Statement) -> Statement:
    """A query whose tables' columns give each large integer as tagged text."""
    if not isinstance(statement, sa.Select):
        return statement
    columns = [_tagged(column) if _is_of_a_table(column) else column for column in statement.selected_columns]
    return statement.with_only_columns(*columns, maintain_column_froms=True)


def exact_value(value: Any) -> Any:
    """What a value in a reply stands for."""
    if type(value) is str:
        return int(value[len(_TAG) :]) if value.startswith(_TAG) else value
    if type(value) is int:
        return value if -MAX_SAFE_INTEGER <= value <= MAX_SAFE_INTEGER else float(value)
    return bytes(value) if type(value) is list else value  # A BLOB comes as numbers.


def _is_of_a_table(column: sa.ColumnElement[Any]) -> bool:
    """Or worked out from one, under a name of its own."""
    return getattr(column, "table", None) is not None or isinstance(column, sa.Label)


def _tagged(column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    is_integer = sa.func.typeof(column) == sa.literal_column("'integer'")
    is_large = is_integer & ~sa.cast(column, sa.Integer).between(-MAX_SAFE_INTEGER, MAX_SAFE_INTEGER)
    return sa.func.iif(is_large, sa.literal_column(f"'{_TAG}'").op("||")(column), column).label(column.name)
