"""The hourly audit."""

from collections.abc import Sequence

import dagster as dg

from assets.storage.graph.checks import COMPARING


def audit_schedule(observed: Sequence[dg.AssetKey], checks: Sequence[dg.AssetCheckKey]) -> dg.ScheduleDefinition:
    @dg.schedule(
        cron_schedule="42 * * * *",
        job_name="audit",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Hourly. The checks that compare a table with the bucket run with each reconcile instead.",
    )
    def audit() -> dg.RunRequest:
        cheap = [check for check in checks if check.name not in COMPARING]
        return dg.RunRequest(asset_selection=list(observed), asset_check_keys=cheap)

    return audit
