"""How an op or asset hands its result and its error to whoever started the run, with nothing to parse."""

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import dagster as dg

from assets.advice import for_the_browser
from resources.cluster.broker import NO_WORKER, WORKER_DIED
from resources.dagster_internals import PlainFailure
from resources.errors import OUT_OF_MEMORY, EdgekeeperError, UsageError

Function = TypeVar("Function", bound=Callable[..., Any])

STARTED_BY_COMMAND = {"edgekeeper/started_by": "command line"}  # A run's tag.

OUTCOME = "outcome"  # In the metadata of an op's output: one sentence on what came of it.

_EXIT_STATUS = "exit_status"
_STARTS_AND_ENDS = {dg.DagsterEventType[name] for name in ("STEP_START", "STEP_SUCCESS", "STEP_FAILURE", "RUN_FAILURE")}


class UnexpectedError(EdgekeeperError):
    """A run failed with an exception that is not ours."""


class Caller:
    """The resource `caller`. Unlike an output, what it is sent is never stored, and an asset can use it too."""

    def __init__(self) -> None:
        self.results: list[object] = []

    def send(self, result: object) -> None:
        self.results.append(result)


def records_errors(function: Function) -> Function:
    """Goes under `@dg.op` or `@dg.asset`, so that `recorded_error` can read our errors from another process."""

    @wraps(function)
    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        with _as_failure():
            yield from function(*args, **kwargs)

    return cast(Function, generator if inspect.isgeneratorfunction(function) else _as_failure()(function))


def recorded_error(instance: dg.DagsterInstance, run_id: str) -> EdgekeeperError:
    """Why a run failed. Only our own messages are known to hold nothing personal: of any other, the kind must do."""
    events = [entry.get_dagster_event() for entry in instance.all_logs(run_id, of_type=_STARTS_AND_ENDS)]
    first = next((event for event in events if event.is_step_failure or event.is_job_failure), None)
    if first is None:
        return UnexpectedError("")
    failure = first.step_failure_data.user_failure_data if first.is_step_failure else None
    if failure and (status := failure.metadata.get(_EXIT_STATUS)):
        return (UsageError if status.value == UsageError.exit_status else EdgekeeperError)(failure.description)
    match _root_class(first):
        case None:
            return EdgekeeperError(first.message or "")
        case "ChildProcessCrashException":
            return EdgekeeperError(
                f"The process of {first.step_key or 'a step'} was killed, perhaps because memory ran out."
            )
        case "MemoryError":
            return EdgekeeperError(OUT_OF_MEMORY)
        case "DagsterExecutionInterruptedError":
            return EdgekeeperError(f"Run {run_id} was interrupted. What it had done by then stays.")
        case "DagsterSubprocessError":  # The cluster's executor gave up on a step.
            started = {event.step_key for event in events if event.is_step_start}
            cut_off = started - {event.step_key for event in events if event.is_step_success}
            return EdgekeeperError(WORKER_DIED if cut_off else NO_WORKER)
        case kind:
            return UnexpectedError(f"It failed with {kind}.")


def recorded_outcome(instance: dg.DagsterInstance, run_id: str) -> str | None:
    """The sentence with which a run has ended, well or not, if its job has one."""
    if (run := instance.get_run_by_id(run_id)) and run.is_failure:
        return str(recorded_error(instance, run_id))
    entries = instance.all_logs(run_id, of_type={dg.DagsterEventType.STEP_OUTPUT, dg.DagsterEventType.ENGINE_EVENT})
    details = (entry.get_dagster_event().event_specific_data for entry in reversed(entries))
    said = (getattr(each, "metadata", {}).get(OUTCOME) for each in details)
    return next((str(sentence.value) for sentence in said if sentence), None)


def as_advice(message: str) -> str:
    """Worded for where the current run was started: the shell, or the browser. Outside a run it stays as it is."""
    try:
        tags = dg.OpExecutionContext.get().run.tags
    except dg.DagsterInvariantViolationError:
        return message
    return message if STARTED_BY_COMMAND.items() <= tags.items() else for_the_browser(message)


def _root_class(event: dg.DagsterEvent) -> str | None:
    name, error = None, getattr(event.event_specific_data, "error", None)
    while error:
        name, error = error.cls_name, error.cause
    return name


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except EdgekeeperError as error:
        raise PlainFailure(as_advice(str(error)), {_EXIT_STATUS: error.exit_status}) from error
    except MemoryError as error:
        traceback.clear_frames(
            error.__traceback__
        )  # Frees what filled the memory, so that the failure can be recorded.
        raise PlainFailure(OUT_OF_MEMORY, {_EXIT_STATUS: EdgekeeperError.exit_status}) from error
