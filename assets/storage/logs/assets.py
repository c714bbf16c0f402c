"""One asset for each prefix of logs, with a partition for each UTC day."""

import dagster as dg

from assets.steps import records_errors
from assets.storage.catalogue import Prefix
from assets.storage.catalogue.log_format import LogEntry
from assets.storage.definitions.keys import prefix_key
from assets.storage.definitions.specs import OBJECT_COLUMNS
from assets.storage.logs.first_day import first_day
from assets.storage.logs.summaries import summarise, utc_day
from resources.clock import DAY
from resources.services import Databases, Services, Stores
from resources.settings import Settings

GROUP = "logs"


def log_days(settings: Settings) -> dg.TimeWindowPartitionsDefinition:
    return dg.DailyPartitionsDefinition(start_date=first_day(settings))


def log_asset(prefix: Prefix, partitions: dg.TimeWindowPartitionsDefinition) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        prefix_key(prefix),
        description=prefix.description,
        group_name=GROUP,
        kinds={"r2", "pandas"},
        metadata={"dagster/column_schema": OBJECT_COLUMNS},
        partitions_def=partitions,
    )

    @dg.multi_asset(name=f"summarise_{prefix.name}", specs=[spec], backfill_policy=dg.BackfillPolicy.single_run())
    @records_errors
    def logs(
        context: dg.AssetExecutionContext, databases: dg.ResourceParam[Databases], stores: dg.ResourceParam[Stores]
    ) -> None:
        services = Services.using(databases, stores)
        has_days = context.has_partition_key or context.has_partition_key_range
        days = context.partition_keys if has_days else [utc_day(services.now() - DAY)]
        for day, summary in summarise(services, prefix, days).items():
            # The UI plots each number over the days.
            metadata = {name: figure for name, figure in summary.totals.items() if figure is not None}
            if summary.rows:
                metadata["summary"] = dg.MetadataValue.table([dg.TableRecord(_narrow(row)) for row in summary.rows])
            context.add_asset_metadata(metadata, partition_key=day if has_days else None)

    return logs


def _narrow(row: LogEntry) -> LogEntry:
    """With a column for each figure, the table would push the buttons beside it off the screen."""
    groups = {name: value for name, value in row.items() if isinstance(value, str)}
    figures = (f"{name} {value:,}" for name, value in row.items() if isinstance(value, int | float))
    return groups | {"figures": ", ".join(figures)}
