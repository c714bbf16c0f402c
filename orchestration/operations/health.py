"""How each job, check, schedule and sensor last fared, by Dagster's records alone: D1 may be what has failed."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from assets.operations.alerts import HealthStatus
from assets.steps import recorded_error
from assets.storage.definitions.checks import COMPARING, GATE
from jobs.actions import ATTENDED
from jobs.storage.follow import follow
from resources.dagster_internals import last_check_results, last_ticks
from resources.errors import EdgekeeperError

_COMMANDS = {
    "backfill": "edgekeeper backfill --dry-run",
    "reconcile": "edgekeeper reconcile --dry-run",
    "probe_round": "edgekeeper round",
    "housekeeping": "edgekeeper housekeeping",
    "audit": "edgekeeper check",
}
_RANGE = ("dagster/partition", "dagster/asset_partition_range_start", "dagster/asset_partition_range_end")
_LOOK_BACK = 50
_STEADY_SECONDS = 60


def job_statuses(instance: dg.DagsterInstance, jobs: Iterable[str], ui: str) -> Iterator[HealthStatus]:
    for job in jobs:
        failed = instance.get_run_records(dg.RunsFilter(job_name=job, statuses=[dg.DagsterRunStatus.FAILURE]), limit=1)
        if not failed or ATTENDED in failed[0].dagster_run.tags:
            continue
        failure, subject = failed[0].dagster_run, f"job {job}"
        since = dg.RunsFilter(
            job_name=job, statuses=[dg.DagsterRunStatus.SUCCESS], updated_after=failed[0].update_timestamp
        )
        successes = instance.get_runs(since, limit=_LOOK_BACK)
        if job == follow.name:  # Its run goes on for days, and has recovered once it has lasted a while.
            newest = instance.get_run_records(dg.RunsFilter(job_name=job), limit=1)[0]
            has_lasted = newest.start_time and (newest.end_time or time.time()) - newest.start_time > _STEADY_SECONDS
            successes = (
                [*successes, newest.dagster_run] if has_lasted and not newest.dagster_run.is_failure else successes
            )
        if recovery := next((run for run in successes if _covers(run, failure)), None):
            yield HealthStatus(subject, "success", f"{ui}/runs/{recovery.run_id}")
        else:
            cause = str(recorded_error(instance, failure.run_id))
            command = _COMMANDS.get(job, "edgekeeper doctor")
            yield HealthStatus(subject, "failure", f"{ui}/runs/{failure.run_id}", cause, command)


def check_statuses(instance: dg.DagsterInstance, keys: Iterable[dg.AssetCheckKey], ui: str) -> Iterator[HealthStatus]:
    """A failed check leaves its run green."""
    for key, run_id, _, result in last_check_results(instance, keys):
        subject, link = f"check {key.to_user_string()}", f"{ui}/runs/{run_id}"
        if result.passed:
            yield HealthStatus(subject, "success", link)
        else:
            is_error = result.severity is dg.AssetCheckSeverity.ERROR
            yield HealthStatus(
                subject, "failure" if is_error else "warning", link, result.description or "", _command_for(key)
            )


def tick_statuses(instance: dg.DagsterInstance, ui: str) -> Iterator[HealthStatus]:
    """A tick that fails starts no run, so nothing else would tell."""
    for tick in last_ticks(instance):
        if tick.has_failed:
            yield HealthStatus(tick.subject, "failure", f"{ui}/automation", _tick_cause(tick.error))
        else:
            yield HealthStatus(tick.subject, "success", f"{ui}/automation")


def _covers(success: dg.DagsterRun, failure: dg.DagsterRun) -> bool:
    """A sensor's run covers only what had changed, which need not be what failed."""
    scopes = [(run.asset_selection, [run.tags.get(tag) for tag in _RANGE]) for run in (success, failure)]
    return "dagster/sensor_name" not in success.tags or scopes[0] == scopes[1]


def _command_for(key: dg.AssetCheckKey) -> str:
    if key.name == GATE:
        return "edgekeeper gate"
    return f"edgekeeper diff {key.asset_key.path[-1]}" if key.name in COMPARING else "edgekeeper check"


def _tick_cause(error: Any) -> str:
    """A tick keeps nothing of an exception but its class and its last line, `module.Class: message`."""
    kind = None
    while error:
        kind = error.cls_name
        if error.message.startswith(ours := f"{EdgekeeperError.__module__}.{kind}: "):
            return str(error.message.removeprefix(ours).strip())
        error = error.cause
    return f"It failed with {kind}." if kind else ""
