"""The `ops` schema: the files in `migrations/` define its tables, and `triggers.sql` the fleet's triggers.

A migration may stop halfway or run twice, so each of its statements must be safe to repeat. SQLite has no such form of
`ALTER TABLE … ADD COLUMN`, so that one is left out when the column is there.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from resources.database.base import Database
from resources.digest import digest
from resources.errors import DatabaseError, UsageError

_MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
_TRIGGERS = Path(__file__).with_name("triggers.sql")
_APPLIED = sa.table("edgekeeper_migrations", sa.column("name"))
_ADD_COLUMN = re.compile(r"ALTER TABLE (\w+) ADD COLUMN (\w+)")
_CREATE_TRIGGER = re.compile(r"CREATE TRIGGER (\w+)(.*)", re.DOTALL)
_TRIGGER_NAMES = """SELECT name FROM sqlite_master
WHERE type = 'trigger'
AND tbl_name IN ('servers', 'hosts', 'opt_outs', 'rounds', 'jobs', 'runs', 'attestations', 'samples')"""
# One row for each change that a run has made, or meant to. The first migrations know a table of this name.
_JOURNAL_VIEW = """CREATE VIEW IF NOT EXISTS journal AS
SELECT run_id, pair, table_name, action, row_key, shard, coalesce(entry.state, request.state) AS state, written_at
FROM journal_requests AS request JOIN journal_rows AS entry ON entry.request = request.id"""
_HAS_VIEW = "SELECT 1 FROM sqlite_master WHERE type = 'view' AND name = 'journal'"


def migrate(ops: Database) -> list[str]:
    """Apply the migrations and triggers that are missing. Returns the migrations' names."""
    create = f"CREATE TABLE IF NOT EXISTS {_APPLIED.name} (name TEXT PRIMARY KEY)"
    _, recorded, triggers, view = ops.batch([create, sa.select(_APPLIED), _TRIGGER_NAMES, _HAS_VIEW])
    applied = {name for (name,) in recorded.rows}
    if unknown := applied - {file.stem for file in _MIGRATIONS}:
        raise UsageError(f"The ops database is from a newer Edgekeeper (migration {max(unknown)}). Upgrade this one.")
    missing = [file for file in _MIGRATIONS if file.stem not in applied]
    if missing and view.rows:
        ops.execute("DROP VIEW IF EXISTS journal")
    for file in missing:
        apply_migration(ops, file)
    if missing or not view.rows:
        ops.execute(_JOURNAL_VIEW)
    if missing or {name for (name,) in triggers.rows} != set(_triggers(_TRIGGERS)):
        apply_triggers(ops, _TRIGGERS)
    return [file.stem for file in missing]


def apply_migration(ops: Database, file: Path) -> None:
    statements = list(_statements(file))
    done = insert(_APPLIED).values(name=file.stem).on_conflict_do_nothing()
    present = _columns_added(ops, statements)
    while True:
        try:
            ops.batch([*(statement for statement in statements if statement not in present), done])
            return
        except DatabaseError:  # Another process, or a try whose reply was lost, may have done some or all of it.
            if ops.execute(sa.select(_APPLIED).where(_APPLIED.c.name == file.stem)).rows:
                return
            earlier, present = present, _columns_added(ops, statements)
            if present == earlier:
                raise


def apply_triggers(ops: Database, file: Path) -> None:
    """Make the file's triggers the only ones on the fleet's tables, while other processes go on claiming.

    A claim that fired no trigger would leave its server due, so all are created before any is dropped.
    """
    wanted = _triggers(file)
    outdated = [name for (name,) in ops.execute(_TRIGGER_NAMES).rows if name not in wanted]
    ops.batch([*wanted.values(), *(f'DROP TRIGGER IF EXISTS "{name}"' for name in outdated)])


def ops_table(name: str) -> sa.TableClause:
    """A table to build statements with."""
    return sa.table(name, *map(sa.column, ops_columns()[name]))


@cache
def ops_columns() -> dict[str, dict[str, str]]:
    """Each table's columns and their declared types, after all migrations."""
    tables: dict[str, dict[str, str]] = {}
    with closing(sqlite3.connect(":memory:")) as scratch:
        for file in _MIGRATIONS:
            scratch.executescript(file.read_text("utf-8"))
        query = "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        for table, column, declared in scratch.execute(query):
            tables.setdefault(table, {})[column] = declared
    return tables


def _triggers(file: Path) -> dict[str, str]:
    """Each trigger's statement, by a name that ends in a digest of its text, so that an edit makes a new trigger."""
    triggers = {}
    for statement in _statements(file):
        found = _CREATE_TRIGGER.fullmatch(statement)
        assert found, f"{file.name} may hold only triggers."
        name = f"{found[1]}_{digest(statement)[:8]}"
        triggers[name] = f"CREATE TRIGGER IF NOT EXISTS {name}{found[2]}"
    return triggers


def _columns_added(ops: Database, statements: list[str]) -> set[str]:
    """The statements that would add a column which exists."""
    additions = [found for statement in statements if (found := _ADD_COLUMN.match(statement))]
    described = ops.batch(f"PRAGMA table_info({found[1]})" for found in additions)
    return {
        found.string
        for found, columns in zip(additions, described, strict=True)
        if any(column["name"] == found[2] for column in columns.dicts())
    }


def _statements(file: Path) -> Iterator[str]:
    statement = ""
    for line in file.read_text("utf-8").splitlines(keepends=True):
        if not line.lstrip().startswith("--"):
            statement += line
        if sqlite3.complete_statement(statement):
            yield statement.strip()
            statement = ""
