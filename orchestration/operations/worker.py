"""A Celery worker that runs the steps of rounds, backfills and reconciles."""

import gc
import os
import socket
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from orchestration.builder import build_definitions
from orchestration.instance import child_environment
from orchestration.launch import open_instance
from resources.cluster.broker import connect, queue_name, report_alive
from resources.cluster.executor import celery_options
from resources.dagster_internals import celery_app
from resources.database.address import OPS
from resources.errors import UsageError
from resources.services import Services
from resources.settings import Settings
from resources.signing.key_file import KeyFile

_RESTART_ABOVE_KIB = 600_000  # A process that has run a large backfill gives its memory back.


def run_worker(settings: Settings, slots: int, on_ready: Callable[[str], None]) -> None:
    """Blocks until SIGTERM, which lets the steps under way finish."""
    redis = connect(settings)
    _refuse_private_state(settings)
    os.environ.update(child_environment(settings))
    # Each slot is forked from this process, and so finds everything imported.
    open_instance(settings).dispose()
    build_definitions(Services(settings))

    from celery.signals import heartbeat_sent

    from resources.cluster.results import AnnouncedTask

    # A new name at each start: a restarted worker must not pass for the one that took a step.
    queue, name = queue_name(settings), f"{uuid4().hex[:8]}@{socket.gethostname()}"

    def report(**_: Any) -> None:
        report_alive(redis, queue, name)

    heartbeat_sent.connect(report, weak=False)
    app = celery_app(celery_options(settings), AnnouncedTask)
    worker = app.Worker(
        hostname=name,
        queues=[queue],
        concurrency=slots,
        max_memory_per_child=_RESTART_ABOVE_KIB,
        loglevel="WARNING",
        quiet=True,
        without_mingle=True,
        without_gossip=True,
    )
    gc.freeze()  # Or the collector in each slot would make its own copy of everything imported.
    report()
    on_ready(name)
    worker.start()


def _refuse_private_state(settings: Settings) -> None:
    if OPS not in settings.db:
        raise UsageError("A worker must share the ops database. Name it in EDGEKEEPER_DB__OPS on every machine.")
    if not settings.signer.url and not (key := KeyFile.from_settings(settings).path).exists():
        raise UsageError(
            f"A worker must not make a signing key of its own. Set signer.url, or copy the server's key to {key}."
        )
