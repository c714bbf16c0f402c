"""The ledger's checks, all evaluated in one step, and the check of the watched servers."""

from collections.abc import Iterator

import dagster as dg

from assets.fleet.health.invariants import LEDGER_CHECKS, audit_ledger
from assets.fleet.health.watched import WATCHED_CHECK, check_watched
from assets.steps import records_errors
from resources.services import Databases, Services


@dg.multi_asset_check(specs=[check.spec() for check in LEDGER_CHECKS], can_subset=True)
@records_errors
def ledger_checks(
    context: dg.AssetCheckExecutionContext, databases: dg.ResourceParam[Databases]
) -> Iterator[dg.AssetCheckResult]:
    for check, result in audit_ledger(Services.using(databases)).items():
        if check.key in context.selected_asset_check_keys:
            yield check.output(result)


@dg.multi_asset_check(specs=[WATCHED_CHECK.spec()])
@records_errors
def watched_check(databases: dg.ResourceParam[Databases]) -> Iterator[dg.AssetCheckResult]:
    yield WATCHED_CHECK.output(check_watched(Services.using(databases)))
