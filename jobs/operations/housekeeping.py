"""Keeps what Edgekeeper stores from growing without end. Each op is on its own, so one failure stops no other."""

import dagster as dg

from assets.fleet.ledger.expiry import expire_ledger
from assets.logs.summaries import expire_logs, log_prefixes
from assets.storage.expiry import expire_storage
from assets.storage.keys import prefix_key
from assets.storage.load import load_catalogue
from jobs.storage.sync import STORAGE_TAGS
from resources.run_history import expire_runs
from resources.services import Services
from resources.settings import Settings

Removed = dg.Output[dict[str, int]]


@dg.op(description="Delete Dagster's runs, with their files, after `keep.runs` days.")
def expire_run_history(context: dg.OpExecutionContext, services: dg.ResourceParam[Services]) -> Removed:
    settings = services.settings
    logs = set(map(prefix_key, log_prefixes(load_catalogue(settings)))) if settings.bucket else set()
    return _removed({"dagster_runs": expire_runs(context.instance, services.now(), settings.keep.runs, logs)})


@dg.op(description="Delete the probes' jobs, runs and attestations after `keep.ledger` days.")
def expire_ledger_detail(services: dg.ResourceParam[Services]) -> Removed:
    return _removed(expire_ledger(services, services.settings.keep.ledger))


@dg.op(description="Delete the app's expired rows, and the journal once it can no longer be undone.")
def expire_rows(context: dg.OpExecutionContext, services: dg.ResourceParam[Services]) -> Removed:
    return _removed(expire_storage(services, load_catalogue(services.settings), context.run_id))


@dg.op(description="Delete log objects after `keep.logs` days, once they have been summed up.")
def expire_log_objects(services: dg.ResourceParam[Services]) -> Removed:
    days = services.settings.keep.logs
    assert days
    prefixes = log_prefixes(load_catalogue(services.settings))
    return _removed({prefix.name: expire_logs(services, prefix, days) for prefix in prefixes})


def housekeeping_job(settings: Settings) -> dg.JobDefinition:
    # It queues with the storage jobs, because expiring rows needs the lease that a reconcile holds.
    @dg.job(executor_def=dg.in_process_executor, tags=STORAGE_TAGS | {"dagster/max_runtime": 2 * 3600})
    def housekeeping() -> None:
        """Delete what has had its time."""
        expire_run_history()
        expire_ledger_detail()
        if settings.bucket:
            expire_rows()
        if settings.bucket and settings.keep.logs:
            expire_log_objects()

    return housekeeping


def _removed(counts: dict[str, int]) -> Removed:
    return dg.Output(counts, metadata=counts)
