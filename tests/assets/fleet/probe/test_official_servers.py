"""A stock server from an official SDK gets no FAILED and no OBSERVED_RISK."""

import asyncio
import os
import socket
import subprocess

import pytest
import uvicorn
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

from assets.fleet.probe.fingerprints import schema_fingerprint
from tests.support.mcp_server import alarms, patient_prober, well_formed
from tests.support.servers import CHECKOUT, answers, free_port, running, wait_until

EVERYTHING = CHECKOUT / ".tools/node/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
# It has no setting for the address that it listens on.
LOOPBACK_ONLY = """
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, Number(port), "127.0.0.1", ...rest.filter((it) => typeof it === "function"));
};
"""


def tides(**options):
    server = MCPServer("tides", log_level="CRITICAL", **options)

    @server.tool()
    def high_water(harbour: str, days: int = 1) -> str:
        """The next high water at a harbour."""
        raise AssertionError("a real tool was called")

    return server


def before_2026(app):
    """The SDK as a client of an older revision meets it: with no `server/discover`."""

    async def older(scope, receive, send):
        if (b"mcp-method", b"server/discover") not in scope.get("headers", []):
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 400})
        return await send({"type": "http.response.body"})

    return older


def check(make_app, path):
    async def run():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
            server = uvicorn.Server(uvicorn.Config(make_app(origin), log_config=None, ws="none"))
            serving = asyncio.create_task(server.serve([listener]))
            seen = await patient_prober().check(origin + path)
            server.should_exit = True
            await serving
            return well_formed(seen)

    return asyncio.run(run())


def assert_all_verified(seen):
    unverified = {check for check, status in seen.checks.items() if status != "VERIFIED"}
    assert unverified == {"tls_certificate", "toolset_unchanged_vs_approved", "schema_unchanged_vs_approved"}
    assert (seen.coverage, alarms(seen)) == ("full", {})


def assert_lists_the_tide_tool(seen):
    assert_all_verified(seen)
    listed = [tool.model_dump(mode="json", by_alias=True) for tool in asyncio.run(tides().list_tools())]
    assert seen.schema_fingerprint == schema_fingerprint(listed)


@pytest.mark.parametrize("json_response", [False, True])
@pytest.mark.parametrize("stateless", [False, True])
@pytest.mark.parametrize(("era", "revision"), [(lambda app: app, "2026-07-28"), (before_2026, "2025-11-25")])
def test_python_streamable_http(era, revision, stateless, json_response):
    seen = check(
        lambda _: era(tides().streamable_http_app(stateless_http=stateless, json_response=json_response)), "/mcp"
    )
    assert_lists_the_tide_tool(seen)
    assert (seen.transport, seen.protocol_revision) == ("streamable-http", revision)


def test_python_behind_its_own_slash_redirect():
    assert_lists_the_tide_tool(check(lambda _: before_2026(tides().streamable_http_app()), "/mcp/"))


def test_python_sse():
    seen = check(lambda _: tides().sse_app(), "/sse")
    assert_lists_the_tide_tool(seen)
    assert seen.transport == "sse"


@pytest.mark.parametrize(("app", "path"), [("streamable_http_app", "/mcp"), ("sse_app", "/sse")])
def test_python_with_oauth(app, path):
    class NobodyIsValid:
        async def verify_token(self, token):
            return None

    def protected(origin):
        auth = AuthSettings(
            issuer_url="https://login.example.org",
            resource_server_url=origin + path,
            required_scopes=["read"],
            validate_token_resource=True,
        )
        return getattr(tides(auth=auth, token_verifier=NobodyIsValid()), app)()

    seen = check(protected, path)
    assert (seen.coverage, seen.checks["auth_metadata"], alarms(seen)) == ("auth_gated", "VERIFIED", {})


@pytest.mark.real
@pytest.mark.parametrize(
    ("mode", "path", "transport"), [("streamableHttp", "/mcp", "streamable-http"), ("sse", "/sse", "sse")]
)
def test_server_everything(mode, path, transport, tmp_path):
    (tmp_path / "loopback.cjs").write_text(LOOPBACK_ONLY)
    origin = f"http://127.0.0.1:{(port := free_port())}"
    environment = {"PATH": f"{CHECKOUT / '.tools/conda/bin'}{os.pathsep}{os.environ['PATH']}", "PORT": str(port)}
    command = ["node", "--require", tmp_path / "loopback.cjs", EVERYTHING, mode]
    with running(command, env=environment, stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: process.poll() is not None or answers(origin), "server-everything")
        first, second = (asyncio.run(patient_prober().check(origin + path)) for _ in range(2))
    assert_all_verified(first)
    assert (first.transport, first.tools) == (transport, second.tools)
    assert "echo" in [tool["name"] for tool in first.tools.parse()]
