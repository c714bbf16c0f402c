"""The app's tables as the database itself describes them: columns, keys, foreign keys and triggers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from assets.storage.affinity import Affinity, affinity_of, ascii_lower
from assets.storage.catalogue import Column, Schema
from resources.database.base import Database
from resources.database.statements import to_json
from resources.services import Services

_NAME = r"""["'`\[]?(\w+)["'`\]]?"""
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*"|`[^`]*`)|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_INNERMOST = re.compile(r"'[^']*'|\([^()']*\)")
_EVENT = re.compile(r"\b(INSERT|UPDATE|DELETE)\s+(?:ON|OF)\b", re.IGNORECASE)
_SETS_TIME = re.compile(
    rf"{_NAME}\s*=\s*[\s(]*(?:cast[\s(]*|round[\s(]*)*(?:current_(?:time|date)|(?:date|strf|julian|unix)\w*\s*\()",
    re.IGNORECASE,
)
_DELETES_FROM = re.compile(rf"\bDELETE\s+FROM\s+{_NAME}", re.IGNORECASE)
_INSERTS_INTO = re.compile(rf"\b(?:INSERT|REPLACE)\s+(?:OR\s+\w+\s+)?INTO\s+{_NAME}", re.IGNORECASE)
_UPDATES = re.compile(rf"\bUPDATE\s+(?:OR\s+\w+\s+)?{_NAME}\s+SET\b([^;]*)", re.IGNORECASE)
_ASSIGNED = re.compile(rf"(?:^|,)\s*{_NAME}\s*=")
ROWID = "_rowid_"  # Of its three names, the one that a column is least likely to have taken.


@cache
def folded(name: str) -> str:
    """A table's or a column's name, in the one spelling that this module uses."""
    return ascii_lower(name)


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


class UniqueIndex(NamedTuple):
    collations: dict[str, str]  # By column.
    is_partial: bool


class Reference(NamedTuple):
    """A foreign key or a lookup, as far as the order of writing goes."""

    parent: str
    columns: tuple[str, ...]
    may_wait: bool  # Its columns can be NULL until the parent is there.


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
    index_sql: list[str] = field(default_factory=list)
    unique_indexes: list[UniqueIndex] = field(default_factory=list)  # Those on plain columns, for a declared table.

    @cached_property
    def column(self) -> dict[str, dict[str, Any]]:
        return {folded(column["name"]): column for column in self.columns}

    @cached_property
    def generated_id(self) -> str | None:
        """The column that SQLite numbers by itself."""
        is_one = len(self.primary_key) == 1 and not re.search(r"\bWITHOUT\s+ROWID\b", self._options, re.IGNORECASE)
        return self.primary_key[0] if is_one and self.column[self.primary_key[0]]["type"].upper() == "INTEGER" else None

    @cached_property
    def is_virtual(self) -> bool:
        return self.sql.upper().startswith("CREATE VIRTUAL")

    def is_primary_key(self, columns: Iterable[str]) -> bool:
        return set(map(folded, columns)) == set(self.whole.key)

    def is_unique(self, columns: Collection[str]) -> bool:
        """Whether the table itself keeps two rows from having the same values in just these columns."""
        return self.is_primary_key(columns) or self._index_on(columns) is not None

    def collations(self, columns: Collection[str]) -> dict[str, str]:
        """By which the table tells rows apart in these columns."""
        index = self._index_on(columns)
        return index.collations if index else {name: self.collation(name) or "BINARY" for name in columns}

    def affinity(self, column: str) -> Affinity:
        return self._affinities[column]

    def is_nullable(self, column: str) -> bool:
        return not (self.column[column]["notnull"] or self.column[column]["pk"])

    def _index_on(self, columns: Collection[str]) -> UniqueIndex | None:
        names = set(map(folded, columns))
        fitting = [index for index in self.unique_indexes if not index.is_partial and index.collations.keys() == names]
        # Of two, the one that ignores case is the stricter.
        return min(fitting, key=lambda index: list(index.collations.values()).count("BINARY"), default=None)

    @cached_property
    def _affinities(self) -> dict[str, Affinity]:
        is_strict = "STRICT" in self._options.upper()
        return {name: affinity_of(column["type"], is_strict=is_strict) for name, column in self.column.items()}

    @property
    def _options(self) -> str:
        return self.sql.rpartition(")")[2]

    @cached_property
    def primary_key(self) -> list[str]:
        return [folded(column["name"]) for column in sorted(self.columns, key=lambda c: c["pk"]) if column["pk"]]

    @cached_property
    def leading_columns(self) -> set[str]:
        """Those by which rows can be found through an index."""
        whole = (sql for sql in self.index_sql if not re.search(r"\)\s*WHERE\b", sql, re.IGNORECASE))
        created = (found[1] for sql in whole if (found := re.search(rf"\(\s*{_NAME}(?=[\s,)])", sql)))
        unique = (next(iter(index.collations)) for index in self.unique_indexes if not index.is_partial)
        return {*self.primary_key[:1], *map(folded, created), *unique}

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

    def triggers_change(self, table: Schema) -> bool:
        """Whether this one's triggers may change what a comparison of a table sees."""
        name = folded(table.name)
        named = (each for sql in self.triggers for verb in (_DELETES_FROM, _INSERTS_INTO) for each in verb.findall(sql))
        compared = set(map(folded, table.names)) - (self.stamped if name == self.name else set())
        return name in map(folded, named) or not compared.isdisjoint(self.sets_by_trigger(name))

    def has_trigger_on(self, column: str) -> bool:
        return any(re.search(rf"\b{re.escape(column)}\b", sql, re.IGNORECASE) for sql in self.triggers)

    def collation(self, column: str) -> str | None:
        pattern = rf",\W*{re.escape(column)}\b[^,]*?\bCOLLATE\s+\W?(NOCASE|RTRIM)"
        return found[1].upper() if (found := re.search(pattern, self._definitions, re.IGNORECASE)) else None

    @cached_property
    def _definitions(self) -> str:
        """Each after a comma, and without what it has in brackets or quotes."""
        text, count = "," + self.sql.partition("(")[2], 1
        while count:
            text, count = _INNERMOST.subn(" ", text)
        return text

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
            names = [table.name, *(lookup.table for lookup in table.lookups.values())]
            self._wanted[table.database].update(map(folded, names))
        self._read: dict[str, dict[str, TableInfo]] = {}

    def tables(self, database: str) -> dict[str, TableInfo]:
        """Those that were asked for, and all that have a foreign key or are named by one."""
        if database not in self._read:
            self._read[database] = _describe(self._services.database(database), self._wanted[database])
        return self._read[database]

    def of(self, table: Schema) -> TableInfo | None:
        return self.tables(table.database).get(folded(table.name))

    def parents_first(self, tables: Sequence[Schema]) -> list[Schema]:
        """Of tables that refer to each other in a ring, one goes first whose references can wait."""
        ordered: list[Schema] = []
        while waiting := [table for table in tables if table not in ordered]:
            free = [table for table in waiting if not any(self.refers(table, other) for other in waiting)]
            ordered += free or [min(waiting, key=lambda table: self._hindrance(table, waiting))]
        return ordered

    def refers(self, child: Schema, parent: Schema) -> bool:
        return bool(self.references(child, parent))

    def references(self, child: Schema, parent: Schema) -> list[Reference]:
        """One table's foreign keys and lookups to another."""
        info, name = self.of(child), folded(parent.name)
        if not info or child.database != parent.database or info.name == name:
            return []
        links = [(key.parent, key.columns) for key in info.parents]
        links += [(folded(lookup.table), (folded(child.names[at]),)) for at, lookup in child.lookups.items()]
        free = set(map(folded, child.names)) - set(map(folded, child.key))
        return [
            Reference(name, columns, all(column in free and info.is_nullable(column) for column in columns))
            for table, columns in links
            if table == name
        ]

    def _hindrance(self, table: Schema, waiting: Sequence[Schema]) -> tuple[bool, bool]:
        must_wait = any(not each.may_wait for other in waiting for each in self.references(table, other))
        return must_wait, not any(self.refers(other, table) for other in waiting)


