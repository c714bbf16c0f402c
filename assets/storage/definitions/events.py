"""What the UI is told after an action has changed or compared tables, so that it never shows an older state."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import dagster as dg

from assets.storage.actions.sync import TableReport
from assets.storage.audits.audits import run_audit, size_audits
from assets.storage.definitions.checks import evaluate
from assets.storage.definitions.keys import table_key
from resources.services import Services


def table_figures(report: TableReport) -> dict[str, Any]:
    return vars(report.counts) | {"phase": report.phase.value, "dagster/row_count": report.parity.table_count}


def finding_rows(findings: Iterable[Mapping[str, str]]) -> list[dict[str, str]]:
    """With the id that `settle` takes in front, where a narrow screen still shows it."""
    return [{"id": found["conflict"]} | {k: v for k, v in found.items() if k != "conflict"} for found in findings]


def table_events(
    services: Services, reports: Iterable[TableReport], *, with_gate: bool | None = None
) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
    """A materialisation turns an asset's checks to "not evaluated", so they follow it."""
    reports = list({report.table: report for report in reports}.values())
    for report in reports:
        yield dg.AssetMaterialization(table_key(report.table), metadata=table_figures(report))
    for check, result in evaluate(services, reports, with_gate=with_gate):
        yield check.evaluation(result)


def show_tables(
    context: dg.OpExecutionContext, services: Services, reports: Iterable[TableReport], *, with_gate: bool | None = None
) -> None:
    events = list(table_events(services, reports, with_gate=with_gate))
    shown = {event.asset_key for event in events}
    for audit in size_audits(context.resources.catalogue):
        if (check := audit.checks[0]).key.asset_key in shown:
            events.append(check.evaluation(run_audit(services, audit)[0]))
    for event in events:
        context.log_event(event)  # type: ignore[arg-type]  # Its annotation leaves out evaluations.
