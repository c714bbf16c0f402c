"""What is taken from Dagster's private modules. The server's and the cluster's tests run their parts of it."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest

from jobs.storage.sync import range_tags
from orchestration.launch import open_instance
from resources.dagster_internals import expire_check_results, files_of_runs, forget_run_config, last_check_results
from resources.dagster_storage import KeptOpenEventLog
from tests.support.servers import CHECKOUT, wait_until


@dg.asset(check_specs=[dg.AssetCheckSpec("sound", asset="thing")])
def thing():
    return dg.MaterializeResult(metadata={"rows": 3}, check_results=[dg.AssetCheckResult(passed=False)])


def history(instance, run_id):
    check = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(thing.key, "sound"))
    return (
        [entry.dagster_event_type for entry in instance.all_logs(run_id)],
        instance.get_latest_materialization_event(thing.key).asset_materialization.metadata["rows"].value,
        (check.run_id == run_id, check.status.value),
    )


@pytest.fixture
def instance(settings):
    with open_instance(settings) as opened:
        assert isinstance(opened.event_log_storage, KeptOpenEventLog)
        yield opened


def test_it_stores_what_dagsters_own_does_and_dagsters_own_reads_it(instance, tmp_path):
    runs = [dg.materialize([thing], instance=instance).run_id for _ in range(2)]
    quiet = {"telemetry": {"enabled": False}}
    with dg.DagsterInstance.local_temp(str(tmp_path), overrides=quiet) as stock:
        expected = history(stock, dg.materialize([thing], instance=stock).run_id)
    assert history(instance, runs[1]) == expected
    assert history(instance, runs[0])[0] == expected[0]
    own = {"module": "dagster._core.storage.event_log", "class": "SqliteEventLogStorage"}
    overrides = {"event_log_storage": own | {"config": {"base_dir": f"{instance.root_directory}/history/runs"}}}
    with dg.DagsterInstance.local_temp(instance.root_directory, overrides=overrides) as reopened:
        assert history(reopened, runs[1]) == expected


@dg.multi_asset(
    specs=[dg.AssetSpec(name, partitions_def=dg.StaticPartitionsDefinition(list("abc"))) for name in ("one", "two")],
    check_specs=[dg.AssetCheckSpec("sound", asset="one")],
    backfill_policy=dg.BackfillPolicy.single_run(),
)
def parts():
    yield dg.MaterializeResult(asset_key="one", check_results=[dg.AssetCheckResult(passed=True)])
    yield dg.MaterializeResult(asset_key="two")


def test_a_batch_of_events_leaves_what_they_would_one_by_one(instance, tmp_path):
    def stored(instance):
        run_id = dg.materialize([parts], instance=instance, tags=range_tags("a", "c")).run_id
        events = [entry.dagster_event for entry in instance.all_logs(run_id) if entry.dagster_event]
        found = [sorted((event.event_type_value, str(event.asset_key), str(event.partition)) for event in events)]
        for key in sorted(parts.keys):
            [entry] = [record.asset_entry for record in instance.get_asset_records([key])]
            records = instance.fetch_materializations(key, limit=9).records
            assert (entry.last_run_id, entry.last_materialization_record) == (run_id, records[0])
            with instance.event_log_storage.index_connection() as index:
                tags = index.exec_driver_sql(
                    "SELECT event_id FROM asset_event_tags WHERE asset_key = ?", (key.to_string(),)
                )
                tagged = set(tags.scalars())
            found.append([(record.partition_key, record.storage_id in tagged) for record in records])
        return found

    with dg.DagsterInstance.local_temp(str(tmp_path), overrides={"telemetry": {"enabled": False}}) as stock:
        assert stored(instance) == stored(stock)


def test_a_runs_database_is_dagsters_own_and_leaves_no_draft(instance):
    run_id = dg.materialize([thing], instance=instance).run_id
    storage, questions = instance.event_log_storage, ("SELECT * FROM alembic_version", "PRAGMA journal_mode")

    def described(shard):
        with storage.run_connection(shard) as connection:
            asked = [*questions, "SELECT sql FROM sqlite_master ORDER BY name"]
            return [connection.exec_driver_sql(question).all() for question in asked]

    assert described(run_id) == described("index")
    assert {file.suffix for file in files_of_runs(instance)} <= {"", ".db", ".db-wal", ".db-shm"}


def test_a_forgotten_configuration_is_not_left_in_the_wal(instance):
    run = instance.add_run(dg.DagsterRun("erase", run_config={"account": "users/ada/"}))
    wal = Path(instance.root_directory, "history/runs.db-wal")
    assert b"users/ada/" in wal.read_bytes()
    forget_run_config(instance, run.run_id)
    assert (instance.get_run_by_id(run.run_id).run_config, b"users/ada/" in wal.read_bytes()) == ({}, False)


def test_a_watcher_elsewhere_sees_events_while_the_writer_is_still_open(instance, settings):
    run = instance.get_run_by_id(dg.materialize([thing], instance=instance).run_id)
    seen = []
    with open_instance(settings) as web_server:
        web_server.watch_event_logs(run.run_id, None, lambda entry, cursor: seen.append(entry.message))
        for message in ("first", "second"):
            instance.report_engine_event(message, run)
            assert wait_until(lambda message=message: message in seen, "the event")


def test_old_check_results_go_but_for_the_last(instance):
    runs = [dg.materialize([thing], instance=instance).run_id for _ in range(2)]
    key = dg.AssetCheckKey(thing.key, "sound")
    expire_check_results(instance, datetime.now(UTC) + timedelta(days=1))
    kept = instance.event_log_storage.get_asset_check_execution_history(key, limit=5)
    assert [record.run_id for record in kept] == runs[1:]
    [(_, run_id, _, result)] = last_check_results(instance, [key, dg.AssetCheckKey(thing.key, "never_run")])
    assert (run_id, result.passed) == (runs[1], False)
    assert set(files_of_runs(instance).values()) == set(runs)


def test_no_other_file_names_a_private_module():
    private = re.compile(r"\bdagster[\w.]*\._[a-z]|(from|import) dagster_(webserver|graphql|shared|celery\.)")
    packages = [CHECKOUT / name for name in ("orchestration", "jobs", "assets", "resources")]
    files = [file for package in packages for kind in ("py", "yaml") for file in package.rglob(f"*.{kind}")]
    assert {file.stem for file in files if private.search(file.read_text("utf-8"))} == {
        "dagster_internals",
        "dagster_storage",
    }
