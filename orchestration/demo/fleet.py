"""A simulated fleet of MCP servers: any number of `*.localhost` hosts behind one loopback port."""

import asyncio
import json
import random
import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import accumulate
from typing import Any, Self

from aiohttp import web

DOMAIN = "fleet.localhost"
METADATA = "/.well-known/oauth-protected-resource"

_VERBS = ("list", "find", "get", "create", "update", "cancel")
_NOUNS = ("ferries", "invoices", "recipes", "tides", "tickets", "parcels", "rooms", "lessons")


class ServerKind(StrEnum):
    MODERN = "modern"
    """Revision 2026-07-28, answering in JSON."""
    LEGACY = "legacy"
    """Revision 2025-11-25, with a session, answering in events."""
    GATED = "gated"
    NOT_MCP = "not_mcp"
    UNREACHABLE = "unreachable"
    """Drops the connection without a reply."""
    SILENT = "silent"
    BROKEN = "broken"
    RATE_LIMITED = "rate_limited"


# The official registry's remote servers in September 2026, in percent. The census does not split the first two.
CENSUS: Mapping[ServerKind, float] = {
    ServerKind.MODERN: 18.5,
    ServerKind.LEGACY: 40.0,
    ServerKind.GATED: 25.4,
    ServerKind.NOT_MCP: 8.6,
    ServerKind.UNREACHABLE: 6.4,
    ServerKind.SILENT: 0.6,
    ServerKind.BROKEN: 0.6,
}


@dataclass(slots=True)
class SimulatedServer:
    """Any field but the first two may be changed while the fleet runs."""

    host: str
    path: str = "/mcp"
    kind: ServerKind = ServerKind.MODERN
    seconds: float = 0.0
    """How long a check takes: the wait before its first reply."""
    tools: list[Any] = field(default_factory=list)


@dataclass(slots=True)
class ServerRequest:
    host: str
    path: str
    """The server's path, also when its metadata was asked for."""
    method: str
    """The JSON-RPC method, or else the HTTP one."""
    start: float
    end: float
    """Unix times. A request under way has no end yet, which reads as infinity."""
    opens_check: bool = False


def plan_fleet(
    count: int,
    *,
    seed: int = 0,
    seconds: float | tuple[float, float] = 0.0,
    hosts: int | None = None,
    crowded: int = 0,
    mix: Mapping[ServerKind, float] = CENSUS,
) -> list[SimulatedServer]:
    """`count` servers in the proportions of `mix`, each taking `seconds` or a time in that range.

    The first `crowded` share one host. The rest are dealt to `hosts` hosts, or have one each.
    """
    chance = random.Random(seed)
    kinds = _apportion(count, mix)
    chance.shuffle(kinds)
    shortest, longest = seconds if isinstance(seconds, tuple) else (seconds, seconds)
    catalogue = [_tool(verb, noun) for noun in _NOUNS for verb in _VERBS]
    servers = []
    for number, kind in enumerate(kinds):
        name = "crowded" if number < crowded else f"s{number % hosts if hosts else number}"
        path = f"/{number}/mcp" if hosts or number < crowded else "/mcp"
        tools = [dict(tool) for tool in chance.sample(catalogue, chance.randint(2, 12))]
        servers.append(SimulatedServer(f"{name}.{DOMAIN}", path, kind, chance.uniform(shortest, longest), tools))
    return servers


