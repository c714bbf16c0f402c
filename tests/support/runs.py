"""Runs put straight into an instance's history."""

import os
import time
from uuid import uuid4

import dagster as dg

from assets.steps import recorded_outcome
from orchestration.builder import build_definitions

_ENDS = {"SUCCESS": "PIPELINE_SUCCESS", "FAILURE": "PIPELINE_FAILURE", "CANCELED": "PIPELINE_CANCELED"}


def record_run(instance, job, status, *, pid=None, at=None, **options):
    run = instance.add_run(dg.DagsterRun(job, str(uuid4()), **options))
    for kind in filter(None, ["PIPELINE_START", _ENDS.get(status.value)]):
        event = dg.DagsterEvent(kind, job, pid=pid or os.getpid())
        instance.handle_new_event(dg.EventLogEntry(None, 10, "", run.run_id, at or time.time(), dagster_event=event))
    return run.run_id


class Launchpad:
    """Starts jobs as the browser does: with nothing but a configuration."""

    def __init__(self, services, instance):
        self.definitions, self.instance = build_definitions(services), instance

    def __call__(self, job, tags=None, **config):
        """The sentence with which the run has ended."""
        definition = self.definitions.resolve_job_def(job)
        run_config = {"ops": {definition.nodes_in_topological_order[0].name: {"config": config}}} if config else {}
        self.run = definition.execute_in_process(run_config, self.instance, raise_on_error=False, tags=tags)
        return recorded_outcome(self.instance, self.run.run_id)

    def table(self, label):
        """The rows of the last table with this label in the last run's log."""
        events = [entry.dagster_event for entry in self.instance.all_logs(self.run.run_id) if entry.dagster_event]
        shown = [getattr(event.event_specific_data, "metadata", {}).get(label) for event in events]
        return [dict(record.data) for record in [*filter(None, shown)][-1].records]

    def figures(self, *asset):
        metadata = self.instance.get_latest_materialization_event(dg.AssetKey(asset)).asset_materialization.metadata
        return {label: entry.value for label, entry in metadata.items()}

    def check(self, name, *asset):
        """Its result if the last run has given one, which the UI then shows beside that run's materialisation."""
        record = self.instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(dg.AssetKey(asset), name))
        return record.evaluation if record and record.run_id == self.run.run_id else None
