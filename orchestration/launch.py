"""Runs a job from the command line, recorded in the same history as the UI's runs."""

import os
from collections.abc import Mapping
from typing import Any

import dagster as dg
from filelock import FileLock

from orchestration.builder import build_definitions
from orchestration.instance import PACKAGE_ROOT, child_environment, prepare_instance
from orchestration.operations.health import OUR_ERROR
from resources.errors import EdgekeeperError, UsageError
from resources.services import Services
from resources.settings import Settings, load_settings

RunResult = dg.ExecuteInProcessResult | dg.JobExecutionResult

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_TAGS = {"edgekeeper/started_by": "command line"}


def open_instance(settings: Settings) -> dg.DagsterInstance:
    folder = prepare_instance(settings)
    with FileLock(folder / "setup.lock"):  # Two first runs would both create Dagster's tables.
        return dg.DagsterInstance.from_config(str(folder))


def run_job(
    services: Services,
    name: str,
    *,
    run_config: Mapping[str, Any] | None = None,
    tags: Mapping[str, str] | None = None,
    may_fail: bool = False,
    **selection: Any,
) -> dg.ExecuteInProcessResult:
    """Run a job in this process. `selection` is passed on to `execute_in_process`."""
    job = build_definitions(services).resolve_job_def(name)
    with open_instance(services.settings) as instance:
        result = job.execute_in_process(
            _QUIET | dict(run_config or {}), instance, raise_on_error=False, tags=_TAGS | dict(tags or {}), **selection
        )
    if not may_fail:
        raise_for_failure(result)
    return result


def run_job_on_executor(
    settings: Settings,
    name: str,
    *,
    run_config: Mapping[str, Any] | None = None,
    tags: Mapping[str, str] | None = None,
    **selection: Any,
) -> dg.JobExecutionResult:
    """Run a job on its own executor, whose processes build the job again. Read outputs inside `with result:`."""
    os.environ.update(child_environment(settings))
    job = dg.build_reconstructable_job(
        __name__, job_named.__name__, (name,), reconstructor_working_directory=str(PACKAGE_ROOT)
    )
    run_config, tags = _QUIET | dict(run_config or {}), _TAGS | dict(tags or {})
    return dg.execute_job(job, open_instance(settings), run_config, tags=tags, **selection)


def job_named(name: str) -> dg.JobDefinition:
    return build_definitions(Services(load_settings())).resolve_job_def(name)


def raise_for_failure(result: RunResult) -> None:
    if failure := failure_of(result):
        raise failure


def failure_of(result: RunResult) -> EdgekeeperError | None:
    """A failed run as the one line that its first error has to say."""
    if result.success:
        return None
    for event in result.all_events:
        if event.is_step_failure and (error := event.step_failure_data.error):
            cause = error.cause or error
            kind, _, message = cause.message.strip().splitlines()[0].partition(": ")
            if cause.cls_name == "ChildProcessCrashException":
                return EdgekeeperError(f"Run {result.run_id} failed: the process of {event.step_key} was killed.")
            if kind.startswith((f"{EdgekeeperError.__module__}.", f"{dg.Failure.__module__}.")):
                return (UsageError if cause.cls_name == UsageError.__name__ else EdgekeeperError)(message)
            return EdgekeeperError(f"Run {result.run_id} failed: {kind}: {message}. The UI has the details.")
    ends = [event.job_failure_data.error for event in result.all_events if event.is_job_failure]
    if from_worker := OUR_ERROR.search("".join(error.message for error in ends if error)):
        return EdgekeeperError(from_worker[1])
    causes = [f": {(error.cause or error).message.strip().splitlines()[0].rstrip('.')}" for error in ends if error]
    return EdgekeeperError(f"Run {result.run_id} failed{''.join(causes[:1])}. The UI has the details.")
