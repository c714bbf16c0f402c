"""Whether the app's tables exist in the shape that the catalogue needs, and creating those that do not.

An app's table is never altered or dropped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from assets.storage.catalogue import Catalogue, Phase, Schema, Table
from assets.storage.records.phases import record_phase
from resources.database.base import Database
from resources.database.sqlite import SqliteDatabase
from resources.errors import UsageError
from resources.services import Services
from resources.settings import Settings

AnySchema = TypeVar("AnySchema", bound=Schema)


@dataclass(frozen=True)
class Problem:
    table: Schema
    message: str
    is_absent: bool = False


@dataclass
class Initialised:
    created: list[Schema] = field(default_factory=list)
    withheld: list[Schema] = field(default_factory=list)  # Missing on D1, and not created without being asked.


def is_named(settings: Settings, database: str) -> bool:
    """Beside an s3:// bucket there is no default, so a database that is only observed may be left out."""
    return database in settings.db or not (settings.bucket or "").startswith("s3://")


def schema_problems(services: Services, tables: Sequence[Schema]) -> list[Problem]:
    """One request for each database."""
    problems = []
    for name in dict.fromkeys(table.database for table in tables):
        here = [table for table in tables if table.database == name]
        for table, columns in zip(here, _describe(services.database(name), here), strict=True):
            if not columns:
                message = f"Table {table.name} does not exist in database {name}. Run `edgekeeper init`."
                problems.append(Problem(table, message, is_absent=True))
            elif faults := "; ".join(_faults(table, columns)):
                advice = f"Migrate it, or check EDGEKEEPER_DB__{name.upper()}."
                problems.append(Problem(table, f"Table {table.name} in database {name} {faults}. {advice}"))
    return problems


def usable_tables(services: Services, tables: Sequence[AnySchema]) -> list[AnySchema]:
    """The tables without the optional ones that are absent. Any other problem stops the run before it writes."""
    problems = schema_problems(services, tables)
    for problem in problems:
        if not (problem.is_absent and isinstance(problem.table, Table) and problem.table.optional):
            raise UsageError(problem.message)
    return [table for table in tables if all(problem.table is not table for problem in problems)]


def initialise(services: Services, catalogue: Catalogue, *, create_on_d1: bool = False) -> Initialised:
    """Create what is missing. A table that we created is empty, so the app must still be using R2 alone."""
    observed = [table for table in catalogue.observed if is_named(services.settings, table.database)]
    tables = [*catalogue.tables, *observed]
    databases = {table.database: services.database(table.database) for table in tables}
    services.bucket.children("edgekeeper-preflight/")
    for database in databases.values():
        if isinstance(database, SqliteDatabase):
            database.create()
    problems = schema_problems(services, tables)
    if wrong := [problem.message for problem in problems if not problem.is_absent]:
        raise UsageError(wrong[0])
    done = Initialised()
    for name, database in databases.items():
        absent = [problem.table for problem in problems if problem.table.database == name]
        if not (create_on_d1 or isinstance(database, SqliteDatabase)):
            done.withheld += absent
        elif absent:
            # The phase comes first: killed in between, a second `init` still finds the tables missing.
            record_phase(services, [table for table in absent if isinstance(table, Table)], Phase.R2_ONLY)
            database.batch(statement for table in absent for statement in table.ddl())
            done.created += absent
    return done


def _describe(database: Database, tables: Sequence[Schema]) -> list[list[dict[str, Any]]]:
    quoted = (table.name.replace('"', '""') for table in tables)
    return [result.dicts() for result in database.batch(f'PRAGMA table_info("{name}")' for name in quoted)]


def _faults(table: Schema, columns: list[dict[str, Any]]) -> Iterator[str]:
    present = {column["name"].lower(): column for column in columns}
    if lacking := [name for name in table.names if name.lower() not in present]:
        yield f"lacks the column{'s' * (len(lacking) > 1)} {', '.join(lacking)}"
    if not isinstance(table, Table):
        return
    key = {name for name, column in present.items() if column["pk"]}
    if key != {name.lower() for name in table.key}:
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
