"""Runs a job from the command line, recorded in the same history as the UI's runs."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import dagster as dg
from filelock import FileLock

from assets.steps import STARTED_BY_COMMAND, Caller, UnexpectedError, recorded_error
from orchestration.dagster_resources import resources_of
from orchestration.instance import PACKAGE_ROOT, child_environment, prepare_instance
from resources.errors import OUT_OF_MEMORY, EdgekeeperError
from resources.services import Services
from resources.settings import Settings

T = TypeVar("T")
Execution = TypeVar("Execution", dg.ExecuteInProcessResult, dg.JobExecutionResult)

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class FinishedRun(Generic[Execution]):
    execution: Execution
    """Dagster's own account of it."""
    failure: EdgekeeperError | None
    """In this process, the very exception that the first failed step raised, or else one that it caused."""
    sent: Sequence[object] = ()
    """What steps in this process sent to the resource `caller`."""

    @property
    def run_id(self) -> str:
        return self.execution.run_id

    def results(self, kind: type[T]) -> list[T]:
        return [result for result in self.sent if isinstance(result, kind)]

    def result(self, kind: type[T]) -> T:
        """The one result of this type. Raises the run's failure, if that came first."""
        if not self.results(kind):
            self.raise_for_failure()
        (result,) = self.results(kind)
        return result

    def raise_for_failure(self) -> None:
        if self.failure:
            raise self.failure


def open_instance(settings: Settings) -> dg.DagsterInstance:
    folder = prepare_instance(settings)
    # Two first runs would both create Dagster's tables. Its storage imports structlog, which can do without rich.
    with FileLock(folder / "setup.lock"), _not_imported("rich"):
        return dg.DagsterInstance.from_config(str(folder))


def run_job(
    services: Services,
    name: str,
    *,
    among: dg.Definitions | None = None,
    run_config: Mapping[str, Any] | None = None,
    tags: Mapping[str, str] | None = None,
    may_fail: bool = False,
    **selection: Any,
) -> FinishedRun[dg.ExecuteInProcessResult]:
    """Run a job in this process. `selection` is passed on to `execute_in_process`.

    `among` has the job and its assets, so that the other definitions need be neither imported nor built.
    """
    caller, raised = Caller(), list[BaseException | None]()

    @dg.failure_hook
    def tell_the_command(context: dg.HookContext) -> None:
        error = context.op_exception
        raised.append(error.__cause__ or error if isinstance(error, dg.Failure) else error)

    resources = resources_of(services) | {"caller": caller}
    if among:
        definitions = dg.Definitions.merge(among, dg.Definitions(resources=resources))
    else:
        from orchestration.builder import join_definitions

        definitions = join_definitions(services.settings, resources)
    job = definitions.resolve_job_def(name).with_hooks({tell_the_command})
    run_config, tags = _QUIET | dict(run_config or {}), STARTED_BY_COMMAND | dict(tags or {})
    with open_instance(services.settings) as instance:
        execution = job.execute_in_process(run_config, instance, raise_on_error=False, tags=tags, **selection)
        failure = None if execution.success else _failure(instance, execution.run_id, next(iter(raised), None))
    run = FinishedRun(execution, failure, caller.results)
    if not may_fail:
        run.raise_for_failure()
    return run


def run_job_on_executor(
    settings: Settings,
    name: str,
    *,
    run_config: Mapping[str, Any] | None = None,
    tags: Mapping[str, str] | None = None,
    **selection: Any,
) -> FinishedRun[dg.JobExecutionResult]:
    """Run a job on its own executor, whose processes build it again. Read outputs inside `with run.execution:`."""
    os.environ.update(child_environment(settings))
    job = dg.build_reconstructable_job(
        __name__, job_named.__name__, (name,), reconstructor_working_directory=str(PACKAGE_ROOT)
    )
    run_config, tags = _QUIET | dict(run_config or {}), STARTED_BY_COMMAND | dict(tags or {})
    instance = open_instance(settings)
    execution = dg.execute_job(job, instance, run_config, tags=tags, **selection)
    return FinishedRun(execution, None if execution.success else _failure(instance, execution.run_id))


def job_named(name: str) -> dg.JobDefinition:
    from orchestration.definitions import defs

    return defs().resolve_job_def(name)


@contextmanager
def _not_imported(module: str) -> Iterator[None]:
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules.get(module) is None:
            sys.modules.pop(module, None)


def _failure(instance: dg.DagsterInstance, run_id: str, raised: BaseException | None = None) -> EdgekeeperError:
    if isinstance(raised, MemoryError):
        return EdgekeeperError(OUT_OF_MEMORY)
    error = raised or recorded_error(instance, run_id)
    if isinstance(error, EdgekeeperError) and not isinstance(error, UnexpectedError):
        return error
    cause = ": ".join([type(raised).__name__, *str(raised).splitlines()[:1]]) if raised else str(error)
    failure = UnexpectedError(f"Run {run_id} failed: {cause.rstrip('.')}. The UI has the details.")
    failure.__cause__ = raised
    return failure
