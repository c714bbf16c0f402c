"""The audits as asset checks, all in one step."""

from collections.abc import Iterator, Sequence

import dagster as dg

from assets.audits.audits import Audit
from assets.steps import records_errors
from resources.services import Databases, Services


def audit_checks(audits: Sequence[Audit]) -> dg.AssetChecksDefinition:
    specs = [check.spec() for audit in audits for check in audit.checks]

    @dg.multi_asset_check(name="audits", specs=specs, can_subset=True)
    @records_errors
    def run_audits(
        context: dg.AssetCheckExecutionContext, databases: dg.ResourceParam[Databases]
    ) -> Iterator[dg.AssetCheckResult]:
        selected = context.selected_asset_check_keys
        for audit in audits:
            if any(check.key in selected for check in audit.checks):
                for check, result in zip(audit.checks, audit.results(Services.using(databases)), strict=True):
                    if check.key in selected:
                        yield check.output(result)

    return run_audits
