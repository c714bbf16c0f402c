"""What the UI is told after an action has changed or compared tables, so that it never shows an older state."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

import dagster as dg

from assets.check_history import earlier_results, log_events
from assets.storage.actions.sync import TableReport
from assets.storage.audits.audits import audits_for, run_audit
from assets.storage.definitions.checks import evaluate
from assets.storage.definitions.keys import table_key
from resources.services import Services


def table_figures(report: TableReport) -> dict[str, Any]:
    return vars(report.counts) | {"phase": report.phase.value, "dagster/row_count": report.parity.table_count}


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
    context: dg.OpExecutionContext,
    services: Services,
    reports: Iterable[TableReport],
    *,
    with_gate: bool | None = None,
    with_audits: bool = True,
) -> None:
    """Without `with_audits`, those keep their last results even where rows were written."""
    events = list(table_events(services, reports := list(reports), with_gate=with_gate))
    log_events(context, events)
    show_audits(context, services, {event.asset_key for event in events}, reports if with_audits else [])


def show_audits(
    context: dg.OpExecutionContext, services: Services, materialised: Set[dg.AssetKey], reports: Iterable[TableReport]
) -> None:
    """An audit can read a whole database. So it keeps its last result, unless the run has written to its table."""
    catalogue, written = context.resources.catalogue, {table_key(r.table) for r in reports if r.counts.total}
    for audit in audits_for(services.settings, catalogue):
        if not (keys := {check.key for check in audit.checks if check.key.asset_key in materialised}):
            continue
        results = earlier_results(context.instance, keys)
        is_stale = len(results) < len(keys) or any(key.asset_key in written for key in keys)
        if is_stale and audit.database not in catalogue.audited_daily:
            results = [c.evaluation(result) for c, result in zip(audit.checks, run_audit(services, audit), strict=True)]
        log_events(context, results)
