"""Runs put straight into an instance's history."""

import os
import time
from uuid import uuid4

import dagster as dg

_ENDS = {"SUCCESS": "PIPELINE_SUCCESS", "FAILURE": "PIPELINE_FAILURE", "CANCELED": "PIPELINE_CANCELED"}


def record_run(instance, job, status, *, pid=None, at=None, **options):
    run = instance.add_run(dg.DagsterRun(job, str(uuid4()), **options))
    for kind in filter(None, ["PIPELINE_START", _ENDS.get(status.value)]):
        event = dg.DagsterEvent(kind, job, pid=pid or os.getpid())
        instance.handle_new_event(dg.EventLogEntry(None, 10, "", run.run_id, at or time.time(), dagster_event=event))
    return run.run_id
