"""The daily jobs' schedules, and the sensors that watch Edgekeeper itself."""

import json
from collections.abc import Sequence

import dagster as dg

from assets.fleet.health.watched import WATCHED_CHECK
from assets.operations.alerts import send_alerts
from assets.steps import STARTED_BY_COMMAND
from jobs.operations.log_summary import log_summary
from jobs.storage.sync import range_tags
from orchestration.operations.health import check_statuses, job_statuses, tick_statuses
from resources.alerts import destinations, send_heartbeat, ui_address
from resources.run_history import fail_abandoned_runs
from resources.settings import Settings

_CATCH_UP_DAYS = 14
_ON = dg.DefaultSensorStatus.RUNNING

housekeeping_schedule = dg.ScheduleDefinition(
    name="housekeeping",
    job_name="housekeeping",
    cron_schedule="27 3 * * *",
    execution_timezone="UTC",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)


def log_summary_schedule(
    logs: Sequence[dg.AssetKey], partitions: dg.TimeWindowPartitionsDefinition
) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=log_summary.name,
        job_name=log_summary.name,
        cron_schedule="27 0 * * *",
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=f"Yesterday, and any of the last {_CATCH_UP_DAYS} days that was missed.",
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        days = partitions.get_partition_keys(context.scheduled_execution_time)[-_CATCH_UP_DAYS:]
        done = set(days).intersection(*map(context.instance.get_materialized_partitions, logs))
        first = next((day for day in days if day not in done), days[-1])
        return dg.RunRequest(tags=range_tags(first, days[-1]))

    return schedule


@dg.sensor(minimum_interval_seconds=30, default_status=_ON, description="Fails runs whose process was killed.")
def abandoned_runs(context: dg.SensorEvaluationContext, settings: dg.ResourceParam[Settings]) -> dg.SkipReason:
    # With PostgreSQL, a command may have been typed on any machine.
    failed = fail_abandoned_runs(context.instance, STARTED_BY_COMMAND if settings.cluster.postgres else {})
    return dg.SkipReason(f"Failed: {', '.join(failed)}." if failed else "Every run has its process.")


@dg.sensor(minimum_interval_seconds=60, default_status=_ON, description="Sends an alert for each failure and recovery.")
def alerts(context: dg.SensorEvaluationContext, settings: dg.ResourceParam[Settings]) -> dg.SensorResult:
    ui = ui_address(settings)
    instance, repository = context.instance, context.repository_def
    assert repository
    checks = repository.asset_graph.asset_check_keys - {WATCHED_CHECK.key}  # Its servers have alerts of their own.
    statuses = [
        *job_statuses(instance, repository.job_names, ui),
        *check_statuses(instance, checks, ui),
        *tick_statuses(instance, ui),
    ]
    sent, errors = send_alerts(statuses, destinations(settings), json.loads(context.cursor or "{}"))
    failing = sum(status.level != "success" for status in statuses)
    # Raising would lose the cursor, and the destinations that did get the message would get it again.
    return dg.SensorResult(skip_reason=" ".join([f"Open incidents: {failing}.", *errors]), cursor=json.dumps(sent))


@dg.sensor(minimum_interval_seconds=60, default_status=_ON, description="Tells a monitor that the daemon is running.")
def heartbeat(settings: dg.ResourceParam[Settings]) -> dg.SkipReason:
    send_heartbeat(settings)
    return dg.SkipReason("The heartbeat was sent.")
