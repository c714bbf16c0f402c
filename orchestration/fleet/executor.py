"""Where a round's shards run."""

import dagster as dg

from resources.cluster.executor import cluster_executor
from resources.settings import Settings

WARM_UP = "orchestration.fleet.warm_up"
_MOST_SHARDS = 100


def shard_executor(settings: Settings) -> dg.ExecutorDefinition:
    """The cluster's workers, or else a process for each shard, forked from one that has imported everything."""
    return cluster_executor(settings) or dg.multiprocess_executor.configured(
        {"max_concurrent": _MOST_SHARDS, "start_method": {"forkserver": {"preload_modules": [WARM_UP]}}}
    )
