"""Serves `/metrics` in front of another ASGI app."""

import threading

from prometheus_client import Metric
from prometheus_client.exposition import choose_encoder
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from assets.operations.metrics import read_metrics
from resources.clock import MINUTE
from resources.database.address import OPS
from resources.database.sqlite import SqliteDatabase
from resources.services import Services

_KEPT_ON_D1 = MINUTE  # However often it is scraped, rounds keep their share of the request limit.


class WithMetrics:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services
        self._lock = threading.Lock()
        self._metrics: list[Metric] = []
        self._fresh_until = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != "/metrics":
            return await self._app(scope, receive, send)
        encode, content_type = choose_encoder(HTTPConnection(scope).headers.get("accept", ""))
        body = await run_in_threadpool(encode, self)
        await Response(body, headers={"Content-Type": content_type, "Cache-Control": "no-store"})(scope, receive, send)

    def collect(self) -> list[Metric]:
        """What the client library asks of a collector."""
        services = self._services
        with self._lock:
            if services.now() >= self._fresh_until:
                self._metrics = read_metrics(services)
                if not isinstance(services.database(OPS), SqliteDatabase):
                    self._fresh_until = services.now() + _KEPT_ON_D1
            return self._metrics
