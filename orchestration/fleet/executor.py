"""Where a round's shards run."""

from typing import Any

import dagster as dg

from assets.fleet.rounds.plan import small_round
from jobs.fleet.round import plan_round
from resources.cluster.executor import cluster_executor
from resources.services import Services
from resources.settings import Settings

WARM_UP = "orchestration.fleet.warm_up"
_FORKED = {"max_concurrent": 100, "start_method": {"forkserver": {"preload_modules": [WARM_UP]}}}


@dg.configured(dg.multi_or_in_process_executor, {"in_process": dg.Field(bool, False)})
def local_shards(config: dict[str, Any]) -> dict[str, Any]:
    """A process for each shard, forked from one that has imported everything, or else no process at all."""
    return {"in_process": {}} if config["in_process"] else {"multiprocess": _FORKED}


def shard_executor(settings: Settings) -> dg.ExecutorDefinition:
    return cluster_executor(settings) or local_shards


def next_round_config(services: Services) -> dict[str, Any]:
    """The run config that suits what is due now."""
    if not (shape := small_round(services)):
        return {}
    return {"ops": {plan_round.name: {"config": shape}}, "execution": {"config": {"in_process": True}}}
