"""Whole tables of `ops`, out and in, a page at a time. Some rows are near a megabyte, so pages are bounded in size."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from resources.database.base import Database
from resources.database.paging import CHARACTERS_PER_PAGE, Scan, read_all
from resources.database.statements import ROWS_PER_STATEMENT, insert_rows


def primary_keys(ops: Database, tables: Sequence[str]) -> dict[str, list[str]]:
    described = ops.batch(f"PRAGMA table_info({table})" for table in tables)
    keys = (sorted((column["pk"], column["name"]) for column in result.dicts() if column["pk"]) for result in described)
    return {table: [name for _, name in key] or ["rowid"] for table, key in zip(tables, keys, strict=True)}


def read_table(ops: Database, table: sa.TableClause, key_columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    key: list[sa.ColumnClause[Any]] = [sa.column(column) for column in key_columns]
    length = sum((sa.func.coalesce(sa.func.length(column), 0) for column in table.c), start=sa.literal(0))
    return (row[len(key) :] for row in read_all(ops, Scan(sa.select(*key, table), key, length)))


def write_table(ops: Database, table: sa.TableClause, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
    """A row that is there already stays as it is."""
    count = 0
    for page in _pages(rows):
        named = [dict(zip(columns, row, strict=True)) for row in page]
        ops.execute(insert_rows(table, named).on_conflict_do_nothing())
        count += len(page)
    return count


def _pages(rows: Iterable[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    page: list[Sequence[Any]] = []
    size = 0
    for row in rows:
        page.append(row)
        size += sum(len(value) for value in row if isinstance(value, str))
        if len(page) == ROWS_PER_STATEMENT or size >= CHARACTERS_PER_PAGE:
            yield page
            page, size = [], 0
    if page:
        yield page
