"""The app's tables as the database itself describes them: columns, keys, foreign keys and triggers."""

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from assets.storage.catalogue import Column, Schema
from resources.database.base import Database
from resources.services import Services

_NAME = r"""["'`\[]?(\w+)["'`\]]?"""
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
_EVENT = re.compile(r"\b(INSERT|UPDATE|DELETE)\s+(?:ON|OF)\b", re.IGNORECASE)
_SETS_TIME = re.compile(
    rf"{_NAME}\s*=\s*[\s(]*(?:cast[\s(]*|round[\s(]*)*(?:current_(?:time|date)|(?:date|strf|julian|unix)\w*\s*\()",
    re.IGNORECASE,
)
_DELETES_FROM = re.compile(rf"\bDELETE\s+FROM\s+{_NAME}", re.IGNORECASE)
_INSERTS_INTO = re.compile(rf"\b(?:INSERT|REPLACE)\s+(?:OR\s+\w+\s+)?INTO\s+{_NAME}", re.IGNORECASE)
_UPDATES = re.compile(rf"\bUPDATE\s+(?:OR\s+\w+\s+)?{_NAME}\s+SET\b([^;]*)", re.IGNORECASE)
_ASSIGNED = re.compile(rf"(?:^|,)\s*{_NAME}\s*=")
_ASCII_CAPITALS = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
ROWID = "_rowid_"  # Of its three names, the one that a column is least likely to have taken.


@cache
def folded(name: str) -> str:
    """In lower case as SQLite has it: to SQLite, `É` and `é` are two names."""
    return name.translate(_ASCII_CAPITALS)


@dataclass(frozen=True)
class ForeignKey:
    """Names are in lower case throughout this module, since SQLite ignores theirs."""

    child: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    on_delete: str
    on_update: str


@dataclass
class TableInfo:
    name: str
    sql: str
    columns: list[dict[str, Any]]  # From `PRAGMA table_xinfo`.
    triggers: list[str]
    parents: list[ForeignKey] = field(default_factory=list)
    children: list[ForeignKey] = field(default_factory=list)

    @cached_property
    def primary_key(self) -> list[str]:
        return [folded(column["name"]) for column in sorted(self.columns, key=lambda c: c["pk"]) if column["pk"]]

    @cached_property
    def whole(self) -> Schema:
        """Every column that can be written. A table with no primary key goes by its rowid."""
        names = [folded(column["name"]) for column in self.columns if not column["hidden"]]
        names = names if self.primary_key else [ROWID, *names]
        return Schema(name=self.name, columns=[Column(name) for name in names], key=self.primary_key or [ROWID])

    @cached_property
    def stamped(self) -> frozenset[str]:
        """The columns that a trigger sets to the time of each write, and which therefore never equal their source."""
        own = (sets for sql in self.triggers for name, sets in _UPDATES.findall(sql) if folded(name) == self.name)
        return frozenset(folded(name) for sets in own for name in _SETS_TIME.findall(sets))

    @cached_property
    def emptied_by_triggers(self) -> list[str]:
        """The tables that lose rows when one of this table's is deleted, and do not get them back with it."""

        def targets(event: str, pattern: re.Pattern[str]) -> set[str]:
            fired = (sql for sql in self.triggers if (found := _EVENT.search(sql)) and found[1].upper() == event)
            return {folded(name) for sql in fired for name in pattern.findall(sql)}

        return sorted(targets("DELETE", _DELETES_FROM) - targets("INSERT", _INSERTS_INTO))

    def sets_by_trigger(self, table: str) -> set[str]:
        """The columns of a table that this one's triggers update."""
        updates = (sets for sql in self.triggers for name, sets in _UPDATES.findall(sql) if folded(name) == table)
        return {folded(name) for sets in updates for name in _ASSIGNED.findall(sets)}

    def has_trigger_on(self, column: str) -> bool:
        return any(re.search(rf"\b{re.escape(column)}\b", sql, re.IGNORECASE) for sql in self.triggers)

    def collation(self, column: str) -> str | None:
        found = re.search(rf"\b{re.escape(column)}\b[^,]*?COLLATE\s+\W?(NOCASE|RTRIM)", self.sql, re.IGNORECASE)
        return found[1].upper() if found else None

    @cached_property
    def resolves_conflicts(self) -> bool:
        """A plain write to such a table can replace another row."""
        return re.search(r"\bON\s+CONFLICT\b", self.sql, re.IGNORECASE) is not None


