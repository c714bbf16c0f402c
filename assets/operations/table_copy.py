"""Whole tables of `ops`, out to a SQLite file and in from one.

Between two files SQLite copies them itself, which is several times faster. Otherwise they travel through the database
seam a page at a time. Some rows are near a megabyte, so pages are bounded in size.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from resources.database.base import Database
from resources.database.paging import CHARACTERS_PER_PAGE, Scan, read_all
from resources.database.sqlite import SqliteDatabase
from resources.database.statements import ROWS_PER_STATEMENT, insert_tuples
from resources.errors import DatabaseError, sqlite_advice


def primary_keys(ops: Database, tables: Sequence[str]) -> dict[str, list[str]]:
    described = ops.batch(f"PRAGMA table_info({table})" for table in tables)
    keys = (sorted((column["pk"], column["name"]) for column in result.dicts() if column["pk"]) for result in described)
    return {table: [name for _, name in key] or ["rowid"] for table, key in zip(tables, keys, strict=True)}


def copy_out(ops: Database, tables: Mapping[str, sa.TableClause], copy: sqlite3.Connection) -> dict[str, int]:
    """Makes the tables in `copy`, which must take URIs. Returns the number of rows in each."""
    keys, counts = primary_keys(ops, list(tables)), {}
    if isinstance(ops, SqliteDatabase):
        copy.execute("ATTACH ? AS ops", [read_only(ops.path)])
    for name, table in tables.items():
        copy.execute(f"CREATE TABLE {name} ({(columns := quoted(table.c.keys()))})")
        if isinstance(ops, SqliteDatabase):
            done = copy.execute(f"INSERT INTO main.{name} SELECT {columns} FROM ops.{name}")
        else:
            insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(table.c))})"
            done = copy.executemany(insert, _read_table(ops, table, keys[name]))
        counts[name] = done.rowcount
    return counts


def copy_in(ops: Database, file: Path, tables: Mapping[str, list[str]], wanted: Mapping[str, str]) -> dict[str, int]:
    """These columns of the rows that meet their table's condition in `wanted`. One that is there already stays."""
    counts = {}
    with closing(sqlite3.connect(read_only(file), uri=True)) as copy:
        for name, columns in tables.items():
            rows = f"{name} WHERE {wanted.get(name, 'true')}"
            [counts[name]] = copy.execute(f"SELECT count(*) FROM {rows}").fetchone()
            if not counts[name]:
                continue
            if isinstance(ops, SqliteDatabase):
                _insert_directly(ops, file, f"{name} ({quoted(columns)}) SELECT {quoted(columns)} FROM saved.{rows}")
            else:
                table = sa.table(name, *map(sa.column, columns))
                for page in _pages(copy.execute(f"SELECT {quoted(columns)} FROM {rows}")):
                    ops.execute(insert_tuples(table, columns, page).on_conflict_do_nothing())
    return counts


def quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def read_only(file: Path) -> str:
    return f"{file.resolve().as_uri()}?mode=ro"


def _read_table(ops: Database, table: sa.TableClause, key_columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    key: list[sa.ColumnClause[Any]] = [sa.column(column) for column in key_columns]
    length = sum((sa.func.coalesce(sa.func.length(column), 0) for column in table.c), start=sa.literal(0))
    return (row[len(key) :] for row in read_all(ops, Scan(sa.select(*key, table), key, length)))


def _insert_directly(ops: SqliteDatabase, file: Path, rows: str) -> None:
    """On a connection of its own, since the seam keeps to what D1 allows."""
    try:
        with closing(sqlite3.connect(ops.path.resolve().as_uri(), timeout=15, uri=True)) as connection, connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("ATTACH ? AS saved", [read_only(file)])
            connection.execute(f"INSERT INTO main.{rows} ON CONFLICT DO NOTHING")
    except sqlite3.Error as error:
        raise DatabaseError(f"Database {ops.name} ({ops.path}): {error}.{sqlite_advice(error)}") from None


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
