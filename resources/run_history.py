"""Deleting old runs from Dagster's history, and failing those whose process is gone. Dagster does neither itself."""

import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg

from resources.clock import DAY
from resources.dagster_internals import expire_check_results, files_of_runs
from resources.processes import is_running

_PAGE = 500
_OUTCOMES = (dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE)


def expire_runs(
    instance: dg.DagsterInstance, now: int, keep_days: int, least_days: Callable[[dg.DagsterRun], int] = lambda run: 0
) -> int:
    """Delete old runs and their files. `least_days` says how long a run must stay, whatever `keep_days` is.

    Each job keeps its last success and failure, because the UI and alerts read them.
    """
    latest: set[tuple[str, dg.DagsterRunStatus]] = set()
    expired = []
    for record in _finished(instance):
        run = record.dagster_run
        days = max(keep_days, least_days(run))
        is_superseded = run.status not in _OUTCOMES or (run.job_name, run.status) in latest
        latest.add((run.job_name, run.status))
        if is_superseded and record.update_timestamp < _days_before(now, days):
            expired.append(run.run_id)
    for run_id in expired:
        instance.delete_run(run_id)
    _remove_leftovers(instance)
    expire_check_results(instance, _days_before(now, keep_days))
    return len(expired)


def fail_abandoned_runs(instance: dg.DagsterInstance, elsewhere: dict[str, str]) -> list[str]:
    """Fail the runs whose process is gone. They would hold their place in the queue until their time limit.

    Runs with one of the tags in `elsewhere` may be on another machine, and are left to that limit.
    """
    abandoned = []
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING])):
        if elsewhere.items() & run.tags.items():
            continue
        started = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.RUN_START)
        pid = started[0].get_dagster_event().pid if started else None
        if pid and not is_running(pid, since=started[0].timestamp):
            current = instance.get_run_by_id(run.run_id)
            if current and not current.is_finished:  # It may have ended well just now.
                instance.report_run_failed(current, "The run's process is gone: it was killed, or its machine stopped.")
                abandoned.append(run.run_id)
    return abandoned


def _days_before(now: int, days: int) -> datetime:
    return datetime.fromtimestamp((now - days * DAY) / 1000, UTC)


def _finished(instance: dg.DagsterInstance) -> Iterator[dg.RunRecord]:
    """Newest first, with those that never started."""
    statuses = [*_OUTCOMES, dg.DagsterRunStatus.CANCELED, dg.DagsterRunStatus.NOT_STARTED]
    finished, cursor = dg.RunsFilter(statuses=statuses), None
    while page := instance.get_run_records(finished, limit=_PAGE, cursor=cursor):
        yield from page
        cursor = page[-1].dagster_run.run_id


def _remove_leftovers(instance: dg.DagsterInstance) -> None:
    """Deleting a run, here or in the UI, leaves its event database at full size and its folder of outputs."""
    files = files_of_runs(instance)
    known = set(instance.get_run_ids())  # Read second: a run is recorded before it has files.
    for file, run_id in files.items():
        if run_id not in known:
            remove = shutil.rmtree if file.is_dir() else Path.unlink
            remove(file)
