"""The commands as a user runs them: with no bucket, without `init`, on the real executor and prober."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.probes.simulation import checked_twice, overlapping
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from orchestration.fleet.executor import WARM_UP
from orchestration.instance import child_environment
from tests.support.command import Command
from tests.support.registry import record, registry


@pytest.fixture
def edgekeeper(tmp_path):
    return Command(tmp_path, EDGEKEEPER_PROBE__ALLOW="127.0.0.0/8")


def test_from_an_empty_folder_to_a_verified_attestation(edgekeeper, tmp_path):
    with SimulatedFleet(
        plan_fleet(5, mix={ServerKind.MODERN: 2, ServerKind.LEGACY: 1, ServerKind.GATED: 1, ServerKind.NOT_MCP: 1})
    ) as fleet:
        *urls, last = sorted(fleet.urls, key=lambda url: fleet.servers[fleet.urls.index(url)].kind == ServerKind.MODERN)
        edgekeeper("servers", "add", *urls)
        summary = edgekeeper.json("round")
        assert (summary["jobs"], summary["runs"], summary["signed"]) == (4, 4, 3)

        (tmp_path / "more.txt").write_text(f"{last}\nnonsense\n")
        imported = edgekeeper("servers", "import", "more.txt")
        assert ("Line 2" in imported.stderr, "first checks are due" in imported.stdout) == (True, True)
        assert "tools_list" in edgekeeper("servers", "check-now", last).stdout
        assert "under ten minutes" in edgekeeper("servers", "check-now", last, status=1).stderr
        assert len(fleet.checks()) == 6  # The one that is no MCP server had a second look.

    listed = edgekeeper.json("servers", "list")["servers"]
    assert sorted(server["status"] for server in listed) == ["auth_gated", "not_mcp", "ok", "ok", "ok"]
    (tmp_path / "envelope.json").write_text(edgekeeper("attestation", last).stdout)
    (tmp_path / "keys.json").write_text(edgekeeper("keys").stdout)
    edgekeeper("verify", "envelope.json", "--keys", "keys.json")
    assert edgekeeper.json("report", "--html", "report.html")["current"]["runs"] == 5
    assert last in (tmp_path / "report.html").read_text()


def test_a_malformed_url_adds_nothing(edgekeeper):
    assert "URL 2 of 2" in edgekeeper("servers", "add", "https://a.example", "a.example/mcp", status=2).stderr
    assert edgekeeper.json("servers", "list") == {"servers": []}


def test_the_operators_terms_for_a_server(edgekeeper, fleet):
    fleet.add(url := "https://a.example/mcp")
    edgekeeper("servers", "claim", url, "--maintainer", "A Team", "--period", "30m")
    edgekeeper("servers", "claim", url, "--period", "5m", status=2)
    assert edgekeeper.json("servers", "opt-out", "https://A.example/") == {"target": "a.example", "servers": 1}
    shown = edgekeeper.json("servers", "show", url)
    assert (shown["maintainer"], shown["period_seconds"], shown["state"]) == ("A Team", 1800, "opted_out")


def test_sync_is_a_dagster_run_that_says_whether_the_fleet_fits(tmp_path):
    with registry([record("a", "https://a.example/mcp")]) as url:
        done = Command(tmp_path, EDGEKEEPER_REGISTRY__URL=url).json("servers", "sync")
    assert (done["added"], done["fits"], bool(done["run_id"])) == (1, True, True)


def test_calibrate_fans_out_and_claims_nothing(edgekeeper, fleet):
    fleet.add("http://unused.localhost/mcp")
    both = edgekeeper.json("calibrate", "--shards", 2, "--seconds", 0.5)
    assert both["predicted"] == {"starts": [2, 2.5], "end": 3, "peak": 2}
    assert both["measured"]["end"] >= both["measured"]["starts"][1] + 0.5
    assert fleet.rows("jobs") == []


def test_the_warm_up_module_imports_and_leaves_out_the_heavy_libraries(settings):
    """The fork server ignores a module that fails to import, and every round would only be slow."""
    script = f"import sys, json, {WARM_UP}; print(json.dumps(list(sys.modules)))"
    environment = os.environ | child_environment(settings)
    modules = set(json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment)))
    assert "assets.fleet.probe.prober" in modules
    assert not modules & {"pandas", "boto3"}


@pytest.mark.real
def test_concurrent_rounds_share_one_ledger_on_workerd(tmp_path, workerd):
    ledger = {"EDGEKEEPER_DB__OPS": workerd.new_database(), "EDGEKEEPER_PROBE__ALLOW": "127.0.0.0/8"}
    shape = {"EDGEKEEPER_PROBE__SHARDS": "2", "EDGEKEEPER_PROBE__BATCH": "30"}
    machines = [Command(tmp_path, EDGEKEEPER_HOME=f"home{number}", **ledger, **shape) for number in range(3)]
    with SimulatedFleet(plan_fleet(48, hosts=16, seconds=(0.5, 1), mix={ServerKind.MODERN: 1})) as fleet:
        machines[0]("servers", "add", *fleet.urls)
        with ThreadPoolExecutor() as pool:
            rounds = list(pool.map(lambda machine: machine.json("round"), machines))
    assert sum(one["signed"] for one in rounds) == len(fleet.checks()) == 48
    assert (checked_twice(fleet.checks(), gap=600), overlapping(fleet.checks())) == (set(), set())
