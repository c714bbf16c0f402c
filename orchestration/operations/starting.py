"""Starts housekeeping from Python, as its schedule does."""

import dagster as dg

from jobs.operations.housekeeping import Expired, housekeeping_job
from orchestration.launch import run_job
from resources.services import Services


def run_housekeeping(services: Services) -> tuple[str, Expired]:
    """Returns the Dagster run's id, and what all of its ops deleted."""
    job = housekeeping_job(services.settings)
    run = run_job(services, job.name, among=dg.Definitions(jobs=[job]))
    return run.run_id, Expired({name: count for op in run.results(Expired) for name, count in op.counts.items()})
