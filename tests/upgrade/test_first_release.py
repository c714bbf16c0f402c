"""What the first release left on a user's disk opens whole, and today's commands go on from it."""

import json
import re
import shutil

import pytest

from assets.fleet.health.descriptions import describe_server, list_servers
from assets.operations.backup import restore
from orchestration.demo.fleet import ServerKind, SimulatedFleet, SimulatedServer
from resources.ops.schema import ops_columns
from resources.services import Services
from resources.settings import Settings
from tests.upgrade.installation import UpgradedInstallation

OPS = ".edgekeeper/ops.sqlite"
LEDGER = ("servers", "hosts", "opt_outs", "rounds", "jobs", "runs", "attestations", "tool_lists", "tool_changes")
CUSTOMERS = [
    ("c1", "Customer 1", 1),
    ("c2", "Customer 2", 20),
    ("c3", "Renamed in the table", 3),
    ("c4", "Customer 4", 4),
    ("c5", "Customer 5", 5),
    ("c6", "Customer 6", 1),
]
CUSTOMERS_AFTER_CUT_OVER = [
    ("c1", "Renamed after cut-over", 1),
    *CUSTOMERS[1:3],
    *CUSTOMERS[4:],
    ("c7", "Customer 7", 1),
]
ORDERS = [("o1", 150), ("o2", 200), ("o3", 300), ("o6", 600)]


@pytest.fixture
def dual_write(tmp_path):
    return UpgradedInstallation("dual-write", tmp_path)


@pytest.fixture
def cut_over(tmp_path):
    return UpgradedInstallation("cut-over", tmp_path)


def table(installation, name):
    return installation.rows(f"SELECT * FROM {name} ORDER BY id")


def phases(installation):
    return {name: status["phase"] for name, status in installation.edgekeeper.json("status")["tables"].items()}


def changes(installation):
    """What a reconcile inserts, updates and deletes, by table."""
    tables = installation.edgekeeper.json("reconcile")["tables"]
    return {name: (counts["inserted"], counts["updated"], counts["deleted"]) for name, counts in tables.items()}


def ledger(installation, columns=None):
    """The columns of the ledger's tables, and their rows."""
    columns = columns or {
        name: ", ".join(column for (column,) in installation.rows(f"SELECT name FROM pragma_table_info('{name}')", OPS))
        for name in LEDGER
    }
    return columns, {name: set(installation.rows(f"SELECT {columns[name]} FROM {name}", OPS)) for name in LEDGER}


def without_times_and_port(document):
    return json.loads(re.sub(r"\d{4}-\d\d-\d\dT|(?<=localhost):\d+", "", json.dumps(document)))


def test_the_phases_and_the_whole_ledger_survive_the_migrations(dual_write):
    columns, before = ledger(dual_write)
    assert min(map(len, before.values())) > 0
    assert phases(dual_write) == {"customers": "dual-write", "orders": "dual-write"}
    assert ledger(dual_write, columns)[1] == before

    then = without_times_and_port(dual_write.facts["server"])
    now = without_times_and_port(dual_write.edgekeeper.json("servers", "show", dual_write.facts["server"]["url"]))
    assert {name: now[name] for name in then} == then


@pytest.mark.parametrize("is_restored", [False, True])
def test_the_releases_runs_give_uptime_latency_and_incidents(dual_write, is_restored):
    with Services(
        Settings(folder=dual_write.folder, home=dual_write.home.with_name("new") if is_restored else dual_write.home)
    ) as services:
        if is_restored:
            restore(services, dual_write.folder / "backup.sqlite")
        modern, _, gated, site = (describe_server(services, server["url"]) for server in list_servers(services)[:4])
    assert (modern["uptime"]["7d"], modern["latency_ms"]["p50"] > 0, gated["uptime"]["7d"]) == (1, True, 1)
    assert (site["uptime"]["7d"], site["down_since"]) == (0, site["checked_at"])
    assert [incident["reason"] for incident in site["incidents"]] == ["the reply held no JSON-RPC response"]


def test_a_reconcile_changes_nothing_and_the_conflict_stays_settled(dual_write):
    assert changes(dual_write) == {"customers": (0, 0, 0), "orders": (0, 0, 0)}
    assert (table(dual_write, "customers"), table(dual_write, "orders")) == (CUSTOMERS, ORDERS)
    outcomes = dual_write.edgekeeper.json("diff", "customers")["outcomes"]
    assert {outcome for outcome, count in outcomes.items() if count} == {"same", "expected"}


def test_rows_that_the_release_wrote_still_follow_their_objects_and_the_apps_rows_stay(dual_write):
    for gone in ("c2", "c5"):  # The app has changed the row of c2, and nobody that of c5.
        (dual_write.folder / f"bucket/customers/{gone}.json").unlink()
    dual_write.edgekeeper("reconcile")
    assert table(dual_write, "customers") == [row for row in CUSTOMERS if row[0] != "c5"]


