"""The prefixes and the tables that are filled from them: one step, so that a run lists each prefix once."""

from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from assets.storage.catalogue import SHARDS, Catalogue, Phase
from assets.storage.catalogue.sharding import WHOLE
from assets.storage.engine.sync import Mode, Report, Request, sync
from assets.storage.graph.specs import prefix_specs, table_spec
from assets.storage.keys import table_key
from resources.errors import EdgekeeperError
from resources.services import Services

STEP = "sync_tables"


class SyncConfig(dg.Config):
    confirm: dict[str, int] = Field(
        {}, description="By table: how many rows may be deleted or overwritten past the brake."
    )


def filled_assets(catalogue: Catalogue) -> dg.AssetsDefinition:
    prefixes = prefix_specs(catalogue)

    @dg.multi_asset(
        name=STEP,
        description="List the bucket, compare it with the tables, and write what the phase allows.",
        specs=[*prefixes.values(), *(table_spec(catalogue, table) for table in catalogue.tables)],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def sync_tables(
        context: dg.AssetExecutionContext, config: SyncConfig, services: dg.ResourceParam[Services]
    ) -> Iterator[dg.MaterializeResult[None]]:
        selected = context.selected_asset_keys
        is_ranged = context.has_partition_key or context.has_partition_key_range
        shards = context.partition_keys if is_ranged else SHARDS
        request = Request(
            # Only the job named for it deletes. Materialising an asset any other way is a backfill.
            mode=Mode.RECONCILE if context.job_def.name == Mode.RECONCILE else Mode.BACKFILL,
            tables=[table for table in catalogue.tables if table_key(table) in selected],
            shards=shards,
            confirm={catalogue.table(name).name: rows for name, rows in config.confirm.items()},
            counted={
                path: shards if spec.partitions_def else SHARDS
                for path, spec in prefixes.items()
                if spec.key in selected
            },
            run_id=context.run.run_id,
        )
        report = sync(services.reporting_to(context.log.info), catalogue, request)

        for path in request.counted:
            spec = prefixes[path]
            is_split = is_ranged and spec.partitions_def is not None
            for shard in shards if is_split else ():
                figures = {"objects": report.object_counts[path, shard], "bytes": report.object_bytes[path, shard]}
                context.add_asset_metadata(figures, spec.key, shard)
            places = [(path, shard) for shard in (*SHARDS, WHOLE)]
            total = {
                "objects": sum(report.object_counts[place] for place in places),
                "bytes": sum(report.object_bytes[place] for place in places),
            }
            yield dg.MaterializeResult(asset_key=spec.key, metadata=None if is_split else total)
        yield from _table_results(context, report)
        if objections := [table.objection for table in report.tables.values() if table.objection]:
            raise EdgekeeperError(" ".join(objections))

    return sync_tables


def _table_results(context: dg.AssetExecutionContext, report: Report) -> Iterator[dg.MaterializeResult[None]]:
    for name, found in report.tables.items():
        if found.phase is Phase.NONE:
            context.log.warning(f"{name} has no phase, so it was compared and not written.")
        if not found.objection:
            bookmark = report.bookmarks.get(found.table.database)
            yield dg.MaterializeResult(
                asset_key=table_key(found.table),
                metadata={**found.counts, "phase": found.phase.value, "dagster/row_count": found.parity.table_count}
                | ({"time_travel_bookmark": bookmark} if bookmark else {}),
            )
