"""What became of a run that a button launched, from Dagster's records. They hold nothing personal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from assets.steps import recorded_outcome
from orchestration.web.pages.launching import ACTION_TAG

_STATES = {
    dg.DagsterRunStatus.SUCCESS: ("Done", "good"),
    dg.DagsterRunStatus.FAILURE: ("Failed", "bad"),
    dg.DagsterRunStatus.CANCELED: ("Cancelled", "warn"),
    dg.DagsterRunStatus.QUEUED: ("Waiting for its turn", "none"),
}


@dataclass
class RunOutcome:
    run_id: str
    job: str
    title: str
    state: str
    tone: str
    is_finished: bool
    sentence: str | None = None
    tables: dict[str, list[Mapping[str, Any]]] = field(default_factory=dict)


def run_state(run: dg.DagsterRun) -> tuple[str, str]:
    """In words, and its tone."""
    return _STATES.get(run.status, ("Running", "none"))


def _rows(table: dg.TableMetadataValue) -> list[Mapping[str, Any]]:
    """Dagster stores a record's fields in the order of their names."""
    return [{column.name: record.data.get(column.name) for column in table.schema.columns} for record in table.records]


def read_outcome(instance: dg.DagsterInstance, run_id: str) -> RunOutcome | None:
    if not (run := instance.get_run_by_id(run_id)):
        return None
    state, tone = run_state(run)
    outcome = RunOutcome(run_id, run.job_name, run.tags.get(ACTION_TAG, run.job_name), state, tone, run.is_finished)
    if run.is_finished:
        outcome.sentence = recorded_outcome(instance, run_id)
        for entry in instance.all_logs(run_id, of_type=dg.DagsterEventType.STEP_OUTPUT)[-1:]:
            outcome.tables = {
                label: _rows(value)
                for label, value in entry.get_dagster_event().step_output_data.metadata.items()
                if isinstance(value, dg.TableMetadataValue) and value.records
            }
    return outcome
