"""Whole tables of `ops`, out and in, a page at a time. Some rows are near a megabyte, so pages are bounded in size."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from resources.database.base import Database
from resources.database.statements import ROWS_PER_STATEMENT, insert_rows
from resources.ops.schema import ops_columns, ops_table

PAGE_CHARACTERS = 5_000_000


def primary_keys(ops: Database, tables: Sequence[str]) -> dict[str, list[str]]:
    described = ops.batch(f"PRAGMA table_info({table})" for table in tables)
    keys = (sorted((column["pk"], column["name"]) for column in result.dicts() if column["pk"]) for result in described)
    return {table: [name for _, name in key] or ["rowid"] for table, key in zip(tables, keys, strict=True)}


def read_all(ops: Database, name: str, key_columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    table, width = ops_table(name), len(ops_columns()[name])
    key: list[sa.ColumnClause[Any]] = [sa.column(column) for column in key_columns]
    places = [column.label(f"key_{position}") for position, column in enumerate(key)]
    size = sum((sa.func.coalesce(sa.func.length(column), 0) for column in table.c), start=sa.literal(0))
    after: sa.ColumnElement[bool] = sa.true()
    while True:
        # The window sees only keys and sizes: sorting whole rows would take D1's memory.
        sizes = sa.select(*places, size.label("size")).select_from(table).where(after)
        ahead = sizes.order_by(*key).limit(ROWS_PER_STATEMENT).subquery()
        order = [ahead.c[place.name] for place in places]
        before = sa.func.sum(ahead.c.size).over(order_by=order) - ahead.c.size
        running = sa.select(*order, before.label("before")).subquery()
        fitting = sa.select(*running.c[: len(key)]).where(running.c.before < PAGE_CHARACTERS)
        rows = ops.execute(sa.select(table, *places).where(sa.tuple_(*key).in_(fitting)).order_by(*key)).rows
        if not rows:
            return
        yield from (row[:width] for row in rows)
        after = sa.tuple_(*key) > sa.tuple_(*map(sa.literal, rows[-1][width:]))


def write_all(ops: Database, name: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    """A row that is there already stays as it is."""
    count = 0
    for page in _pages(rows):
        named = [dict(zip(columns, row, strict=True)) for row in page]
        ops.execute(insert_rows(ops_table(name), named).on_conflict_do_nothing())
        count += len(page)
    return count


def _pages(rows: Iterable[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    page: list[Sequence[Any]] = []
    size = 0
    for row in rows:
        page.append(row)
        size += sum(len(value) for value in row if isinstance(value, str))
        if len(page) == ROWS_PER_STATEMENT or size >= PAGE_CHARACTERS:
            yield page
            page, size = [], 0
    if page:
        yield page
