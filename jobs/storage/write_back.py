"""Write-back, as a job."""

from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from assets.steps import Caller, records_errors
from assets.storage.actions import write_back as action
from assets.storage.catalogue import Catalogue
from assets.storage.definitions.events import show_tables
from assets.storage.definitions.tables import ConfirmConfig
from jobs.storage.control import TABLES_HELP, Summary, control_job, finish
from resources.services import Databases, Services, Stores


class WriteBackConfig(ConfirmConfig):
    tables: list[str] = Field(["all"], description=TABLES_HELP)
    dry_run: bool = Field(False, description="Count what would be written, and write nothing.")


@dg.op(out=dg.Out(dict))
@records_errors
def carry_rows_to_store(
    context: dg.OpExecutionContext,
    config: WriteBackConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Iterator[dg.Output[Summary]]:
    services = Services.using(databases, stores).reporting_to(context.log.info)
    request = action.WriteBackRequest(
        tables=catalogue.select(config.tables),
        run_id=context.run.run_id,
        dry_run=config.dry_run,
        confirm={catalogue.table(name).name: rows for name, rows in config.confirm.items()},
    )
    report = action.write_back(services, catalogue, request)
    show_tables(context, services, report.compared.values())
    caller.send(report)
    yield from finish(report.to_json(), report.failure)


write_back = control_job(
    "write_back", carry_rows_to_store, "Carry D1's inserts, updates and deletes to the store. Fails if any is left."
)
