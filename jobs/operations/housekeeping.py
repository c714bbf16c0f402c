"""Keeps what Edgekeeper stores from growing without end. Each op is on its own, so one failure stops no other."""

from dataclasses import dataclass

import dagster as dg

from assets.fleet.ledger.expiry import expire_ledger
from assets.steps import Caller, records_errors
from assets.storage.actions.expire import expire_storage
from assets.storage.catalogue import Catalogue
from assets.storage.definitions.events import show_tables
from assets.storage.definitions.keys import prefix_key
from assets.storage.load import load_catalogue
from assets.storage.logs.summaries import expire_logs, log_prefixes
from jobs.operations.log_summary import log_summary
from jobs.storage.sync import STORAGE_TAGS
from resources.clock import Clock
from resources.run_history import expire_runs
from resources.services import Databases, Services, Stores
from resources.settings import Settings

_LOG_SUMMARY_DAYS = 400  # The UI plots the log summaries from their runs' events.


@dataclass(frozen=True)
class Expired:
    """How much one op deleted, by table or prefix."""

    counts: dict[str, int]


@dg.op(description="Delete Dagster's runs, with their files, after `keep.runs` days.")
@records_errors
def expire_run_history(
    context: dg.OpExecutionContext,
    settings: dg.ResourceParam[Settings],
    clock: dg.ResourceParam[Clock],
    caller: dg.ResourceParam[Caller],
) -> dg.Output[Expired]:
    logs = set(map(prefix_key, log_prefixes(load_catalogue(settings)))) if settings.has_storage else set()

    def least_days(run: dg.DagsterRun) -> int:
        # Days that are materialised from an asset's page run under a job of Dagster's own.
        sums_up_logs = run.job_name == log_summary.name or logs & (run.asset_selection or set())
        return _LOG_SUMMARY_DAYS if sums_up_logs else 0

    return _removed(caller, {"dagster_runs": expire_runs(context.instance, clock(), settings.keep.runs, least_days)})


@dg.op(description="Delete probe jobs, probe runs and attestations after `keep.ledger` days.")
@records_errors
def expire_ledger_detail(
    databases: dg.ResourceParam[Databases], caller: dg.ResourceParam[Caller]
) -> dg.Output[Expired]:
    services = Services.using(databases)
    return _removed(caller, expire_ledger(services, services.settings.keep.ledger))


@dg.op(description="Delete the app's expired rows, and the journal once it can no longer be undone.")
@records_errors
def expire_rows(
    context: dg.OpExecutionContext,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> dg.Output[Expired]:
    services = Services.using(databases, stores)
    removed, compared = expire_storage(services, catalogue, context.run_id)
    show_tables(context, services, compared)
    return _removed(caller, removed)


@dg.op(description="Delete log objects after `keep.logs` days, once they have been summed up.")
@records_errors
def expire_log_objects(
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> dg.Output[Expired]:
    services = Services.using(databases, stores)
    days = services.settings.keep.logs
    assert days
    prefixes = log_prefixes(catalogue)
    return _removed(caller, {prefix.name: expire_logs(services, prefix, days) for prefix in prefixes})


def housekeeping_job(settings: Settings) -> dg.JobDefinition:
    # It queues with the storage jobs, because expiring rows needs the lease that a reconcile holds.
    @dg.job(executor_def=dg.in_process_executor, tags=STORAGE_TAGS | {"dagster/max_runtime": 2 * 3600})
    def housekeeping() -> None:
        """Delete what is past its retention."""
        expire_run_history()
        expire_ledger_detail()
        if settings.has_storage:
            expire_rows()
        if settings.bucket and settings.keep.logs:
            expire_log_objects()

    return housekeeping


def _removed(caller: Caller, counts: dict[str, int]) -> dg.Output[Expired]:
    caller.send(expired := Expired(counts))
    return dg.Output(expired, metadata=counts)
