"""The audits as asset checks, all in one step."""

from collections.abc import Iterator, Sequence

import dagster as dg

from assets.steps import records_errors
from assets.storage.audits.audits import run_audit
from assets.storage.catalogue import Audit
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
                for check, result in zip(audit.checks, run_audit(Services.using(databases), audit), strict=True):
                    if check.key in selected:
                        yield check.output(result)

    return run_audits
