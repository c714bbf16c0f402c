"""Whether the app's tables exist in the shape that the catalogue needs. An app's table is never altered or dropped."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from assets.storage.affinity import Affinity
from assets.storage.catalogue import Lookup, Schema, Table
from assets.storage.introspection import Introspection, TableInfo, folded
from resources.errors import UsageError
from resources.services import Services
from resources.settings import Settings, setting_name

AnySchema = TypeVar("AnySchema", bound=Schema)


@dataclass(frozen=True)
class SchemaProblem:
    table: Schema
    message: str
    is_absent: bool = False


def is_named(settings: Settings, database: str) -> bool:
    """Beside a store on Cloudflare there is no default, so a database that is only observed may be left out."""
    stores = [settings.bucket or "", *settings.kv.values()]
    return database in settings.db or not any(address.startswith(("s3://", "kv://")) for address in stores)


def schema_problems(
    services: Services, tables: Sequence[Schema], introspection: Introspection | None = None
) -> list[SchemaProblem]:
    introspection, problems = introspection or Introspection(services, tables), []
    for table in tables:
        if not (info := introspection.of(table)):
            message = f"Table {table.name} does not exist in database {table.database}. Run `edgekeeper init`."
            problems.append(SchemaProblem(table, message, is_absent=True))
        elif faults := "; ".join(_faults(table, info, introspection.tables(table.database))):
            advice = f"Change its declaration, migrate it, or check {setting_name(f'db.{table.database}')}."
            problems.append(SchemaProblem(table, f"Table {table.name} in database {table.database} {faults}. {advice}"))
    return problems


def usable_tables(
    services: Services, tables: Sequence[AnySchema], introspection: Introspection | None = None
) -> list[AnySchema]:
    """The tables without the auxiliary ones that are absent. Any other problem stops the run before it writes."""
    problems = schema_problems(services, tables, introspection)
    for problem in problems:
        if not (problem.is_absent and isinstance(problem.table, Table) and problem.table.auxiliary):
            raise UsageError(problem.message)
    return [table for table in tables if all(problem.table is not table for problem in problems)]


def _faults(table: Schema, info: TableInfo, tables: Mapping[str, TableInfo]) -> Iterator[str]:
    if lacking := [name for name in table.names if folded(name) not in info.column]:
        yield f"lacks the column{'s' * (len(lacking) > 1)} {', '.join(lacking)}"
    if not isinstance(table, Table):
        return
    if not info.sql:
        yield "is a view, and only a table can be filled"
    declared = set(map(folded, table.names))
    for name, column in info.column.items():
        is_filled_in = column["hidden"] or column["dflt_value"] is not None or name == info.generated_id
        if name in declared and column["hidden"]:
            yield f"works out {name} by itself, so that column cannot be declared"
        elif name not in declared and not is_filled_in and not info.is_nullable(name):
            yield f"requires a column {name}, for which no object has a value"
    for name in (folded(column.name) for column in table.columns if column.assumes_ms):
        if name in info.column and _holds_dates(info, name):
            yield f'holds text in {name}, so say how a time is written there: stored = "sqlite", "iso" or "ms"'
    for at, lookup in table.lookups.items():
        yield from _lookup_faults(table.names[at], lookup, info, tables.get(folded(lookup.table)))


def _holds_dates(info: TableInfo, name: str) -> bool:
    default = info.column[name]["dflt_value"] or ""
    return info.affinity(name) is Affinity.TEXT or bool(
        re.match(r"(?i)current_(timestamp|date)|date(time)?\(", default)
    )


def _lookup_faults(name: str, lookup: Lookup, info: TableInfo, parent: TableInfo | None) -> Iterator[str]:
    if not parent:
        yield f"looks {name} up in {lookup.table}, which does not exist"
        return
    if lacking := [column for column in (*lookup.by, lookup.take) if folded(column) not in parent.column]:
        advice = " (name its id column with `take`)" if lacking == [lookup.take] else ""
        yield f"looks {name} up in {lookup.table}, which has no column {lacking[0]}{advice}"
    targets = {(key.parent, *key.parent_columns) for key in info.parents if key.columns == (folded(name),)}
    if targets and not lacking and (parent.name, folded(lookup.take)) not in targets:
        yield f"has {name} refer to {'.'.join(min(targets))}, but its lookup takes {lookup.table}.{lookup.take}"
