"""Backfill, reconcile, and their dry run."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets.display import page_of_tables
from assets.steps import Caller, as_advice
from assets.storage.actions import dry_run as action
from assets.storage.actions.sync import Mode
from assets.storage.catalogue import SHARDS, Catalogue
from assets.storage.catalogue.sharding import parse_shards
from assets.storage.definitions import results
from assets.storage.definitions.checks import CLAIMED, checks_of
from assets.storage.definitions.keys import select_tables
from assets.storage.definitions.specs import keys_to_fill
from assets.storage.definitions.tables import DELETES_TAG, STEP, ConfirmConfig, SyncConfig
from jobs.actions import Ending, action_job, finish
from resources.services import Databases, Services, Stores
from resources.settings import BUCKET

# The instance runs one job with the first tag at a time.
STORAGE_TAGS = {"edgekeeper/half": "storage", "dagster/max_runtime": 6 * 3600}
TABLE_HELP = "Its name or its asset key, such as `orders` or `d1/core/orders`."
TABLES_HELP = "Names, asset keys, migration steps, or `all`."


def sync_config(mode: Mode, confirm: Mapping[str, int] = {}, shards: Sequence[str] = ()) -> dict[str, Any]:
    config = SyncConfig(delete=mode is Mode.RECONCILE, confirm=dict(confirm), shards=list(shards))
    return {"ops": {STEP: {"config": config.model_dump()}}}


def range_tags(first: str = SHARDS[0], last: str = SHARDS[-1]) -> dict[str, str]:
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


def over_shards(mode: Mode, shards: Collection[str], confirm: Mapping[str, int] = {}) -> dict[str, Any]:
    """A run's config and tags. Dagster's partitions can only be an unbroken range, so other shards go in the config."""
    chosen = [shard for shard in SHARDS if shard in shards]
    if chosen and SHARDS.index(chosen[-1]) - SHARDS.index(chosen[0]) == len(chosen) - 1:
        return {"run_config": sync_config(mode, confirm), "tags": range_tags(chosen[0], chosen[-1])}
    return {"run_config": sync_config(mode, confirm, chosen), "tags": {}}


def sync_job(catalogue: Catalogue, mode: Mode, executor: dg.ExecutorDefinition) -> Any:
    checks = [check for table in catalogue.tables for check in checks_of(table)]
    checks += [CLAIMED] if BUCKET in catalogue.stores else []
    assets = dg.AssetSelection.assets(*keys_to_fill(catalogue, catalogue.tables)).without_checks()
    selection = assets | dg.AssetSelection.checks(*(check.key for check in checks))
    descriptions = {
        Mode.BACKFILL: "Insert and update the rows that the stores call for. Safe to repeat.",
        Mode.RECONCILE: "A backfill that also deletes the rows whose source has gone.",
    }
    tags = STORAGE_TAGS | ({DELETES_TAG: "true"} if mode is Mode.RECONCILE else {})
    return dg.define_asset_job(mode.value, selection, description=descriptions[mode], executor_def=executor, tags=tags)


class DryRunConfig(ConfirmConfig):
    job: Literal["backfill", "reconcile"] = Field("backfill", description="Which to try. Only `reconcile` deletes.")
    tables: list[str] = Field([], description=f"{TABLES_HELP} By default all.")
    shards: list[Any] = Field([], description="0 to f, other, or ranges such as 0-7 or 0...7. By default all.")


@action_job("dry_run", STORAGE_TAGS)
def plan_changes(
    config: DryRunConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Ending:
    """Show what a backfill or reconcile would write, and what that would cost. Writes nothing."""
    # YAML makes a number of `3`, and Dagster writes a range as `[0...7]`.
    shards = parse_shards(str(shard).strip("[] ").replace("...", "-") for shard in config.shards) or SHARDS
    services, tables = Services.using(databases, stores), select_tables(catalogue, config.tables)
    plan = action.dry_run(services, catalogue, Mode(config.job), tables, shards, config.confirmed(catalogue))
    caller.send(plan)
    changes = results.in_words(report.counts for report in plan.compared)
    said = f"A {config.job} would have {changes}." if changes else f"A {config.job} would write nothing."
    yield from finish(
        " ".join([said, *plan.brakes]),
        page_of_tables(tables),
        value=plan.to_json(),
        tables=results.table_rows(plan.compared),
        examples=results.example_rows(catalogue, plan.compared),
        warnings=({"warning": as_advice(text)} for text in [*plan.warnings, *filter(None, [plan.schedule])]),
        estimate=(
            {"what": cost.what, "count": cost.count, "list price": cost.price, "free allowance": cost.share}
            for cost in plan.estimate.values()
        ),
    )


# It is no asset job, so that it marks no partition as filled.
dry_run = plan_changes