class Introspection:
    """Reads each database's schema once, when it is first asked for."""

    def __init__(self, services: Services, tables: Iterable[Schema]) -> None:
        self._services = services
        self._wanted: dict[str, set[str]] = defaultdict(set)
        for table in tables:
            self._wanted[table.database].add(folded(table.name))
        self._read: dict[str, dict[str, TableInfo]] = {}

    def tables(self, database: str) -> dict[str, TableInfo]:
        """Those that were asked for, and all that have a foreign key or are named by one."""
        if database not in self._read:
            self._read[database] = _describe(self._services.database(database), self._wanted[database])
        return self._read[database]

    def of(self, table: Schema) -> TableInfo | None:
        return self.tables(table.database).get(folded(table.name))

    def parents_first(self, tables: Sequence[Schema]) -> list[Schema]:
        """Tables that refer to each other in a ring keep their given order."""
        ordered: list[Schema] = []
        while waiting := [table for table in tables if table not in ordered]:
            free = [table for table in waiting if not any(self.refers(table, other) for other in waiting)]
            ordered += free or waiting[:1]
        return ordered

    def refers(self, child: Schema, parent: Schema) -> bool:
        """Whether one table has a foreign key to another."""
        info, name = self.of(child), folded(parent.name)
        is_other = child.database == parent.database and folded(child.name) != name
        return bool(is_other and info and any(key.parent == name for key in info.parents))


def _describe(database: Database, wanted: set[str]) -> dict[str, TableInfo]:
    master = "SELECT type, lower(tbl_name), sql FROM sqlite_master WHERE type IN ('table', 'trigger')"
    found, *described = database.batch([master, *(_pragma("table_xinfo", name) for name in wanted)])
    columns = dict(zip(wanted, described, strict=True))
    sources = {name: _COMMENT.sub(" ", sql) for kind, name, sql in found.rows if kind == "table"}
    children = [name for name, sql in sources.items() if "REFERENCES" in sql.upper()]
    references = dict(zip(children, database.batch(_pragma("foreign_key_list", n) for n in children), strict=True))
    parents = {folded(row["table"]) for result in references.values() for row in result.dicts()}
    related = sorted({*children, *parents} - wanted)
    columns |= zip(related, database.batch(_pragma("table_xinfo", name) for name in related), strict=True)
    tables = {
        name: TableInfo(
            name,
            sources.get(name, ""),
            result.dicts(),
            [_COMMENT.sub(" ", sql) for kind, owner, sql in found.rows if kind == "trigger" and owner == name],
        )
        for name, result in columns.items()
        if result.rows
    }
    for child, result in references.items():
        for key in _foreign_keys(child, result.dicts(), tables):
            tables[child].parents.append(key)
            tables[key.parent].children.append(key)
    return tables


def _foreign_keys(child: str, rows: list[dict[str, Any]], tables: dict[str, TableInfo]) -> Iterable[ForeignKey]:
    for number in sorted({row["id"] for row in rows}):
        parts = sorted((row for row in rows if row["id"] == number), key=lambda row: row["seq"])
        if parent := tables.get(folded(parts[0]["table"])):
            yield ForeignKey(
                child,
                tuple(folded(part["from"]) for part in parts),
                parent.name,
                tuple([folded(part["to"]) for part in parts if part["to"]] or parent.primary_key),
                parts[0]["on_delete"],
                parts[0]["on_update"],
            )


def _pragma(name: str, table: str) -> str:
    quoted = table.replace('"', '""')
    return f'PRAGMA {name}("{quoted}")'
