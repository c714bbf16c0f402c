import subprocess
import sys

import pytest

from assets.fleet.probe.fingerprints import toolset_fingerprint
from assets.fleet.probe.observation import CheckId, ServerStatus
from assets.fleet.probe.reasons import REASON_MEANINGS
from orchestration.demo.fleet import ServerKind, SimulatedFleet, SimulatedServer
from tests.support.mcp_server import TOOLS
from tests.support.servers import CHECKOUT


@pytest.fixture
def fleet():
    kinds = (ServerKind.LEGACY, ServerKind.GATED, ServerKind.NOT_MCP)
    with SimulatedFleet(
        [SimulatedServer("tides.localhost", f"/{kind}", kind, tools=TOOLS) for kind in kinds]
    ) as running:
        yield running


def test_probe_prints_one_look_and_stores_nothing(edgekeeper, fleet):
    edgekeeper.environment["EDGEKEEPER_PROBE__ALLOW"] = "127.0.0.1"
    healthy, gated, other = fleet.urls
    seen = edgekeeper.json("probe", healthy)
    assert (seen["protocol_revision"], seen["toolset_fingerprint"]) == ("2025-11-25", toolset_fingerprint(TOOLS))
    assert (len(seen["checks"]), seen["checks"]["tools_list"]) == (len(CheckId), "VERIFIED")
    assert "the server asks for credentials" in edgekeeper("probe", gated).stdout
    assert edgekeeper.json("probe", other, status=1)["status"] == "not_mcp"
    assert list(edgekeeper.folder.iterdir()) == []


def test_a_refused_or_malformed_url_gets_one_line(edgekeeper, fleet):
    (line,) = edgekeeper("probe", fleet.urls[0], status=1).stderr.splitlines()
    assert "probe.allow" in line
    assert fleet.requests == []
    (line,) = edgekeeper("probe", "tides", status=2).stderr.splitlines()
    assert "https://" in line


def test_the_manual_explains_every_check_and_reason():
    manual = (CHECKOUT / "docs/checks.md").read_text()
    assert [name for name in (*CheckId, *REASON_MEANINGS, *ServerStatus) if f"| `{name}` |" not in manual] == []


def test_probe_and_verify_load_no_heavy_library():
    modules = "orchestration.cli.app, assets.fleet.probe.prober, assets.fleet.attestation.verify"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"dagster", "sqlalchemy", "pandas", "boto3", "aiohttp"} & set(loaded)
