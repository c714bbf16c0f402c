"""Starts the fleet's Dagster jobs from Python, as the schedules do. A Dagster run that fails raises its error."""

from typing import Any, NamedTuple

import dagster as dg

from assets.fleet.definitions.assets import servers
from assets.fleet.discovery.registry_sync import RegistrySync
from assets.fleet.ledger.history import refusal_to_check, why_unclaimable
from assets.fleet.ledger.rounds import RoundSummary, summarise_round
from assets.fleet.rounds.calibration import Calibration
from jobs.fleet.calibrate import calibrate, compare, predict
from jobs.fleet.round import plan_round, probe_round
from orchestration.fleet.definitions import sync_job
from orchestration.fleet.executor import next_round_config
from orchestration.launch import run_job, run_job_on_executor
from resources.mcp.urls import parse_server_url
from resources.registry.client import OFFICIAL_REGISTRY
from resources.services import Services


class FinishedRound(NamedTuple):
    dagster_run_id: str
    summary: RoundSummary


def run_round(services: Services, **config: Any) -> FinishedRound:
    """`config` is that of `RoundConfig`."""
    run_config = next_round_config(services) if config.keys() <= {"only_url"} else {}
    run_config |= _for_op(plan_round.name, config) if config else {}
    run = run_job_on_executor(services.settings, probe_round.name, run_config=run_config)
    run.raise_for_failure()
    return FinishedRound(run.run_id, summarise_round(services, run.run_id))


def check_server(services: Services, url: str) -> None:
    """A round of one server, whether it is due or not. Raises if the ledger's rules do not allow a check now."""
    url = parse_server_url(url).url
    if why_unclaimable(services, url):  # The round would say the same, seconds later.
        raise refusal_to_check(services, url)
    run_round(services, only_url=url)


def run_registry_sync(services: Services) -> tuple[str, RegistrySync]:
    """With the registry of the settings, or else the official one. Returns the Dagster run's id as well."""
    config = {"registry_url": None if services.settings.registry.url else OFFICIAL_REGISTRY}
    alone = dg.Definitions(assets=[servers], jobs=[sync_job])
    run = run_job(services, sync_job.name, among=alone, run_config=_for_op(servers.op.name, config))
    return run.run_id, run.result(RegistrySync)


def run_calibration(services: Services, **config: Any) -> tuple[str, Calibration]:
    """`config` is that of `CalibrationConfig`. Returns the Dagster run's id as well."""
    run = run_job_on_executor(services.settings, calibrate.name, run_config=_for_op(predict.name, config))
    run.raise_for_failure()
    with run.execution as execution:
        return run.run_id, execution.output_for_node(compare.name)


def _for_op(name: str, config: dict[str, Any]) -> dict[str, Any]:
    return {"ops": {name: {"config": config}}}
