"""The hourly audit."""

from collections.abc import Sequence

import dagster as dg

from assets.storage.graph.checks import COMPARING

# D1 bills each row that is read, and on the free plan the app's own queries fail once the day's reads are used up.
_DAILY_DATABASE, _DAILY_HOUR = "usage", 3


def audit_schedule(observed: Sequence[dg.AssetKey], checks: Sequence[dg.AssetCheckKey]) -> dg.ScheduleDefinition:
    @dg.schedule(
        cron_schedule="42 * * * *",
        job_name="audit",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Hourly, and daily for `usage`. The checks that need the bucket run with each reconcile instead.",
    )
    def audit(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        def is_due(asset: dg.AssetKey) -> bool:
            return asset.path[1:2] != [_DAILY_DATABASE] or context.scheduled_execution_time.hour == _DAILY_HOUR

        return dg.RunRequest(
            asset_selection=list(filter(is_due, observed)),
            asset_check_keys=[check for check in checks if check.name not in COMPARING and is_due(check.asset_key)],
        )

    return audit
