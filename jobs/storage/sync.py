"""Backfill, reconcile, and their dry run."""

from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets.steps import Caller, records_errors
from assets.storage.catalogue import SHARDS, Catalogue
from assets.storage.cost import estimate
from assets.storage.engine.sync import Mode, Request, sync
from assets.storage.graph.checks import ATTENTION, GATE, PARITY, check_keys
from assets.storage.graph.filled import SyncConfig
from assets.storage.graph.specs import keys_to_fill
from resources.services import Databases, Services, Stores

# The instance runs one job with the first tag at a time.
STORAGE_TAGS = {"edgekeeper/half": "storage", "dagster/max_runtime": 6 * 3600}


def sync_jobs(catalogue: Catalogue, executor: dg.ExecutorDefinition) -> list[Any]:
    assets = dg.AssetSelection.assets(*keys_to_fill(catalogue, catalogue.tables)).without_checks()

    def job(mode: Mode, checks: list[str], description: str) -> Any:
        selection = assets | dg.AssetSelection.checks(*check_keys(catalogue.tables, *checks))
        return dg.define_asset_job(
            mode.value, selection, description=description, executor_def=executor, tags=STORAGE_TAGS
        )

    return [
        job(
            Mode.BACKFILL, [PARITY, ATTENTION], "Insert and update the rows that the bucket calls for. Safe to repeat."
        ),
        job(Mode.RECONCILE, [PARITY, ATTENTION, GATE], "A backfill that also deletes the rows whose source has gone."),
    ]


class DryRunConfig(SyncConfig):
    job: Literal["backfill", "reconcile"] = "backfill"
    tables: list[str] = Field([], description="Names or migration steps. None is all.")
    shards: list[str] = Field(list(SHARDS))


@dg.op(description="Count what a run would write, and estimate its cost.")
@records_errors
def plan_changes(
    config: DryRunConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> dg.Output[dict[str, Any]]:
    services = Services.using(databases, stores)
    request = Request(
        mode=Mode(config.job),
        tables=catalogue.select(config.tables),
        shards=config.shards,
        confirm=config.confirm,
        dry_run=True,
        cached=False,  # Or the reads would go uncounted.
    )
    report = sync(services, catalogue, request)
    plan: dict[str, Any] = {
        "tables": {name: found.counts | {"phase": found.phase.value} for name, found in report.tables.items()},
        "brakes": [found.objection for found in report.tables.values() if found.objection],
        "estimate": estimate(report),
    }
    caller.send(plan)
    return dg.Output(plan, metadata=plan)


@dg.job(executor_def=dg.in_process_executor, tags=STORAGE_TAGS)
def dry_run() -> None:
    """What a backfill or reconcile would do. It is no asset job, so that it marks no partition as filled."""
    plan_changes()
