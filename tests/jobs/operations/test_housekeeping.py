import subprocess
import sys
import time
from pathlib import Path

import dagster as dg
import pytest

from orchestration.builder import build_definitions
from orchestration.launch import open_instance
from resources.clock import DAY, HOUR
from resources.run_history import expire_runs, fail_abandoned_runs
from resources.services import Services
from resources.settings import KeepSettings
from tests.support.migration import ADA
from tests.support.runs import record_run

Status = dg.DagsterRunStatus


def test_old_runs_go_with_their_files(settings, clock):
    with open_instance(settings) as instance:
        root = Path(instance.root_directory)
        old = [record_run(instance, "round", status) for status in (Status.SUCCESS, Status.FAILURE, Status.CANCELED)]
        kept = [record_run(instance, "round", status) for status in (Status.FAILURE, Status.SUCCESS, Status.STARTED)]
        kept += [record_run(instance, "log_summary", Status.SUCCESS) for _ in range(2)]
        logs = frozenset([dg.AssetKey(["r2", "llmlogs"])])
        kept += [record_run(instance, "by_hand", Status.SUCCESS, asset_selection=logs) for _ in range(2)]
        for run_id in old + kept:
            (root / "storage" / run_id / "step").mkdir(parents=True)

        assert expire_runs(instance, clock() + 6 * DAY, 7) == 0
        assert expire_runs(instance, clock() + 8 * DAY, 7, logs) == 3
        assert set(instance.get_run_ids()) == set(kept)
        assert {file.stem for file in root.glob("history/runs/*.db*")} == {"index", *kept}
        assert {folder.name for folder in (root / "storage").iterdir()} == set(kept)
        assert instance.all_logs(kept[0])


def test_old_check_results_go_but_for_the_last(instance, clock):
    @dg.asset_check(asset="table")
    def sound():
        return dg.AssetCheckResult(passed=False)

    job = dg.Definitions(
        asset_checks=[sound], jobs=[dg.define_asset_job("audit", dg.AssetSelection.all_asset_checks())]
    )
    run_ids = [job.resolve_job_def("audit").execute_in_process(instance=instance).run_id for _ in range(2)]
    for days, kept in ((6, run_ids[::-1]), (8, run_ids[1:])):
        expire_runs(instance, clock() + days * DAY, 7)
        history = instance.event_log_storage.get_asset_check_execution_history(sound.check_key, limit=9)
        assert [result.run_id for result in history] == kept


def test_only_a_run_whose_process_is_gone_is_failed():
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    with dg.DagsterInstance.ephemeral() as instance:
        alive = record_run(instance, "job", Status.STARTED)
        elsewhere = record_run(instance, "job", Status.STARTED, pid=ended.pid, tags={"machine": "other"})
        dead = record_run(instance, "job", Status.STARTED, pid=ended.pid)
        renumbered = record_run(instance, "job", Status.STARTED, at=time.time() - 86400)
        assert set(fail_abandoned_runs(instance, {"machine": "other"})) == {dead, renumbered}
        statuses = [instance.get_run_by_id(run_id).status for run_id in (alive, elsewhere, dead)]
        assert statuses == [Status.STARTED, Status.STARTED, Status.FAILURE]


def test_the_command_expires_rows_and_by_default_no_object(migration, edgekeeper):
    for hours in (47, 49):
        migration.insert("refhits", fingerprint="hash", ts=migration.clock() - hours * HOUR, owner=ADA)
    migration.put("llmlogs/2026-01-01/1.json", {})
    migration.sql("INSERT INTO rounds (dagster_run_id, started_at, deadline_at) VALUES ('old', 1, 2)", "ops")
    edgekeeper.environment |= migration.services.settings.handed_down()
    removed = edgekeeper.json("housekeeping")["removed"]
    assert {name: count for name, count in removed.items() if count} == {"refhits": 1, "rounds": 1}
    assert len(migration.rows("refhits")) == len(migration.bucket.listing("llmlogs/")) == 1


def test_log_objects_expire_once_an_age_is_set(migration):
    migration.put("minelogs/2026-01-01/1.json", {})
    with Services(migration.services.settings.model_copy(update={"keep": KeepSettings(logs=30)})) as services:
        result = build_definitions(services).resolve_job_def("housekeeping").execute_in_process()
    assert result.output_for_node("expire_log_objects").counts == {"llmlogs": 0, "minelogs": 1}
    assert migration.bucket.listing("minelogs/") == []


@pytest.mark.parametrize("bucket", ["bucket", None])
def test_what_exists_with_and_without_a_bucket(settings, bucket):
    repository = build_definitions(Services(settings.model_copy(update={"bucket": bucket}))).get_repository_def()
    policies = {node.key.to_user_string(): node.freshness_policy for node in repository.asset_graph.asset_nodes}
    steps = {op.name for op in repository.get_job("housekeeping").nodes}
    assert steps == {"expire_run_history", "expire_ledger_detail", *(["expire_rows"] if bucket else [])}
    assert repository.has_job("log_summary") == ("r2/llmlogs" in policies) == bool(bucket)
    assert not {"alerts", "heartbeat"} & {sensor.name for sensor in repository.sensor_defs}
    assert policies["d1/ops/attestations"]
    assert not policies["d1/ops/servers"]
    assert not bucket or (policies["d1/core/articles"] and policies["r2/llmlogs"])
