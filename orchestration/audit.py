"""The hourly audit."""

from collections.abc import Collection, Sequence

import dagster as dg

from assets.storage.definitions.checks import COMPARING

_DAILY_HOUR = 3


def audit_schedule(
    observed: Sequence[dg.AssetKey], checks: Sequence[dg.AssetCheckKey], daily_databases: Collection[str]
) -> dg.ScheduleDefinition:
    daily = "".join(f", and daily for `{name}`" for name in daily_databases)

    @dg.schedule(
        cron_schedule="42 * * * *",
        job_name="audit",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=f"Hourly{daily}. The checks that need a store run with each reconcile instead.",
    )
    def audit(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        def is_due(asset: dg.AssetKey) -> bool:
            is_daily = any(asset.has_prefix(["d1", name]) for name in daily_databases)
            return not is_daily or context.scheduled_execution_time.hour == _DAILY_HOUR

        return dg.RunRequest(
            asset_selection=list(filter(is_due, observed)),
            asset_check_keys=[check for check in checks if check.name not in COMPARING and is_due(check.asset_key)],
        )

    return audit
