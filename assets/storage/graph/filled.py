"""The prefixes, the tables that are filled from them, and their checks: one step, so that a run lists only once."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from assets.steps import records_errors
from assets.storage.catalogue import SHARDS, Catalogue, Phase
from assets.storage.catalogue.sharding import WHOLE
from assets.storage.engine.sync import Mode, Report, Request, sync
from assets.storage.graph.checks import check_results, check_specs
from assets.storage.graph.specs import prefix_specs, table_spec
from assets.storage.keys import table_key
from resources.errors import EdgekeeperError
from resources.services import Databases, Services, Stores

STEP = "sync_tables"

Figures = dict[str, Any]


class SyncConfig(dg.Config):
    confirm: dict[str, int] = Field(
        {}, description="By table: the rows that may be deleted or overwritten past the brake."
    )


def filled_assets(catalogue: Catalogue) -> dg.AssetsDefinition:
    prefixes = prefix_specs(catalogue)

    @dg.multi_asset(
        name=STEP,
        description="List the bucket, compare it with the tables, and write what the phase allows.",
        specs=[*prefixes.values(), *(table_spec(catalogue, table) for table in catalogue.tables)],
        check_specs=check_specs(catalogue),
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    @records_errors
    def sync_tables(
        context: dg.AssetExecutionContext,
        config: SyncConfig,
        databases: dg.ResourceParam[Databases],
        stores: dg.ResourceParam[Stores],
        catalogue: dg.ResourceParam[Catalogue],
    ) -> Iterator[Any]:
        services = Services.using(databases, stores).reporting_to(context.log.info)
        selected, report = context.selected_asset_keys, None
        if selected:
            shards = context.partition_keys if _is_ranged(context) else SHARDS
            counted = {path: spec for path, spec in prefixes.items() if spec.key in selected}
            request = Request(
                # Only the job named for it deletes. Materialising an asset any other way is a backfill.
                mode=Mode.RECONCILE if context.job_def.name == Mode.RECONCILE else Mode.BACKFILL,
                tables=[table for table in catalogue.tables if table_key(table) in selected],
                shards=shards,
                confirm={catalogue.table(name).name: rows for name, rows in config.confirm.items()},
                counted={path: shards if spec.partitions_def else SHARDS for path, spec in counted.items()},
                run_id=context.run.run_id,
            )
            report = sync(services, catalogue, request)
            for path, spec in counted.items():
                sizes = {
                    shard: {"objects": report.object_counts[path, shard], "bytes": report.object_bytes[path, shard]}
                    for shard in (shards if spec.partitions_def else [WHOLE])
                }
                yield from _materialised(context, spec.key, sizes)
            yield from _tables_materialised(context, report)
        yield from check_results(services, catalogue, context.selected_asset_check_keys, report, context.run.run_id)
        if report and (objections := [table.objection for table in report.tables.values() if table.objection]):
            raise EdgekeeperError(" ".join(objections))

    return sync_tables


def _tables_materialised(context: dg.AssetExecutionContext, report: Report) -> Iterator[Any]:
    """What was written is the run's total, on each of its partitions."""
    for name, found in report.tables.items():
        if found.phase is Phase.NONE:
            context.log.warning(f"{name} has no phase, so it was compared and not written.")
        if found.objection:
            continue
        figures: Figures = {**found.counts, "phase": found.phase.value, "dagster/row_count": found.parity.table_count}
        if bookmark := report.bookmarks.get(found.table.database):
            figures["time_travel_bookmark"] = bookmark
        rows = found.comparison.table_counts
        by_shard = {shard: figures | ({"dagster/partition_row_count": rows[shard]} if shard else {}) for shard in rows}
        yield from _materialised(context, table_key(found.table), by_shard)


def _materialised(context: dg.AssetExecutionContext, key: dg.AssetKey, by_shard: dict[str, Figures]) -> Iterator[Any]:
    if not _is_ranged(context):
        # Without a partition, Dagster takes no result for an asset that is partitioned, or made from one that is.
        for shard, figures in by_shard.items():
            yield dg.AssetMaterialization(key, metadata=figures, partition=shard or None)
    elif WHOLE in by_shard:
        yield dg.MaterializeResult(asset_key=key, metadata=by_shard[WHOLE])
    else:
        for shard, figures in by_shard.items():
            context.add_asset_metadata(figures, key, shard)
        yield dg.MaterializeResult(asset_key=key)


def _is_ranged(context: dg.AssetExecutionContext) -> bool:
    return bool(context.has_partition_key or context.has_partition_key_range)
