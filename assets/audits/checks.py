"""The audits as asset checks, all in one step."""

from collections.abc import Iterator, Sequence

import dagster as dg

from assets.audits.audits import Audit, Check, Finding
from resources.services import Services


def audit_checks(audits: Sequence[Audit]) -> dg.AssetChecksDefinition:
    specs = [
        dg.AssetCheckSpec(check.name, asset=_key(audit, check).asset_key, description=check.description)
        for audit in audits
        for check in audit.checks
    ]

    @dg.multi_asset_check(name="audits", specs=specs, can_subset=True)
    def run_audits(
        context: dg.AssetCheckExecutionContext, services: dg.ResourceParam[Services]
    ) -> Iterator[dg.AssetCheckResult]:
        selected = context.selected_asset_check_keys
        for audit in audits:
            if any(_key(audit, check) in selected for check in audit.checks):
                for check, finding in zip(audit.checks, audit.findings(services), strict=True):
                    if (key := _key(audit, check)) in selected:
                        yield _result(key, check, finding)

    return run_audits


def _key(audit: Audit, check: Check) -> dg.AssetCheckKey:
    return dg.AssetCheckKey(dg.AssetKey(["d1", audit.database, check.table]), check.name)


def _result(key: dg.AssetCheckKey, check: Check, finding: Finding) -> dg.AssetCheckResult:
    is_error = check.is_error if finding.is_error is None else finding.is_error
    records = [dg.TableRecord(breach) for breach in finding.breaches]
    return dg.AssetCheckResult(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=finding.passed,
        severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
        description=finding.summary,
        metadata={**finding.figures, **({"breaches": dg.MetadataValue.table(records)} if records else {})},
    )