def test_a_run_of_the_release_can_be_undone(dual_write):
    dual_write.edgekeeper("undo", dual_write.facts["reconcile_run"])
    assert table(dual_write, "orders") == [(f"o{number}", 100 * number) for number in range(1, 6)]
    assert table(dual_write, "customers") == CUSTOMERS


def test_frozen_objects_change_no_table_in_cut_over(cut_over):
    assert phases(cut_over) == {"customers": "cut-over", "orders": "dual-write"}
    assert changes(cut_over) == {"customers": (0, 0, 0), "orders": (0, 0, 0)}
    assert table(cut_over, "customers") == CUSTOMERS_AFTER_CUT_OVER


def test_attestations_of_the_old_and_the_rotated_key_verify(dual_write):
    keys = dual_write.edgekeeper.json("keys")
    assert keys == dual_write.facts["keys"]
    (dual_write.folder / "keys.json").write_text(json.dumps(keys))
    signers = []
    for envelope in dual_write.facts["envelopes"]:
        (dual_write.folder / "envelope.json").write_text(json.dumps(envelope))
        signers.append(dual_write.edgekeeper.json("verify", "envelope.json", "--keys", "keys.json")["key_id"])
    assert signers == [key["key_id"] for key in keys["keys"]]
    assert dual_write.edgekeeper.json("attestation", dual_write.facts["server"]["url"]) == envelope


def test_a_round_goes_on_with_the_same_key_baseline_and_pauses(tmp_path):
    kinds = {"modern": ServerKind.MODERN, "gated": ServerKind.GATED, "not-mcp": ServerKind.NOT_MCP}
    with SimulatedFleet([SimulatedServer(f"{name}.localhost", kind=kind) for name, kind in kinds.items()]) as fleet:
        old = UpgradedInstallation("dual-write", tmp_path, fleet.port)
        summary = old.edgekeeper.json("round")
    assert (summary["jobs"], summary["signed"]) == (3, 2)
    server = old.edgekeeper.json("servers", "show", fleet.urls[0])
    assert [job["key_id"] for job in server["jobs"][:2]] == [old.facts["keys"]["keys"][-1]["key_id"]] * 2
    assert (server["has_drifted"], len(server["tool_history"]), server["period_seconds"]) == (True, 2, 3600)


def test_a_backup_restores_the_ledger_the_key_and_the_settlement(dual_write):
    columns, before = ledger(dual_write)
    shutil.rmtree(dual_write.home)
    dual_write.edgekeeper("restore", "backup.sqlite", "--phases")
    assert ledger(dual_write, columns)[1] == before
    assert dual_write.edgekeeper.json("keys") == dual_write.facts["keys"]
    assert phases(dual_write) == {"customers": "dual-write", "orders": "dual-write"}
    assert changes(dual_write) == {"customers": (0, 0, 0), "orders": (0, 0, 0)}
    assert not dual_write.edgekeeper.json("diff", "customers")["outcomes"].get("conflict")


def test_a_backup_restores_cut_over(cut_over):
    shutil.rmtree(cut_over.home)
    cut_over.edgekeeper("restore", "backup.sqlite")
    assert phases(cut_over)["customers"] == "cut-over"
    cut_over.edgekeeper("reconcile", "--table", "customers")
    assert table(cut_over, "customers") == CUSTOMERS_AFTER_CUT_OVER


def test_an_upgraded_ops_has_the_schema_of_a_new_one(dual_write, tmp_path):
    dual_write.edgekeeper("status")
    query = "SELECT type, name, sql FROM sqlite_master WHERE tbl_name IN ({}) ORDER BY name"
    query = query.format(", ".join(map(repr, ops_columns())))
    with Services(Settings(home=tmp_path / "new")) as new:
        assert dual_write.rows(query, OPS) == new.ops.execute(query).rows


def test_a_derived_table_that_the_release_cut_over_keeps_the_apps_rows(cut_over):
    cut_over.rows("UPDATE phases SET phase = 'cut-over'", OPS)
    cut_over.rows("INSERT INTO orders VALUES ('o9', 900)")
    cut_over.rows("UPDATE orders SET cents = 1 WHERE id = 'o1'")
    cut_over.rows("DELETE FROM orders WHERE id = 'o2'")
    before = table(cut_over, "orders")
    assert changes(cut_over)["orders"] == (0, 0, 0)
    assert table(cut_over, "orders") == before


def test_in_r2_only_the_apps_rows_wait_for_a_person(dual_write):
    dual_write.rows("UPDATE phases SET phase = 'r2-only'", OPS)
    dual_write.rows("INSERT INTO customers VALUES ('c9', 'Only in D1', 1)")
    before = table(dual_write, "customers")
    assert (changes(dual_write)["customers"], table(dual_write, "customers")) == ((0, 0, 0), before)
