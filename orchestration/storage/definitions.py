"""The storage half, which exists only when a store is set."""

import dagster as dg

from assets.storage.actions.sync import Mode
from assets.storage.definitions.observed import observed_assets
from assets.storage.definitions.tables import table_assets
from assets.storage.load import load_catalogue
from jobs.storage.control import CONTROL_JOBS
from jobs.storage.sync import dry_run, sync_job
from jobs.storage.write_back import carry_rows_to_store
from orchestration.storage import accounts, following
from orchestration.storage.switching import row_changes
from orchestration.storage.triggers import change_sensor, reconcile_schedule
from resources.cluster.executor import cluster_executor
from resources.feeds.address import has_feed
from resources.settings import Settings


def definitions(settings: Settings) -> dg.Definitions:
    if not settings.has_storage:
        return dg.Definitions()
    catalogue = load_catalogue(settings)
    executor = cluster_executor(settings) or dg.in_process_executor
    syncs = [sync_job(catalogue, mode, executor) for mode in (Mode.BACKFILL, Mode.RECONCILE)]
    migration = dg.Definitions(
        assets=[table_assets(catalogue), *([observed_assets(catalogue)] if catalogue.observed else [])],
        jobs=[*syncs, dry_run, carry_rows_to_store, *CONTROL_JOBS],
        schedules=[reconcile_schedule()],
        sensors=[change_sensor(), *([row_changes] if settings.bucket and not has_feed(settings) else [])],
    )
    return dg.Definitions.merge(
        migration, following.definitions(settings, catalogue), accounts.definitions(settings, catalogue)
    )
