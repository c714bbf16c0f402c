"""The ledger's rules as asset checks, all evaluated in one step."""

from collections.abc import Iterator

import dagster as dg

from assets.fleet.definitions.tables import ledger_key
from assets.fleet.health.invariants import RULES, audit_ledger
from assets.steps import records_errors
from resources.services import Databases, Services

_SPECS = {
    rule: dg.AssetCheckSpec(rule.judge.__name__, asset=ledger_key(rule.table), description=rule.judge.__doc__)
    for rule in RULES
}


@dg.multi_asset_check(specs=list(_SPECS.values()), can_subset=True)
@records_errors
def ledger_checks(
    context: dg.AssetCheckExecutionContext, databases: dg.ResourceParam[Databases]
) -> Iterator[dg.AssetCheckResult]:
    for rule, finding in audit_ledger(Services.using(databases)).items():
        if (spec := _SPECS[rule]).key in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(
                asset_key=spec.asset_key,
                check_name=spec.name,
                passed=finding.passed,
                severity=dg.AssetCheckSeverity.ERROR if rule.is_error else dg.AssetCheckSeverity.WARN,
                description=finding.summary,
                metadata=finding.evidence,
            )
