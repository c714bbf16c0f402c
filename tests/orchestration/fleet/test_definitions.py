"""The fleet as Dagster sees it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import pytest

import resources.ops.schema
from assets.fleet.ledger.terms import JOB_LEASE
from orchestration.dagster_resources import resources_of
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from orchestration.fleet.definitions import definitions
from resources.errors import DatabaseError
from resources.services import Services
from resources.settings import Settings


def defined(services):
    return dg.Definitions.merge(definitions(services.settings), dg.Definitions(resources=resources_of(services)))


@pytest.fixture
def probe_round(fleet):
    """Runs the job on six servers, with what the launchpad would send."""
    fleet.shape(allow="127.0.0.0/8")
    with SimulatedFleet(plan_fleet(6, mix={ServerKind.MODERN: 1})) as servers:
        fleet.add(*servers.urls)
        job = defined(fleet.services).resolve_job_def("probe_round")
        yield lambda **config: job.execute_in_process({"ops": {"plan_round": {"config": config}}}, raise_on_error=False)


def test_every_ledger_table_is_a_described_asset(services):
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.executescript(
            Path(resources.ops.schema.__file__).with_name("migrations").joinpath("0002_ledger.sql").read_text()
        )
        tables = [
            name
            for (name,) in scratch.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            )
        ]
    tables += ["daily_health", "incidents", "server_alerts"]
    specs = {spec.key.to_user_string(): spec for spec in defined(services).resolve_all_asset_specs()}
    assert set(specs) == {
        "registry/servers",
        "reports/probes",
        "reports/site",
        *(f"d1/ops/{table}" for table in tables),
    }
    assert {(bool(spec.description), spec.group_name) for spec in specs.values()} == {(True, "probes")}
    assert [dep.asset_key.path[-1] for dep in specs["d1/ops/attestations"].deps] == ["runs"]


def test_the_launchpad_shapes_the_round(probe_round):
    result = probe_round(shards=2, batch=2, concurrency=1)
    assert sorted(result.output_for_node("probe_shard")) == ["0", "1"]
    assert result.output_for_node("close_round").signed == 4
    assert "d1/ops/runs" in [event.asset_key.to_user_string() for event in result.get_asset_materialization_events()]


def test_a_failed_shard_fails_the_run_in_the_closing_op(fleet, probe_round):
    def refuse(statements):
        if any(sql.startswith("INSERT INTO runs") for sql, _ in statements):
            raise DatabaseError("Database ops: the disk is full.")

    fleet.watched.before = refuse
    (failure,) = probe_round().get_step_failure_events()
    assert failure.step_key == "close_round"
    assert failure.step_failure_data.error.to_string() == "2 of 2 shards failed. Database ops: the disk is full.\n"


def test_a_tick_runs_for_due_or_abandoned_work_whatever_an_earlier_run_is_doing(fleet):
    defs = defined(fleet.services)
    schedule, job = defs.resolve_schedule_def("probe_round"), defs.resolve_job_def("probe_round")
    assert (schedule.cron_schedule, schedule.default_status.value) == ("*/5 * * * *", "RUNNING")
    assert int(job.tags["dagster/max_runtime"]) > 0
    with dg.DagsterInstance.ephemeral() as instance:
        instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED)

        def tick():
            return len(
                schedule.evaluate_tick(
                    dg.build_schedule_context(instance, resources=resources_of(fleet.services))
                ).run_requests
            )

        assert tick() == 0
        fleet.add("https://a.example/mcp")
        assert tick() == 1
        fleet.claim()
        assert tick() == 0
        fleet.clock.advance(JOB_LEASE + 1)
        assert tick() == 1


@pytest.mark.parametrize(("url", "status"), [(None, "STOPPED"), ("http://127.0.0.1:1", "RUNNING")])
def test_the_sync_is_scheduled_once_a_registry_is_set(tmp_path, url, status):
    defs = defined(Services(Settings(home=tmp_path, registry={"url": url})))
    assert defs.resolve_schedule_def("registry_sync").default_status.value == status


def test_the_daily_asset_writes_the_page(fleet):
    fleet.add_many(2)
    fleet.round()
    (event,) = (
        defined(fleet.services).resolve_job_def("probe_report").execute_in_process().get_asset_materialization_events()
    )
    metadata = event.materialization.metadata
    assert metadata["runs"].value == 2
    assert "https://s1.example/1" in Path(metadata["page"].value).read_text("utf-8")


@pytest.mark.parametrize("folder", [None, "site"])
def test_the_site_is_published_daily_once_a_folder_is_set(tmp_path, folder):
    publish = {"folder": folder and tmp_path / folder}
    with Services(Settings(folder=tmp_path, home=tmp_path / "home", publish=publish)) as services:
        defs = defined(services)
        assert defs.resolve_schedule_def("publish").default_status.value == ("RUNNING" if folder else "STOPPED")
        result = defs.resolve_job_def("publish").execute_in_process(raise_on_error=False)
    assert result.success == (tmp_path / "site/index.html").exists() == bool(folder)