class SimulatedFleet:
    """Serves `servers` from a thread for the length of a `with` block, and logs what they are asked."""

    def __init__(
        self, servers: Sequence[SimulatedServer], *, ssl_context: ssl.SSLContext | None = None, port: int = 0
    ) -> None:
        self.servers = list(servers)
        self.port = port
        self.requests: list[ServerRequest] = []
        self._ssl_context = ssl_context
        self._by_address = {(server.host, server.path): server for server in servers}

    @property
    def urls(self) -> list[str]:
        return [self.url(server) for server in self.servers]

    def url(self, server: SimulatedServer) -> str:
        return f"{'https' if self._ssl_context else 'http'}://{server.host}:{self.port}{server.path}"

    def checks(self) -> list[ServerRequest]:
        """One span for each check, from its opening `server/discover` to the end of its last request."""
        spans: list[ServerRequest] = []
        latest: dict[tuple[str, str], ServerRequest] = {}
        for request in list(self.requests):
            span = latest.get((request.host, request.path))
            if span is None or request.opens_check:
                spans.append(replace(request))
                latest[request.host, request.path] = spans[-1]
            else:
                span.end = max(span.end, request.end)
        return spans

    def __enter__(self) -> Self:
        listening: Future[None] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listening)], name="fleet", daemon=True)
        self._thread.start()
        listening.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _serve(self, listening: Future[None]) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        try:
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", self.port, ssl_context=self._ssl_context, backlog=2048).start()
            self.port = runner.addresses[0][1]
            listening.set_result(None)
            await self._closing.wait()
        except OSError as error:
            listening.set_exception(error)
        finally:
            await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        started = time.time()
        server = self._by_address.get((request.host.partition(":")[0], request.path.removeprefix(METADATA)))
        if server is None:
            return web.Response(status=404)
        try:
            message = await request.json() if request.method == "POST" else {"method": request.method}
            entry = ServerRequest(server.host, server.path, message["method"], started, float("inf"))
        except (ValueError, TypeError, KeyError, ConnectionError):
            return web.Response(status=400)
        entry.opens_check = (
            entry.method == "server/discover" and message.get("id") == 1
        )  # A slow server is asked twice.
        self.requests.append(entry)
        try:
            if server.kind == ServerKind.SILENT:
                await self._closing.wait()
            elif entry.method == "server/discover":
                await asyncio.sleep(server.seconds)
        finally:
            entry.end = time.time()
        if server.kind == ServerKind.UNREACHABLE and request.transport:
            request.transport.abort()
        return self._respond(server, request.path, message)

    def _respond(self, server: SimulatedServer, path: str, message: dict[str, Any]) -> web.Response:
        url = self.url(server)
        match server.kind:
            case ServerKind.MODERN | ServerKind.LEGACY:
                return _speak_mcp(server, message)
            case ServerKind.GATED if path.startswith(METADATA):
                return web.json_response({"resource": url, "authorization_servers": ["https://login.example.org"]})
            case ServerKind.GATED:
                metadata = url.removesuffix(path) + METADATA + path
                return web.Response(status=401, headers={"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"'})
            case ServerKind.NOT_MCP:
                return web.Response(text="<!doctype html><title>Coming soon</title>", content_type="text/html")
            case ServerKind.RATE_LIMITED:
                return web.Response(status=429, headers={"Retry-After": "3600"})
        return web.Response(status=500, text="Internal Server Error")


def _speak_mcp(server: SimulatedServer, message: dict[str, Any]) -> web.Response:
    def reply(status: int = 200, **outcome: Any) -> web.Response:
        text = json.dumps({"jsonrpc": "2.0", "id": message.get("id"), **outcome})
        if server.kind == ServerKind.MODERN or status != 200:
            return web.json_response(text=text, status=status)
        session = {"Mcp-Session-Id": "simulated"}
        return web.Response(text=f"event: message\ndata: {text}\n\n", content_type="text/event-stream", headers=session)

    capabilities: dict[str, Any] = {"capabilities": {"tools": {}}}
    match server.kind, message["method"]:
        case ServerKind.MODERN, "server/discover":
            return reply(result={"supportedVersions": ["2026-07-28"], **capabilities})
        case ServerKind.LEGACY, "initialize":
            about = {"name": server.host, "version": "1.0.0"}
            return reply(result={"protocolVersion": "2025-11-25", "serverInfo": about, **capabilities})
        case ServerKind.LEGACY, "notifications/initialized" | "DELETE":
            return web.Response(status=202)
        case _, "tools/list":
            return reply(result={"tools": server.tools})
        case _, "tools/call":
            return reply(error={"code": -32602, "message": "Unknown tool"})
    return reply(400, error={"code": -32601, "message": "Method not found"})


def _apportion(count: int, mix: Mapping[ServerKind, float]) -> list[ServerKind]:
    """The nearest whole numbers to the mix, so that a small fleet is typical too."""
    kinds: list[ServerKind] = []
    for kind, share in zip(mix, accumulate(mix.values()), strict=True):
        kinds += [kind] * (round(count * share / sum(mix.values())) - len(kinds))
    return kinds


def _tool(verb: str, noun: str) -> dict[str, Any]:
    properties = {
        "query": {"type": "string", "description": f"Which {noun}, by name or number."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100, "default": 20},
    }
    return {
        "name": f"{verb}_{noun}",
        "description": f"{verb.capitalize()} the {noun} that match a query.",
        "inputSchema": {"type": "object", "properties": properties, "required": ["query"]},
    }
