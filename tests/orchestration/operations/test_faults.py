import os
import resource
import subprocess
from contextlib import closing

import dagster as dg
import pytest

from assets.fleet.ledger.membership import add_servers
from assets.storage.apply.lease import writer_lease
from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from orchestration.launch import open_instance
from orchestration.operations.health import tick_statuses
from resources.clock import DAY, wall_clock
from resources.mcp.urls import parse_server_url
from resources.settings import Settings
from tests.support.command import EDGEKEEPER
from tests.support.inbox import inbox
from tests.support.migration import ADA, Migration
from tests.support.seams import ManualClock
from tests.support.servers import wait_until
from tests.support.ui import ui

Status = dg.DagsterRunStatus


@pytest.mark.parametrize("room", [40_000, 300_000])
def test_a_full_disk_is_one_line_and_the_next_run_converges(migration, edgekeeper, room):
    """No file may grow past `room`: too little to set Dagster's history up, or to finish a run."""
    migration.put(f"{ADA}VoiceDrop-walk.m4a")
    edgekeeper.environment |= migration.services.settings.handed_down() | {"PYTHONDONTWRITEBYTECODE": "1"}
    full = subprocess.run(
        [EDGEKEEPER, "backfill", "--table", "recordings"],
        env=edgekeeper.environment,
        cwd=edgekeeper.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert full.returncode == 1
    assert "Traceback" not in full.stderr
    assert "disk" in full.stderr.splitlines()[-1]
    edgekeeper("backfill", "--table", "recordings")
    assert migration.column("recordings", "leaf") == ["VoiceDrop-walk.m4a"]


def pass_a_day(instance, *names):
    """As if these schedules and sensors had last ticked yesterday."""
    for state in instance.all_instigator_state():
        if state.instigator_name in names:
            instance.purge_ticks(state.instigator_origin_id, state.selector_id, before=wall_clock() / 1000)
            times = [field for field in state.instigator_data._fields if field.endswith("timestamp")]
            data = state.instigator_data._replace(**dict.fromkeys(times, (wall_clock() - DAY) / 1000))
            instance.update_instigator_state(state.with_data(data))


@pytest.mark.real
def test_after_the_whole_server_is_killed_the_next_ticks_run(tmp_path):
    (tmp_path / "bucket").mkdir()
    with inbox() as chat, inbox() as monitor, SimulatedFleet(plan_fleet(1, mix={ServerKind.MODERN: 1})) as fleet:
        monitor.status = 404
        settings = Settings(
            folder=tmp_path,
            home=tmp_path / "home",
            bucket="bucket",
            storage={"lease_wait_seconds": 600},
            probe={"allow": "127.0.0.0/8"},
            alerts={"urls": [chat.url], "heartbeat": monitor.http},
        )
        environment = os.environ | settings.handed_down()
        with closing(Migration(settings, ManualClock())) as app, open_instance(settings) as instance:

            def runs(job, status):
                return instance.get_runs(dg.RunsFilter(job_name=job, statuses=[status]))

            # A reconcile waits for our lease, and holds the queue's one place for storage when the server dies.
            app.backfill("recordings")
            app.put(f"{ADA}VoiceDrop-walk.m4a", settled=False)
            with writer_lease(app.services, app.catalogue.tables, "the test"), ui(EDGEKEEPER, tmp_path, environment):
                [killed] = wait_until(lambda: runs("reconcile", Status.STARTED), "a reconcile")
                wait_until(lambda: any(tick.cause for tick in tick_statuses(instance, "")), "a failed heartbeat")
            assert runs("reconcile", Status.STARTED) == [killed]

            add_servers(app.services, map(parse_server_url, fleet.urls))
            pass_a_day(instance, "probe_round", "reconcile", "abandoned_runs", "alerts")
            with ui(EDGEKEEPER, tmp_path, environment):
                wait_until(lambda: runs("reconcile", Status.SUCCESS) and runs("probe_round", Status.SUCCESS), "ticks")
            assert instance.get_run_by_id(killed.run_id).status == Status.FAILURE
            assert app.column("recordings", "leaf") == ["VoiceDrop-walk.m4a"]
            assert app.sql("SELECT count(envelope) FROM attestations", "ops").scalar() == len(fleet.checks()) == 1

    told = "".join(message["message"] for message in chat.messages)
    assert told.count("sensor heartbeat: The heartbeat was not taken (HTTP 404).") == 1
