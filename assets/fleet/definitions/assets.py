"""The two assets of the fleet that Dagster can materialise: the servers, and the report."""

from typing import Any

import dagster as dg
from pydantic import Field

from assets.fleet.definitions.tables import GROUP, SERVERS, ledger_key
from assets.fleet.discovery.registry_sync import sync_fleet
from assets.fleet.rounds.capacity import fleet_capacity
from assets.steps import Caller, records_errors
from resources.services import Databases, Services

REPORT_HOURS = 72


class RegistrySyncConfig(dg.Config):
    registry_url: str | None = Field(None, description="Default: the setting registry.url. Without one, only count.")


@dg.multi_asset(specs=[SERVERS])
@records_errors
def servers(
    config: RegistrySyncConfig, databases: dg.ResourceParam[Databases], caller: dg.ResourceParam[Caller]
) -> dg.MaterializeResult[Any]:
    services = Services.using(databases)
    registry_url = config.registry_url or services.settings.registry.url
    changes = sync_fleet(services, registry_url) if registry_url else {}
    fit = fleet_capacity(services)
    figures: dict[str, Any] = {**changes, "active": fit.servers, "fits": fit.fits, "capacity": str(fit)}
    caller.send(figures)
    return dg.MaterializeResult(metadata=figures)


@dg.asset(
    key=["reports", "probes"],
    deps=[ledger_key(table) for table in ("servers", "jobs", "runs", "attestations", "tool_changes")],
    group_name=GROUP,
    kinds={"pandas"},
    description="One page: the acceptance figures of the last 72 hours beside the 72 before, and each server's status.",
)
@records_errors
def probe_report(databases: dg.ResourceParam[Databases]) -> dg.MaterializeResult[Any]:
    from assets.fleet.report.page import render_page
    from assets.fleet.report.summary import FleetReport

    services = Services.using(databases)
    report = FleetReport.read(services, REPORT_HOURS)
    page = services.settings.private_home() / "reports" / "probes.html"
    page.parent.mkdir(exist_ok=True)
    page.write_text(render_page(services, report), "utf-8")
    figures = report.document["current"]
    numbers = {name: value for name, value in figures.items() if isinstance(value, int | float)}
    return dg.MaterializeResult(
        metadata={**numbers, "figures": dg.MetadataValue.md(report.markdown()), "page": dg.MetadataValue.path(page)}
    )
