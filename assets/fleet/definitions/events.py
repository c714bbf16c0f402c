"""What the UI is told after a round or an operator has changed the ledger."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from assets.check_history import earlier_results, log_events
from assets.checks import ROOM_CHECK
from assets.fleet.definitions.tables import ledger_key
from assets.fleet.health.invariants import DOUBLE_CHECKS, LEDGER_CHECKS, audit_double_checks
from assets.fleet.health.watched import WATCHED_CHECK, check_watched
from assets.fleet.ledger.table_figures import ROWS, TableFigures, membership_figures
from resources.dagster_internals import last_check_results
from resources.services import Services


def show_fleet(context: dg.OpExecutionContext, services: Services) -> None:
    """After an operator's action."""
    _show(context, services, membership_figures(services))


def show_round(context: dg.OpExecutionContext, services: Services, figures: TableFigures) -> None:
    # The hourly audit looks at a whole day. After its pass, the last hour is all that can have changed the verdict.
    last = last_check_results(context.instance, [check.key for check in DOUBLE_CHECKS])
    hours = 1 if sum(each.result.passed for each in last) == len(DOUBLE_CHECKS) else 24
    audited = audit_double_checks(services, hours)
    _show(context, services, figures, *(check.evaluation(result) for check, result in audited.items()))


def show_checks(
    context: dg.OpExecutionContext, services: Services, tables: Iterable[str], *fresh: dg.AssetCheckEvaluation
) -> None:
    """Once these tables have been materialised."""
    evaluated = [*fresh, WATCHED_CHECK.evaluation(check_watched(services))]
    keys = {*(check.key for check in LEDGER_CHECKS), dg.AssetCheckKey(ledger_key("attestations"), ROOM_CHECK)}
    keys -= {result.asset_check_key for result in evaluated}
    assets = set(map(ledger_key, tables))
    log_events(context, [*evaluated, *earlier_results(context.instance, (k for k in keys if k.asset_key in assets))])


def as_metadata(figures: dict[str, Any]) -> dict[str, Any]:
    return {"dagster/row_count" if name == ROWS else name: value for name, value in figures.items()}


def _show(
    context: dg.OpExecutionContext, services: Services, figures: TableFigures, *fresh: dg.AssetCheckEvaluation
) -> None:
    for table, found in figures.items():
        context.log_event(dg.AssetMaterialization(ledger_key(table), metadata=as_metadata(found)))
    show_checks(context, services, figures, *fresh)
