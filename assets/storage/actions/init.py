"""Creating the app's missing tables, and making this `ops` the one that writes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from assets.storage.actions.migration_files import tables_created, write_migration
from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.apply import records
from assets.storage.apply.lease import writer_lease
from assets.storage.apply.writer import Writer
from assets.storage.catalogue import Catalogue, Phase, Schema, Table
from assets.storage.logs.first_day import record_first_day
from assets.storage.preflight import is_named, schema_problems
from assets.storage.state.state import TableState, read_state
from resources.database.sqlite import SqliteDatabase
from resources.errors import UsageError
from resources.services import Services
from resources.settings import Settings


@dataclass
class Initialised:
    created: list[Schema] = field(default_factory=list)
    withheld: list[Schema] = field(default_factory=list)  # Missing on D1, and not created without being asked.
    in_migrations: dict[Schema, Path] = field(default_factory=dict)  # Missing until that file is applied.
    written: Path | None = None
    foreign: dict[str, str] = field(default_factory=dict)  # By table: why this `ops` may not write it.
    taken_over: list[TableReport] = field(default_factory=list)


def initialise(
    services: Services,
    catalogue: Catalogue,
    *,
    create_on_d1: bool = False,
    take_over: bool = False,
    migrations: Path | None = None,
    for_database: str | None = None,
) -> Initialised:
    """With `migrations`, no table is created: the missing ones of one database go into a new file in that folder."""
    observed = [table for table in catalogue.observed if is_named(services.settings, table.database)]
    tables = [*catalogue.tables, *observed]
    databases = {table.database: services.database(table.database) for table in tables}
    for store in catalogue.stores:
        services.store(store).listing("edgekeeper-preflight/")
    record_first_day(services, catalogue)
    for database in databases.values():
        if isinstance(database, SqliteDatabase):
            database.create()
    problems = schema_problems(services, tables)
    if wrong := [problem.message for problem in problems if not problem.is_absent]:
        raise UsageError(wrong[0])
    if for_database and for_database not in databases:
        raise UsageError(f"No table is in a database {for_database}. Choose from {', '.join(databases)}.")
    absent = [problem.table for problem in problems]
    done = _leave_to_migrations(services.settings, absent, migrations, for_database)
    for table in (table for table in absent if table not in done.in_migrations):
        is_allowed = not migrations and (create_on_d1 or isinstance(databases[table.database], SqliteDatabase))
        (done.created if is_allowed else done.withheld).append(table)
    _create(services, catalogue, done.created, take_over=take_over)
    present = [table for table in catalogue.tables if table in done.created or table not in absent]
    state = read_state(services, catalogue, present)
    done.foreign = {table.name: problem for table in present if (problem := state[table].problem)}
    if take_over and (unknown := [table for table in present if state[table].problem or _lacks_phase(state[table])]):
        done.taken_over = _take_over(services, catalogue, unknown)
        done.foreign = {}
    return done


def _leave_to_migrations(
    settings: Settings, absent: Sequence[Schema], folder: Path | None, database: str | None
) -> Initialised:
    """A table that one of the app's migrations makes is never created here, or that migration would fail."""
    done, wrangler = Initialised(), settings.wrangler_file()
    names = list(dict.fromkeys(table.database for table in absent))
    folders = {name: wrangler and wrangler.migrations_folder(settings.db.get(name, "")) for name in names}
    if folder and names:
        chosen = [database] if database else [name for name in names if folders[name] == folder.resolve()] or names
        if len(chosen) > 1:
            raise UsageError(
                f"Tables are missing in the databases {', '.join(chosen)}, and a folder of migrations is for one. "
                f"Name it, as in --database {chosen[0]}."
            )
        folders[database := chosen[0]] = folder
    made = {name: tables_created(own) if own else {} for name, own in folders.items()}
    done.in_migrations = {table: file for table in absent if (file := made[table.database].get(table.name.lower()))}
    if folder and (
        new := [table for table in absent if table.database == database and table not in done.in_migrations]
    ):
        done.written = write_migration(folder, new)
        done.in_migrations |= dict.fromkeys(new, done.written)
    return done


def _create(services: Services, catalogue: Catalogue, absent: Sequence[Schema], *, take_over: bool) -> None:
    """A table that we create is empty, so the app must be using R2 alone. But no cut-over is ever taken back here."""
    if filled := [table for table in absent if isinstance(table, Table)]:
        with writer_lease(services, filled, "init") as lease:
            state = read_state(services, catalogue, filled)
            new = [state[table] for table in filled if not _is_cut_over(state[table])]
            # With neither the table nor its record, the database has been made anew, and there is nothing to protect.
            others = [state[t] for t in filled if state[t].owner_record or state[t] not in new]
            records.require_ownership([] if take_over else others)
            if new:  # The phase comes first: killed in between, a second `init` still finds the tables missing.
                records.take_over(lease, new, is_empty=True)
                records.record_phase(lease, new, Phase.R2_ONLY)
    for name in dict.fromkeys(table.database for table in absent):
        services.database(name).batch(statement for t in absent if t.database == name for statement in t.ddl())


def _take_over(services: Services, catalogue: Catalogue, tables: Sequence[Table]) -> list[TableReport]:
    with writer_lease(services, tables, "init --take-over") as lease:
        state, run_id = read_state(services, catalogue, tables), str(uuid4())
        records.take_over(lease, [state[table] for table in tables])
        request = SyncRequest(mode=Mode.CHECK, tables=tables, is_summary=True, run_id=run_id)
        return list(sync(services, catalogue, request, Writer(lease, catalogue, state, run_id)).tables.values())


def _lacks_phase(known: TableState) -> bool:
    """As after a restore, which brings back only `cut-over`."""
    return known.phase is Phase.NONE and known.owner_record is not None


def _is_cut_over(known: TableState) -> bool:
    return Phase.CUT_OVER in (known.phase, known.owner_record and known.owner_record.phase.phase)
