"""An MCP server whose every reply a test can replace, and a prober pointed at it."""

import asyncio
import inspect
import json
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_network

from aiohttp import web

from assets.fleet.probe.fingerprints import schema_fingerprint, toolset_fingerprint
from assets.fleet.probe.observation import CheckId
from assets.fleet.probe.prober import Prober
from resources.mcp.budget import ProbeBudget

LOOPBACK = [ip_network("127.0.0.1/32")]
TOOLS = [
    {"name": "tide_times", "description": "High water at Öland 🌊.", "inputSchema": {"type": "object"}},
    {
        "name": "harbours",
        "description": "Lists harbours.",
        "inputSchema": {"type": "object", "properties": {"n": {"maximum": 1.5}}},
    },
]
EVENTS = {"Content-Type": "text/event-stream"}


@dataclass
class Call:
    """One request, and the ways to answer it."""

    request: web.BaseRequest
    message: dict

    @property
    def method(self):
        return self.message.get("method", self.request.method)

    @property
    def origin(self):
        return f"{self.request.scheme}://{self.request.host}"

    def text(self, **outcome):
        return json.dumps({"jsonrpc": "2.0", "id": self.message.get("id"), **outcome})

    def result(self, headers=None, **result):
        return web.json_response(text=self.text(result=result), headers=headers)

    def error(self, code=-32601, status=200, **fields):
        return web.json_response(text=self.text(error={"code": code, "message": "No.", **fields}), status=status)

    async def stream(self, chunks, headers=EVENTS, hold_open=False, pause=0):
        response = web.StreamResponse(headers=headers)
        await response.prepare(self.request)
        with suppress(ConnectionError):
            for chunk in chunks:
                await response.write(chunk.encode() if isinstance(chunk, str) else chunk)
                await asyncio.sleep(pause)
            if hold_open:
                await hang(self)
        return response


def status(code, text=None, **headers):
    return lambda call: web.Response(
        status=code, text=text, headers={name.replace("_", "-"): value for name, value in headers.items()}
    )


def listing(tools, **more):
    return lambda call: call.result(tools=tools, **more)


async def hang(call):
    await asyncio.Event().wait()


def drop(call):
    call.request.transport.abort()
    return web.Response()


def greeting(revision="2025-11-25", capabilities=None):
    capabilities = {"tools": {}} if capabilities is None else capabilities
    return lambda call: call.result({"Mcp-Session-Id": "s-1"}, protocolVersion=revision, capabilities=capabilities)


class Server:
    """Replies are named for the last word of a JSON-RPC method, or for an HTTP method. `every` comes before them."""

    def __init__(self, **replies):
        self.calls = []
        self.replies = {
            "every": lambda call: None,
            "discover": lambda call: call.error(status=400),
            "initialize": greeting(),
            "initialized": status(202),
            "list": listing(TOOLS),
            "call": lambda call: call.error(-32602),
            "DELETE": status(204),
            "GET": status(404),
        } | replies

    @classmethod
    def modern(cls, **replies):
        def discover(call):
            return call.result(supportedVersions=["2026-07-28"], capabilities={"tools": {}})

        return cls(**{"discover": discover} | replies)

    @property
    def methods(self):
        return [call.method.rpartition("/")[2] for call in self.calls]

    async def handle(self, request):
        self.calls.append(call := Call(request, await request.json() if request.method == "POST" else {}))
        response = await self._reply("every", call)
        return await self._reply(call.method.rpartition("/")[2], call) if response is None else response

    async def _reply(self, name, call):
        response = self.replies[name](call)
        return await response if inspect.isawaitable(response) else response

    @asynccontextmanager
    async def listening(self, tls=None):
        runner = web.ServerRunner(web.Server(self.handle, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        try:
            yield f"{'https' if tls else 'http'}://tides.localhost:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    def check(self, baseline=None, tls=None, trust=None, headers=None, **budget):
        async def run():
            async with self.listening(tls) as origin:
                return await patient_prober(trust, **budget).check(f"{origin}/mcp", baseline, headers=headers)

        return well_formed(asyncio.run(run()))


def patient_prober(trust=None, **budget):
    """Only tests of the deadline should ever meet it, however busy the machine is."""
    return Prober(LOOPBACK, budget=ProbeBudget(**{"seconds": 60, "closing_seconds": 30} | budget), ssl_context=trust)


def well_formed(observation):
    assert [assertion.check for assertion in observation.assertions] == list(CheckId)
    assert {(each.reason is None) == (each.status == "VERIFIED") for each in observation.assertions} == {True}
    assert (observation.coverage is None) != (observation.reason is None)
    assert "probe_internal_error" not in json.dumps(observation.to_json())
    return observation


def assertion_of(observation, check):
    (assertion,) = (each for each in observation.assertions if each.check == check)
    return assertion


def verdict(observation, check):
    assertion = assertion_of(observation, check)
    return assertion.status, assertion.reason and assertion.reason.key


def alarms(observation):
    return {check: status for check, status in observation.checks.items() if status in ("FAILED", "OBSERVED_RISK")}


def assert_healthy(observation, tools=TOOLS):
    assert (observation.status, observation.coverage, alarms(observation)) == ("ok", "full", {})
    assert observation.toolset_fingerprint == toolset_fingerprint(tools)
    assert observation.schema_fingerprint == schema_fingerprint(tools)


def assert_no_list(observation):
    assert (observation.coverage, observation.tools) == (None, None)
    assert (observation.toolset_fingerprint, observation.schema_fingerprint) == (None, None)
