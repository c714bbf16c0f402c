"""Backfill, reconcile, and their dry run."""

from collections.abc import Mapping
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets.steps import Caller, records_errors
from assets.storage.actions import dry_run as action
from assets.storage.actions.sync import Mode
from assets.storage.catalogue import SHARDS, Catalogue
from assets.storage.catalogue.sharding import parse_shards
from assets.storage.definitions.checks import CLAIMED, checks_of
from assets.storage.definitions.specs import keys_to_fill
from assets.storage.definitions.tables import DELETES_TAG, STEP, ConfirmConfig, SyncConfig
from resources.services import Databases, Services, Stores
from resources.settings import BUCKET

# The instance runs one job with the first tag at a time.
STORAGE_TAGS = {"edgekeeper/half": "storage", "dagster/max_runtime": 6 * 3600}


def sync_config(mode: Mode, confirm: Mapping[str, int] = {}) -> dict[str, Any]:
    return {"ops": {STEP: {"config": SyncConfig(delete=mode is Mode.RECONCILE, confirm=dict(confirm)).model_dump()}}}


def sync_jobs(catalogue: Catalogue, executor: dg.ExecutorDefinition) -> list[Any]:
    checks = [check for table in catalogue.tables for check in checks_of(table)]
    checks += [CLAIMED] if BUCKET in catalogue.stores else []
    assets = dg.AssetSelection.assets(*keys_to_fill(catalogue, catalogue.tables)).without_checks()
    selection = assets | dg.AssetSelection.checks(*(check.key for check in checks))
    descriptions = {
        Mode.BACKFILL: "Insert and update the rows that the stores call for. Safe to repeat.",
        Mode.RECONCILE: "A backfill that also deletes the rows whose source has gone.",
    }
    return [
        dg.define_asset_job(
            mode.value,
            selection,
            description=description,
            executor_def=executor,
            tags=STORAGE_TAGS | ({DELETES_TAG: "true"} if mode is Mode.RECONCILE else {}),
        )
        for mode, description in descriptions.items()
    ]


class DryRunConfig(ConfirmConfig):
    job: Literal["backfill", "reconcile"] = "backfill"
    tables: list[str] = Field([], description="Names or migration steps. None is all.")
    shards: list[str] = Field([], description="0 to f, other, or ranges such as 0-7. None is all.")


@dg.op(description="Count what a run would write, and estimate its cost.")
@records_errors
def plan_changes(
    config: DryRunConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> dg.Output[dict[str, Any]]:
    tables, shards = catalogue.select(config.tables), parse_shards(config.shards) or SHARDS
    confirm = {catalogue.table(name).name: rows for name, rows in config.confirm.items()}
    plan = action.dry_run(Services.using(databases, stores), catalogue, Mode(config.job), tables, shards, confirm)
    caller.send(plan)
    return dg.Output(plan.to_json(), metadata=plan.to_json())


@dg.job(executor_def=dg.in_process_executor, tags=STORAGE_TAGS)
def dry_run() -> None:
    """What a backfill or reconcile would do. It is no asset job, so that it marks no partition as filled."""
    plan_changes()
