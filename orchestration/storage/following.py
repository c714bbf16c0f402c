"""Keeps one run of `follow` going, and shows its lag."""

import json
from typing import Any

import dagster as dg

from assets.storage.catalogue import Catalogue
from assets.storage.definitions.following import CHANGES, check_following
from assets.storage.follow.lag import KEEPS_UP, keeps_up
from assets.storage.state.journal import UNDO_MS
from jobs.storage.follow import follow, follow_changes
from orchestration.storage.triggers import UNDER_WAY, unanswered_sensor
from resources.clock import MINUTE, SECOND
from resources.feeds.address import has_feed
from resources.services import Databases, Services, Stores
from resources.settings import BUCKET, Settings

_SHOWN_EVERY_MS = 5 * MINUTE
_RETRY_MS = 5 * MINUTE  # From one start to the next, after a failure.


def definitions(settings: Settings, catalogue: Catalogue) -> dg.Definitions:
    if not (has_feed(settings) and any(table.store == BUCKET for table in catalogue.tables)):
        return dg.Definitions()
    return dg.Definitions(
        assets=[CHANGES], asset_checks=[check_following], jobs=[follow], sensors=[following, unanswered_sensor()]
    )


@dg.sensor(
    job_name=follow.name,
    minimum_interval_seconds=30,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Keeps one run of `follow` going, and shows its lag and backlog.",
)
def following(
    context: dg.SensorEvaluationContext, databases: dg.ResourceParam[Databases], stores: dg.ResourceParam[Stores]
) -> dg.SensorResult:
    services, shown = Services.using(databases, stores), json.loads(context.cursor or "{}")
    reason = _reason_not_to_start(context.instance, services.now())
    # A run ends when its journal begins to expire, so that each can be undone whole.
    config = {"ops": {follow_changes.name: {"config": {"seconds": UNDO_MS / SECOND}}}}
    events = _lag_events(services, shown) if reason else []
    return dg.SensorResult(
        [] if reason else [dg.RunRequest(run_config=config)], reason, json.dumps(shown), asset_events=events
    )


def _reason_not_to_start(instance: dg.DagsterInstance, now: int) -> str | None:
    if instance.get_runs_count(dg.RunsFilter(job_name=follow.name, statuses=UNDER_WAY)):
        return "A run is following."
    for last in instance.get_run_records(dg.RunsFilter(job_name=follow.name), limit=1):
        if last.dagster_run.is_failure and now - last.create_timestamp.timestamp() * SECOND < _RETRY_MS:
            return "The last run failed soon after its start. The next starts five minutes after it did."
    return None


def _lag_events(services: Services, shown: dict[str, Any]) -> list[Any]:
    """When the check's result changes, and otherwise every five minutes. Updates `shown`."""
    is_due = services.now() - shown.get("at", 0) >= _SHOWN_EVERY_MS
    if not is_due and services.database("ops").is_metered:
        return []
    result = keeps_up(services)
    if not is_due and result.passed == shown.get("passed"):
        return []
    shown |= {"at": services.now(), "passed": result.passed}
    observed = [dg.AssetObservation(CHANGES.key, metadata=dict(result.figures))] if result.figures else []
    return [*observed, KEEPS_UP.evaluation(result)]
