import dagster as dg
import pytest

from orchestration.builder import build_definitions
from resources.clock import DAY, HOUR
from resources.services import Services
from resources.settings import KeepSettings
from tests.support.migration import ADA
from tests.support.runs import record_run

Status = dg.DagsterRunStatus


def test_runs_that_sum_up_logs_are_kept_for_their_plots(services, instance, clock):
    logs = frozenset([dg.AssetKey(["r2", "llmlogs"])])
    old, _ = (record_run(instance, "round", Status.SUCCESS) for _ in range(2))
    for _ in range(2):
        record_run(instance, "log_summary", Status.SUCCESS)
        record_run(instance, "by_hand", Status.SUCCESS, asset_selection=logs)
    before = set(instance.get_run_ids())
    clock.advance(8 * DAY)
    job = build_definitions(services).resolve_job_def("housekeeping")
    job.execute_in_process(instance=instance, op_selection=["expire_run_history"])
    assert before - set(instance.get_run_ids()) == {old}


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
