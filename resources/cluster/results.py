"""Celery never learns that a whole worker has died, so a run would wait for its step for good. These two notice."""

import time
from typing import Any

from celery import Task, states
from celery.backends.redis import RedisBackend
from celery.exceptions import Ignore

from resources.cluster.broker import NO_WORKER, SILENCE_SECONDS, WORKER_DIED, live_workers
from resources.errors import EdgekeeperError


class AnnouncedTask(Task):  # type: ignore[misc]
    """Says which worker has taken it, and does not start once its run has given up on it."""

    def before_start(self, task_id: str, args: Any, kwargs: Any) -> None:
        if self.backend.task_result_exists(task_id):
            raise Ignore
        self.update_state(task_id, states.STARTED, {"worker": self.request.hostname})


class WatchedResults(RedisBackend):  # type: ignore[misc]
    """Fails a task whose worker has fallen silent, or for which there is no worker."""

    _deserted_since: float | None = None

    def get_task_meta(self, task_id: str, cache: bool = True) -> Any:
        meta = super().get_task_meta(task_id, cache)
        if meta["status"] not in states.READY_STATES and (reason := self._hopeless(meta)):
            self.mark_as_failure(task_id, EdgekeeperError(reason))
            return super().get_task_meta(task_id, cache)
        return meta

    def _hopeless(self, meta: dict[str, Any]) -> str | None:
        workers = live_workers(self.client, self.app.conf.task_default_queue)
        if meta["status"] == states.STARTED:
            worker = meta["result"]["worker"]
            return None if worker in workers else f"{WORKER_DIED} It was {worker}."
        # Workers that are only being restarted get a moment.
        self._deserted_since = None if workers else self._deserted_since or time.monotonic()
        return NO_WORKER if self._deserted_since and time.monotonic() > self._deserted_since + SILENCE_SECONDS else None
