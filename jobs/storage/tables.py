"""`diff` and `init`, as jobs."""

import dagster as dg
from pydantic import Field

from assets.display import TABLES_PAGE, counted, table_page
from assets.storage.actions.diff import differences
from assets.storage.actions.init import Initialised, initialise
from assets.storage.catalogue import Catalogue
from assets.storage.definitions.events import show_tables
from assets.storage.definitions.keys import table_name
from assets.storage.definitions.results import finding_rows
from assets.storage.state.ownership import TAKE_OVER
from assets.storage.state.verdicts import UNRESOLVED
from jobs.actions import Ending, action_job, finish
from jobs.storage.sync import STORAGE_TAGS, TABLE_HELP
from resources.services import Databases, Services, Stores


class DiffConfig(dg.Config):
    table: str = Field(description=TABLE_HELP)
    expected: bool = Field(False, description="Also list the differences that the phase allows.")


@action_job("diff", STORAGE_TAGS)
def list_differences(
    config: DiffConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
) -> Ending:
    """List a table's differences from its store, masked, with the ids that `settle` takes. Writes nothing."""
    table = catalogue.table(table_name(config.table))
    services = Services.using(databases, stores)
    report, rows = differences(services, catalogue, table, expected=config.expected, reveal=False)
    parity = report.parity
    counts = f"{parity.source_count:,} in the source and {parity.table_count:,} in the table"
    said = f"{table.name} has {counts}, with {parity.describe(UNRESOLVED) or 'nothing to resolve'}."
    yield from finish(said, table_page(table.name), differences=finding_rows(rows))


@action_job("create_tables", STORAGE_TAGS)
def create_missing(
    databases: dg.ResourceParam[Databases], stores: dg.ResourceParam[Stores], catalogue: dg.ResourceParam[Catalogue]
) -> Ending:
    """Create the declared tables that are missing, on D1 too, unless one of the app's migrations makes them."""
    done = initialise(Services.using(databases, stores), catalogue, create_on_d1=True)
    names = ", ".join(table.name for table in done.created)
    said = f"Created {counted(len(done.created), 'table')}: {names}." if names else "No table had to be created."
    yield from finish(said, TABLES_PAGE, failure=_left_undone(done))


@action_job("take_over", STORAGE_TAGS)
def become_the_writer(
    context: dg.OpExecutionContext,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
) -> Ending:
    """Become the one installation that writes the app's databases, and adopt the phases that they record."""
    done = initialise(services := Services.using(databases, stores), catalogue, take_over=True)
    show_tables(context, services, done.taken_over)
    yield from finish(
        f"Took over {counted(len(done.taken_over), 'table')}." if done.taken_over else "It writes the tables already.",
        TABLES_PAGE,
        tables=(
            {"table": r.table.name, "phase": r.phase.value, "parity": r.parity.describe(UNRESOLVED) or "holds"}
            for r in done.taken_over
        ),
    )


def _left_undone(done: Initialised) -> str | None:
    for table, file in done.in_migrations.items():
        return f"Table {table.name} is left to the app's migration {file.name}, which wrangler has yet to apply."
    for name, problem in done.foreign.items():
        return f"Nothing will be written to {name}: {problem}. {TAKE_OVER}"
    return None
