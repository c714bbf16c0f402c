"""Audits, logs, housekeeping and alerts. What concerns an app exists only when a bucket is set."""

from typing import Any

import dagster as dg

from assets.storage.audits.audits import audits_for
from assets.storage.audits.checks import audit_checks
from assets.storage.load import load_catalogue
from assets.storage.logs.assets import log_asset, log_days
from assets.storage.logs.summaries import log_prefixes
from jobs.operations.housekeeping import housekeeping_job
from jobs.operations.log_summary import log_summary
from jobs.operations.upkeep import copy_ops, try_connections
from orchestration.operations import triggers
from resources.cluster.executor import RedisOutputs
from resources.settings import Settings


def definitions(settings: Settings) -> dg.Definitions:
    catalogue = load_catalogue(settings) if settings.has_storage else None
    days = log_days(settings)
    logs = [log_asset(prefix, days) for prefix in log_prefixes(catalogue)] if catalogue else []
    jobs: list[Any] = [housekeeping_job(settings), try_connections, copy_ops]
    schedules = [triggers.housekeeping_schedule]
    sensors = [triggers.abandoned_runs]
    if logs:
        jobs.append(log_summary)
        schedules.append(triggers.log_summary_schedule([asset.key for asset in logs], days))
    if settings.alerts.urls:
        sensors.append(triggers.alerts)
    if settings.alerts.heartbeat:
        sensors.append(triggers.heartbeat)
    return dg.Definitions(
        assets=logs,
        asset_checks=[audit_checks(list(audits_for(settings, catalogue)))],
        jobs=jobs,
        schedules=schedules,
        sensors=sensors,
        resources={"io_manager": RedisOutputs(settings)} if settings.cluster.redis else {},
    )
