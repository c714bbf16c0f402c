"""An operator's action as a job of one op, whose output says in one sentence what came of it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dagster as dg

from assets.display import Rows, link, tables
from assets.steps import OUTCOME, as_advice, records_errors
from resources.errors import EdgekeeperError

Ending = Iterator[dg.Output[Any]]

ATTENDED = "edgekeeper/attended"
# A person is waiting for such a run, so it goes before those that schedules have queued, and needs no alert.
QUICK_TAGS = {"dagster/max_runtime": 3600, "dagster/priority": 5, ATTENDED: "true"}


def action_job(name: str, tags: Mapping[str, Any] = QUICK_TAGS) -> Callable[[Callable[..., Ending]], dg.JobDefinition]:
    """The function becomes the job's op and keeps its name. Its docstring describes both."""

    def define(function: Callable[..., Ending]) -> dg.JobDefinition:
        op = dg.op(out=dg.Out(dict), description=function.__doc__)(records_errors(function))
        graph = dg.GraphDefinition(name, node_defs=[op])
        return graph.to_job(description=function.__doc__, executor_def=dg.in_process_executor, tags=tags)

    return define


def finish(
    outcome: str, page: str | None = None, *, failure: str | None = None, value: Any = None, **shown: Rows
) -> Ending:
    """Ends an op with its sentence, its tables and a link. With `failure`, the run fails after it has shown them."""
    metadata = ({} if failure else {OUTCOME: as_advice(outcome)}) | tables(**shown) | (link(page) if page else {})
    yield dg.Output(value or {OUTCOME: failure or outcome}, metadata=metadata)
    if failure:
        raise EdgekeeperError(failure)