def _describe(database: Database, wanted: set[str]) -> dict[str, TableInfo]:
    master = "SELECT type, lower(tbl_name), sql FROM sqlite_master WHERE sql IS NOT NULL"
    pragmas = [_pragma("table_xinfo", name) for name in wanted]
    found, indexed, *described = database.batch([master, _unique_columns(wanted), *pragmas])
    columns, written = dict(zip(wanted, described, strict=True)), defaultdict(list)
    for kind, name, sql in found.rows:
        written[kind, name].append(_QUOTED_OR_COMMENT.sub(lambda match: match[1] or " ", sql))
    sources = {name: sql for (kind, name), (sql, *_) in written.items() if kind == "table"}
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
            written["trigger", name],
            index_sql=written["index", name],
            unique_indexes=_unique_indexes([row[1:] for row in indexed.rows if row[0] == name]),
        )
        for name, result in columns.items()
        if result.rows
    }
    for child, result in references.items():
        for key in _foreign_keys(child, result.dicts(), tables):
            tables[child].parents.append(key)
            tables[key.parent].children.append(key)
    return tables


def _unique_columns(tables: Collection[str]) -> sa.TextClause:
    return sa.text(
        "SELECT named.value, list.name, list.partial, part.name, part.coll FROM json_each(:tables) AS named, "
        'pragma_index_list(named.value) AS list, pragma_index_xinfo(list.name) AS part WHERE list."unique" AND part.key'
    ).bindparams(tables=to_json(sorted(tables)))


def _unique_indexes(parts: Sequence[Sequence[Any]]) -> list[UniqueIndex]:
    indexes: dict[str, UniqueIndex] = {}
    for name, is_partial, column, collation in parts:
        indexes.setdefault(name, UniqueIndex({}, bool(is_partial))).collations[folded(column or "")] = collation.upper()
    return [index for index in indexes.values() if "" not in index.collations]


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
    return f"PRAGMA {name}({quoted(table)})"
