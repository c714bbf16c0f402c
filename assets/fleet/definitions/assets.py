"""The assets of the fleet that Dagster can materialise: the servers, the report and the site."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import dagster as dg
from pydantic import Field

from assets.display import REPORT_PAGE
from assets.fleet.definitions.events import as_metadata, show_checks
from assets.fleet.definitions.tables import GROUP, SERVERS, ledger_key
from assets.fleet.discovery.registry_sync import sync_fleet
from assets.fleet.ledger.table_figures import membership_figures
from assets.fleet.report.saved import report_file
from assets.steps import Caller, records_errors
from resources.services import Databases, Services, Signing


class RegistrySyncConfig(dg.Config):
    registry_url: str | None = Field(None, description="Default: the setting registry.url. Without one, only count.")


@dg.multi_asset(specs=[SERVERS])
@records_errors
def servers(
    context: dg.AssetExecutionContext,
    config: RegistrySyncConfig,
    databases: dg.ResourceParam[Databases],
    caller: dg.ResourceParam[Caller],
) -> Iterator[dg.MaterializeResult[Any]]:
    sync = sync_fleet(services := Services.using(databases), config.registry_url)
    caller.send(sync)
    yield dg.MaterializeResult(metadata=as_metadata(membership_figures(services)["servers"]) | sync.to_json())
    show_checks(context.op_execution_context, services, ["servers"])


@dg.asset(
    key=["reports", "probes"],
    deps=[ledger_key(table) for table in ("servers", "jobs", "runs", "attestations", "tool_changes")],
    group_name=GROUP,
    kinds={"pandas"},
    description=f"The figures of the last 72 hours beside the 72 before. [Open the report]({REPORT_PAGE})",
    metadata={"report": dg.MetadataValue.url(REPORT_PAGE)},
)
@records_errors
def probe_report(databases: dg.ResourceParam[Databases]) -> dg.MaterializeResult[Any]:
    from assets.fleet.actions.report import make_daily_report

    report, page = make_daily_report(Services.using(databases)), report_file(databases.settings, "html")
    figures = report.document["current"]
    numbers = {name: value for name, value in figures.items() if isinstance(value, int | float)}
    return dg.MaterializeResult(
        metadata={
            **numbers,
            "figures": dg.MetadataValue.md(report.markdown()),
            "page": dg.MetadataValue.path(page),
            "report": dg.MetadataValue.url(REPORT_PAGE),
        }
    )


@dg.asset(
    key=["reports", "site"],
    deps=[ledger_key(table) for table in ("servers", "runs", "attestations", "tool_changes")],
    group_name=GROUP,
    description="A static site in publish.folder: an index, and each public server's page, JSON, badge and envelope.",
)
@records_errors
def published_site(
    databases: dg.ResourceParam[Databases], signer: dg.ResourceParam[Signing]
) -> dg.MaterializeResult[Any]:
    from assets.fleet.actions.publish import publish_site

    return dg.MaterializeResult(metadata=asdict(publish_site(Services.using(databases, signer=signer))))
