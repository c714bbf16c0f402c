"""Write-back, as a job."""

import dagster as dg
from pydantic import Field

from assets.display import counted, page_of_tables
from assets.steps import Caller
from assets.storage.actions import write_back as action
from assets.storage.catalogue import Catalogue
from assets.storage.definitions.events import show_tables
from assets.storage.definitions.keys import select_tables
from assets.storage.definitions.results import findings_by_table
from assets.storage.definitions.tables import ConfirmConfig
from jobs.actions import Ending, action_job, finish
from jobs.storage.sync import STORAGE_TAGS, TABLES_HELP
from resources.services import Databases, Services, Stores


class WriteBackConfig(ConfirmConfig):
    tables: list[str] = Field(["all"], description=TABLES_HELP)
    dry_run: bool = Field(False, description="Count what would be written, and write nothing.")


@action_job("write_back", STORAGE_TAGS)
def carry_rows_to_store(
    context: dg.OpExecutionContext,
    config: WriteBackConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Ending:
    """Carry D1's inserts, updates and deletes to the store. Fails if any is left."""
    services = Services.using(databases, stores).reporting_to(context.log.info)
    request = action.WriteBackRequest(
        tables=select_tables(catalogue, config.tables),
        run_id=context.run.run_id,
        dry_run=config.dry_run,
        confirm=config.confirmed(catalogue),
    )
    report = action.write_back(services, catalogue, request)
    show_tables(context, services, report.compared.values())
    caller.send(report)
    written, deleted = (sum(vars(each)[name] for each in report.tables.values()) for name in ("written", "deleted"))
    said = f"{counted(written, 'row')} written to the store, and {deleted:,} deleted from it."
    yield from finish(
        f"A dry run: there would be {said}" if config.dry_run else said,
        page_of_tables(request.tables),
        failure=report.failure,
        tables=({"table": name, **vars(counts)} for name, counts in report.tables.items()),
        left=findings_by_table(report.left),
    )
