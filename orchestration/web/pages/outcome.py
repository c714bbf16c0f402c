"""What became of a run that a button launched, from Dagster's records. They hold nothing personal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import dagster as dg

from assets.steps import recorded_error
from orchestration.web.pages.launching import ACTION_TAG

_STATES = {
    dg.DagsterRunStatus.SUCCESS: ("Done", "good"),
    dg.DagsterRunStatus.FAILURE: ("Failed", "bad"),
    dg.DagsterRunStatus.CANCELED: ("Cancelled", "warn"),
    dg.DagsterRunStatus.QUEUED: ("Waiting for its turn", "none"),
}
_FOR_DAGSTER = ("path", "dagster/")


class ResultPart(NamedTuple):
    """One piece of a run's result: a value, or a table."""

    label: str
    text: str = ""
    rows: list[Mapping[str, Any]] = []  # noqa: RUF012 - never changed


@dataclass
class RunOutcome:
    run_id: str
    job: str
    title: str
    state: str
    tone: str
    is_finished: bool
    failure: str = ""
    parts: list[ResultPart] = field(default_factory=list)


def run_state(run: dg.DagsterRun) -> tuple[str, str]:
    """In words, and its tone."""
    return _STATES.get(run.status, ("Running", "none"))


def read_outcome(instance: dg.DagsterInstance, run_id: str) -> RunOutcome | None:
    if not (run := instance.get_run_by_id(run_id)):
        return None
    state, tone = run_state(run)
    outcome = RunOutcome(run_id, run.job_name, run.tags.get(ACTION_TAG, run.job_name), state, tone, run.is_finished)
    if run.status is dg.DagsterRunStatus.FAILURE:
        outcome.failure = str(recorded_error(instance, run_id))
    outputs = instance.all_logs(run_id, of_type=dg.DagsterEventType.STEP_OUTPUT) if run.is_finished else []
    for entry in outputs[-1:]:
        for label, value in entry.get_dagster_event().step_output_data.metadata.items():
            outcome.parts += () if label.startswith(_FOR_DAGSTER) else _parts(label, _plain(value))
    return outcome


def _plain(value: dg.MetadataValue[Any]) -> Any:
    return [record.data for record in value.records] if isinstance(value, dg.TableMetadataValue) else value.value


def _parts(label: str, value: Any) -> Iterator[ResultPart]:
    label = label.replace("_", " ")
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _parts(f"{label}: {name}", member)
    elif isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        yield ResultPart(label, rows=value)
    elif isinstance(value, list):
        yield from [ResultPart(label, "; ".join(map(str, value)))] if value else ()
    elif value not in (None, ""):
        yield ResultPart(label, str(value))
