"""Dagster's Celery executor, and the store through which its steps hand on their outputs."""

import pickle
import warnings
from typing import Any

import dagster as dg

from resources.cluster.broker import KEPT_SECONDS, connect, queue_name, redis_url
from resources.settings import Settings

_RESULTS = "resources.cluster.results:WatchedResults"


def cluster_executor(settings: Settings) -> dg.ExecutorDefinition | None:
    """None on one machine. The configuration is worked out when a run starts, and is no part of its record."""
    if not settings.cluster.redis:
        return None
    redis_url(settings)
    from celery.exceptions import DuplicateTaskNameWarning
    from dagster_celery import celery_executor

    # The executor declares its one task anew for every step.
    warnings.filterwarnings("ignore", category=DuplicateTaskNameWarning, module="dagster_celery")
    executor: dg.ExecutorDefinition = celery_executor.configured(lambda _: celery_options(settings), config_schema={})
    return executor


def celery_options(settings: Settings) -> dict[str, Any]:
    url = redis_url(settings)
    return {
        "broker": url,
        "backend": f"{_RESULTS}+{url}",
        "config_source": {
            "task_default_queue": queue_name(settings),
            "result_expires": KEPT_SECONDS,
            "worker_disable_prefetch": True,  # A step held in reserve would die unnoticed with its worker.
        },
    }


class RedisOutputs(dg.IOManager):
    """Pickled, as by Dagster's own store. Whoever can write to the broker can run code on the workers anyway."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        with connect(self._settings) as redis:
            redis.set(_name(context), pickle.dumps(obj), ex=KEPT_SECONDS)

    def load_input(self, context: dg.InputContext) -> Any:
        assert context.upstream_output
        with connect(self._settings) as redis:
            stored = redis.get(_name(context.upstream_output))
        if stored is None:
            raise dg.Failure("An earlier step's output is no longer in Redis. Start a new run.")
        return pickle.loads(stored)


def _name(output: dg.OutputContext) -> str:
    return ":".join(["edgekeeper:output", *output.get_identifier()])
