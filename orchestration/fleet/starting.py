"""Starts the fleet's jobs from Python, as Dagster runs like those of the schedules. A failed run raises."""

from typing import Any

from assets.fleet.definitions.assets import servers
from assets.fleet.ledger.rounds import RoundSummary, summarise_round
from jobs.fleet.calibrate import calibrate, compare, predict
from jobs.fleet.round import plan_round, probe_round
from orchestration.fleet.definitions import sync_job
from orchestration.launch import run_job, run_job_on_executor
from resources.services import Services


def run_round(services: Services, **config: Any) -> tuple[str, RoundSummary]:
    """Returns the run's id and what it did. `config` is that of `RoundConfig`."""
    result = run_job_on_executor(services.settings, probe_round.name, run_config=_for_op(plan_round.name, config))
    result.raise_for_failure()
    return result.run_id, summarise_round(services, result.run_id)


def run_sync(services: Services, registry_url: str | None) -> dict[str, Any]:
    result = run_job(services, sync_job.name, run_config=_for_op(servers.op.name, {"registry_url": registry_url}))
    return {"run_id": result.run_id, **result.result(dict)}


def run_calibration(services: Services, **config: Any) -> dict[str, Any]:
    """`config` is that of `CalibrationConfig`."""
    run = run_job_on_executor(services.settings, calibrate.name, run_config=_for_op(predict.name, config))
    run.raise_for_failure()
    with run.execution as result:
        return {"run_id": result.run_id, **result.output_for_node(compare.name)}


def _for_op(name: str, config: dict[str, Any]) -> dict[str, Any]:
    return {"ops": {name: {"config": config}}}
