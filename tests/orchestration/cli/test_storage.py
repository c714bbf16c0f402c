"""The storage commands, as an operator types them."""

import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from orchestration.demo.bucket import invent_objects
from resources.clock import wall_clock
from resources.services import Services
from resources.stores.folder import FolderBucket
from tests.support.command import EDGEKEEPER
from tests.support.servers import wait_until


def fill(bucket, scale):
    for key, body in invent_objects(scale, now=wall_clock()):
        if "logs/" not in key:
            bucket.put(key, body)


def sql(folder, statement):
    with closing(sqlite3.connect(folder / ".edgekeeper/core.sqlite", isolation_level=None)) as core:
        return core.execute(statement).fetchall()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bucket").mkdir()
    (tmp_path / "edgekeeper.toml").write_text('bucket = "bucket"')
    return tmp_path


def test_from_init_through_the_brake_to_undo(edgekeeper, folder):
    fill(FolderBucket(folder / "bucket"), 0.02)
    assert "edgekeeper init" in edgekeeper("backfill", status=2).stderr
    edgekeeper("init")
    plan = edgekeeper.json("backfill", "--dry-run", "--table", "P2")
    assert (list(plan["tables"]), sql(folder, "SELECT * FROM articles")) == (["articles", "recordings"], [])
    assert plan["estimate"]["r2_class_b"]["count"] == 40
    backfill = edgekeeper.json("backfill")
    assert backfill["tables"]["articles"]["inserted"] == plan["tables"]["articles"]["inserted"] == 44

    sql(folder, "UPDATE articles SET created_ms = -1")
    assert {row["reason"] for row in edgekeeper.json("diff", "articles")["differences"]} == {"differs in created_ms"}
    braked = edgekeeper.json("reconcile", status=1)
    assert (braked["tables"]["articles"]["updated"], "--confirm articles=44" in braked["error"]) == (0, True)
    repair = edgekeeper.json("reconcile", "--shard", "0-f", "--confirm", "articles=44")
    assert (repair["tables"]["articles"]["updated"], "invites" in repair["tables"]) == (44, False)
    assert edgekeeper.json("undo", repair["run_id"])["tables"]["articles"]["updated"] == 44
    assert edgekeeper.json("status")["tables"]["articles"]["parity"] == "44 different"


def test_phases_and_conflicts(edgekeeper, folder):
    fill(FolderBucket(folder / "bucket"), 0.001)
    edgekeeper("init")
    sql(folder, "INSERT INTO invites VALUES ('ONLYD1', 'users/anon-1/', '', 1)")
    sql(
        folder,
        "INSERT INTO push_tokens VALUES (:user, 'other', 'dev', 'unknown')".replace(
            ":user", repr(f"users/{next((folder / 'bucket/users').iterdir()).name}/")
        ),
    )
    assert "1 conflict to settle" in edgekeeper("phase", "set", "push_tokens", "cut-over", status=1).stdout
    assert edgekeeper.json("settle", "push_tokens", "all", "--keep-d1")["settled"] == 1
    assert edgekeeper.json("gate", status=1)["tables"]["push_tokens"]["blockers"][0].startswith("needs 7 clean days")
    edgekeeper("phase", "set", "all", "cut-over", "--force")
    refused = edgekeeper("phase", "set", "invites", "r2-only", status=1)
    assert ("ONLYD1" in refused.stdout, "--force" in refused.stderr) == (True, True)
    assert edgekeeper.json("write-back", "--table", "invites")["tables"] == {"invites": {"written": 1, "deleted": 0}}
    assert (folder / "bucket/invites/ONLYD1").exists()


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        ("backfill --table artcles", {}, "Did you mean articles?"),
        ("backfill --shard g", {}, "no shard 'g'"),
        ("backfill --bogus", {}, "--bogus"),
        ("init", {"EDGEKEEPER_BUCKET": "nowhere"}, "does not exist"),
        ("init", {"EDGEKEEPER_BUCKET": "s3://app"}, "EDGEKEEPER_DB__CORE"),
        ("diff articles --reveal", {}, "only in a terminal"),
        ("phase set articles live", {}, "r2-only"),
    ],
)
def test_a_mistake_gets_one_line(edgekeeper, folder, arguments, environment, cause):
    edgekeeper.environment |= environment
    (line,) = edgekeeper(*arguments.split(), status=2).stderr.splitlines()
    assert cause in line


def test_a_killed_backfill_is_finished_by_running_it_again(edgekeeper, folder):
    fill(FolderBucket(folder / "bucket"), 0.3)
    edgekeeper("init")
    with closing(sqlite3.connect(folder / ".edgekeeper/reco.sqlite", isolation_level=None)) as reco:
        reco.execute("BEGIN IMMEDIATE")  # Holds the run at its last table.
        with subprocess.Popen([EDGEKEEPER, "backfill"], cwd=folder, stderr=subprocess.DEVNULL) as run:
            wait_until(lambda: sql(folder, "SELECT 1 FROM articles LIMIT 1"), "the first rows")
            run.send_signal(signal.SIGKILL)
    tables = edgekeeper.json("backfill")["tables"]
    assert (tables["community_posts"]["inserted"], tables["articles"]["rows"]) == (47, 642)


@pytest.mark.real
def test_a_backfill_on_the_real_engines(edgekeeper, real_settings):
    edgekeeper.environment |= real_settings.handed_down()
    with Services(real_settings) as services:
        fill(services.bucket, 0.05)
    assert "CREATE TABLE IF NOT EXISTS articles" in edgekeeper("init").stdout
    assert "does not exist" in edgekeeper("backfill", status=2).stderr
    edgekeeper("init", "--create")
    assert edgekeeper.json("backfill")["tables"]["articles"]["inserted"] == 107
    again = edgekeeper.json("reconcile")["tables"].values()
    assert {table[action] for table in again for action in ("inserted", "updated", "deleted")} == {0}
    parity = [check for check in edgekeeper.json("check")["checks"] if check["name"] == "count_parity"]
    assert [check["passed"] for check in parity] == [True] * 13
