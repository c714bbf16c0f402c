"""Whether the app's tables exist in the shape that the catalogue needs. An app's table is never altered or dropped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from assets.storage.catalogue import Schema, Table
from assets.storage.introspection import Introspection, TableInfo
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
    """Beside an s3:// bucket there is no default, so a database that is only observed may be left out."""
    return database in settings.db or not (settings.bucket or "").startswith("s3://")


def schema_problems(
    services: Services, tables: Sequence[Schema], introspection: Introspection | None = None
) -> list[SchemaProblem]:
    introspection, problems = introspection or Introspection(services, tables), []
    for table in tables:
        if not (info := introspection.of(table)):
            message = f"Table {table.name} does not exist in database {table.database}. Run `edgekeeper init`."
            problems.append(SchemaProblem(table, message, is_absent=True))
        elif faults := "; ".join(_faults(table, info)):
            advice = f"Migrate it, or check {setting_name(f'db.{table.database}')}."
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


def _faults(table: Schema, info: TableInfo) -> Iterator[str]:
    present = {column["name"].lower(): column for column in info.columns if not column["hidden"]}
    if lacking := [name for name in table.names if name.lower() not in present]:
        yield f"lacks the column{'s' * (len(lacking) > 1)} {', '.join(lacking)}"
    if not isinstance(table, Table):
        return
    if set(info.primary_key) != {name.lower() for name in table.key}:
        yield f"needs the primary key ({', '.join(table.key)})"
    declared = {column.name.lower(): column for column in table.columns}
    for name, column in present.items():
        if name not in declared and column["notnull"] and column["dflt_value"] is None:
            yield f"requires a column {name}, for which no object has a value"
        elif name in declared and _changes_values(declared[name].type, column["type"].upper()):
            yield f"has {name} as {column['type']} where {declared[name].type} is needed"


def _changes_values(needed: str, actual: str) -> bool:
    """Whether SQLite's type affinity would turn text into a number, or a number into text."""
    is_text = "INT" not in actual and any(word in actual for word in ("CHAR", "CLOB", "TEXT"))
    return actual not in ("", "BLOB", "ANY") and is_text != (needed == "TEXT")
