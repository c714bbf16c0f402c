"""The fleet's assets, checks, jobs and schedules."""

import dagster as dg

from assets.fleet.definitions.assets import probe_report, published_site, servers
from assets.fleet.definitions.checks import ledger_checks, watched_check
from assets.fleet.definitions.tables import WRITTEN_ELSEWHERE
from assets.fleet.health.alerting import send_server_alerts
from assets.fleet.ledger.rounds import has_work
from jobs.actions import QUICK_TAGS
from jobs.fleet.calibrate import calibrate
from jobs.fleet.keys import KEY_JOBS
from jobs.fleet.round import check_server, plan_round, probe_round
from jobs.fleet.servers import SERVER_JOBS
from orchestration.fleet.executor import next_round_config, shard_executor
from resources.cluster.executor import cluster_executor
from resources.services import Databases, Services
from resources.settings import Settings

_ON, _OFF = dg.DefaultScheduleStatus.RUNNING, dg.DefaultScheduleStatus.STOPPED


def _tags(*, minutes: int) -> dict[str, object]:
    return {"dagster/max_runtime": minutes * 60, "edgekeeper/half": "probes"}


sync_job, report_job, publish_job = (
    dg.define_asset_job(
        name,
        dg.AssetSelection.assets(asset).without_checks(),
        description=description,
        executor_def=dg.in_process_executor,
        tags=_tags(minutes=60),
    )
    for name, asset, description in [
        ("registry_sync", servers, "Make the fleet follow the MCP registry."),
        ("probe_report", probe_report, "Write the report on the last 72 hours."),
        ("publish", published_site, "Write the static site into publish.folder."),
    ]
)


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def server_alerts(databases: dg.ResourceParam[Databases]) -> dg.SkipReason:
    """Each round sends its alerts as it ends. This sends those of a long or killed round, and retries."""
    return dg.SkipReason(" ".join(send_server_alerts(Services.using(databases))) or "Every alert has been sent.")


def definitions(settings: Settings) -> dg.Definitions:
    round_config = settings.probe.model_dump(include={"shards", "batch", "concurrency"}, exclude_none=True)
    executor = shard_executor(settings)
    round_job = probe_round.to_job(
        config={"ops": {plan_round.name: {"config": round_config}}},
        executor_def=executor,
        tags=_tags(minutes=9) | {"dagster/priority": 10},
    )

    # It does not wait for an earlier round: the ledger keeps rounds apart, and a killed one looks as if still running.
    @dg.schedule(name="probe_round", cron_schedule="*/5 * * * *", job=round_job, default_status=_ON)
    def every_five_minutes(databases: dg.ResourceParam[Databases]) -> dg.RunRequest | dg.SkipReason:
        """A round, unless nothing is due and nothing was left open."""
        services = Services.using(databases)
        if not has_work(services):
            return dg.SkipReason("Nothing is due, and nothing was left open.")
        return dg.RunRequest(run_config=next_round_config(services))

    check_job = check_server.to_job(executor_def=cluster_executor(settings) or dg.in_process_executor, tags=QUICK_TAGS)
    calibrate_job = calibrate.to_job(executor_def=executor, tags=_tags(minutes=60))
    sync_status = _ON if settings.registry.url else _OFF
    publish_status = _ON if settings.publish.folder else _OFF
    return dg.Definitions(
        assets=[servers, probe_report, published_site, *WRITTEN_ELSEWHERE],
        asset_checks=[ledger_checks, watched_check],
        jobs=[round_job, check_job, sync_job, report_job, publish_job, calibrate_job, *SERVER_JOBS, *KEY_JOBS],
        sensors=[server_alerts] if settings.alerts.urls else [],
        schedules=[
            every_five_minutes,
            dg.ScheduleDefinition(
                "registry_sync", job=sync_job, cron_schedule="12 3 * * *", default_status=sync_status
            ),
            dg.ScheduleDefinition("probe_report", job=report_job, cron_schedule="42 0 * * *", default_status=_ON),
            dg.ScheduleDefinition(
                "publish", job=publish_job, cron_schedule="52 0 * * *", default_status=publish_status
            ),
        ],
    )
