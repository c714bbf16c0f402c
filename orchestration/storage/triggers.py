"""What starts a reconcile: the hour, or a change in a store."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import dagster as dg

from assets.storage.actions.cadence import (
    Unanswered,
    changed_shards,
    current_pace,
    due_tables,
    listing_pause,
)
from assets.storage.actions.sync import Mode
from assets.storage.catalogue import Catalogue, Table
from assets.storage.definitions.specs import keys_to_fill
from assets.storage.follow.follower import followed_tables
from assets.storage.state.followers import is_being_followed
from jobs.storage.sync import over_shards, range_tags, sync_config
from resources.clock import MINUTE
from resources.services import Databases, Services, Stores

_RECONCILE = "reconcile"
UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]


def reconcile_schedule() -> dg.ScheduleDefinition:
    @dg.schedule(
        name=_RECONCILE,
        cron_schedule="12 * * * *",
        job_name=_RECONCILE,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Hourly, or daily for a table after seven clean days. KV tables slow to fit the request budget.",
    )
    def schedule(
        context: dg.ScheduleEvaluationContext,
        databases: dg.ResourceParam[Databases],
        stores: dg.ResourceParam[Stores],
        catalogue: dg.ResourceParam[Catalogue],
    ) -> dg.RunRequest | dg.SkipReason:
        services = Services.using(databases, stores)
        pace = current_pace(services, catalogue)
        if slowed := str(pace) if pace and pace.hours > 1 else "":
            context.log.info(slowed)
        if not (tables := due_tables(services, catalogue)):
            return dg.SkipReason(slowed or "Every table has been clean for seven days, and was compared today.")
        is_sharded = any(table.sharding for table in tables)
        return dg.RunRequest(
            run_config=sync_config(Mode.RECONCILE),
            asset_selection=keys_to_fill(catalogue, tables),
            tags=range_tags() if is_sharded else {},
        )

    return schedule


def change_sensor() -> dg.SensorDefinition:
    @dg.sensor(
        job_name=_RECONCILE,
        minimum_interval_seconds=300,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Reconciles the shards and tables whose listing has changed, and takes second looks at KV.",
    )
    def bucket_changes(
        context: dg.SensorEvaluationContext,
        databases: dg.ResourceParam[Databases],
        stores: dg.ResourceParam[Stores],
        catalogue: dg.ResourceParam[Catalogue],
    ) -> dg.SensorResult | dg.SkipReason:
        if context.instance.get_runs_count(dg.RunsFilter(job_name=_RECONCILE, statuses=[dg.DagsterRunStatus.QUEUED])):
            return dg.SkipReason("A reconcile is still waiting to start.")
        services = Services.using(databases, stores)
        changed, seen = changed_shards(services, catalogue, json.loads(context.cursor or "{}"))
        requests = list(_requests(catalogue, changed))
        reason = None if requests else listing_pause(services, seen) or "No listing has changed."
        return dg.SensorResult(requests, reason, cursor=json.dumps(seen))

    return bucket_changes


def unanswered_sensor() -> dg.SensorDefinition:
    @dg.sensor(
        job_name=_RECONCILE,
        minimum_interval_seconds=60,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Reconciles the shards in which following met a change that its key alone cannot decide.",
    )
    def unanswered_changes(
        context: dg.SensorEvaluationContext,
        databases: dg.ResourceParam[Databases],
        stores: dg.ResourceParam[Stores],
        catalogue: dg.ResourceParam[Catalogue],
    ) -> dg.SensorResult | dg.SkipReason:
        if context.instance.get_runs_count(dg.RunsFilter(job_name=_RECONCILE, statuses=UNDER_WAY)):
            return dg.SkipReason("A reconcile is under way.")
        services, unanswered = Services.using(databases, stores), Unanswered(**json.loads(context.cursor or "{}"))
        is_followed = services.now() >= unanswered.next_at and is_being_followed(services)
        due = unanswered.due(services, followed_tables(catalogue)) if is_followed else {}
        if services.ops.is_metered and unanswered.next_at <= services.now():  # Looking costs requests too.
            unanswered.next_at = services.now() + 10 * MINUTE
        requests = list(_requests(catalogue, due))
        return dg.SensorResult(requests, None if requests else "None is due.", cursor=json.dumps(asdict(unanswered)))

    return unanswered_changes


def _requests(catalogue: Catalogue, changed: Mapping[Table, Sequence[str]]) -> Iterator[dg.RunRequest]:
    """Tables with the same changed shards share a run. None is in two, since each run would read it."""
    alike = defaultdict[frozenset[str], list[Table]](list)
    for table, shards in changed.items():
        alike[frozenset(shards if table.sharding else ())].append(table)
    for chosen, tables in alike.items():
        keys = keys_to_fill(catalogue, tables, sharded=bool(chosen))
        yield dg.RunRequest(asset_selection=keys, **over_shards(Mode.RECONCILE, chosen))
