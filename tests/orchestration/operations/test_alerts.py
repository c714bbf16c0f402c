from functools import partial

import dagster as dg
import pytest

from assets.steps import records_errors
from jobs.storage.sync import range_tags
from orchestration.operations.triggers import alerts, heartbeat
from resources.errors import DatabaseError, EdgekeeperError
from resources.settings import Settings
from tests.support.inbox import inbox
from tests.support.runs import record_run

Status = dg.DagsterRunStatus


class Watched:
    """Two checks and a job whose fate the test decides, under the real alert sensor."""

    def __init__(self, instance, *boxes):
        self.instance, self.boxes, self.cursor = instance, boxes, None
        self.error, self.failing = None, {}

        @dg.op
        @records_errors
        def work():
            if self.error:
                raise self.error

        @dg.job
        def reconcile():
            work()

        specs = [dg.AssetCheckSpec(name, asset=["d1", "core", "orders"]) for name in ("count_parity", "other")]

        @dg.multi_asset_check(specs=specs)
        def checks():
            for spec in specs:
                severity = self.failing.get(spec.name)
                yield dg.AssetCheckResult(
                    check_name=spec.name,
                    passed=not severity,
                    severity=dg.AssetCheckSeverity(severity or "ERROR"),
                    description="2 missing.",
                )

        audit = dg.define_asset_job("audit", dg.AssetSelection.all_asset_checks())
        self.definitions = dg.Definitions(jobs=[reconcile, audit], asset_checks=[checks])
        urls = [box.url for box in boxes]
        self.resources = {"settings": Settings(alerts={"urls": urls}, ui={"url": "https://ui.example/"})}

    def run(self, job):
        job = self.definitions.resolve_job_def(job)
        return job.execute_in_process(instance=self.instance, raise_on_error=False).run_id

    def tick(self):
        """The titles that the first destination got."""
        before = len(self.boxes[0].messages)
        context = dg.build_sensor_context(
            self.instance, self.cursor, definitions=self.definitions, resources=self.resources
        )
        self.result = alerts.evaluate_tick(context)
        self.cursor = self.result.cursor
        return [message["title"].removeprefix("Edgekeeper: ") for message in self.boxes[0].messages[before:]]


@pytest.fixture
def watched(instance):
    with inbox() as first, inbox() as second:
        yield Watched(instance, first, second)


def test_a_failing_job_is_told_once_and_so_is_its_recovery(watched):
    assert watched.tick() == []
    watched.error = DatabaseError("Database core did not answer.")
    run_id = watched.run("reconcile")
    assert watched.tick() == ["job reconcile failed"]
    assert watched.boxes[0].messages[0]["message"].splitlines() == [
        "job reconcile: Database core did not answer.",
        f"https://ui.example/runs/{run_id}",
        "Next: edgekeeper reconcile --dry-run",
    ]
    watched.run("reconcile")
    assert watched.tick() == []
    watched.error = None
    watched.run("reconcile")
    assert (watched.tick(), watched.tick()) == (["job reconcile recovered"], [])
    assert "s3cret" not in watched.cursor


def test_a_strangers_error_is_told_by_its_kind_alone(watched):
    watched.error = KeyError("ada@example.com")
    watched.run("reconcile")
    watched.tick()
    assert watched.boxes[0].messages[0]["message"].startswith("job reconcile: It failed with KeyError.\n")


def test_failed_checks_of_a_green_run_are_told_together_and_again_if_worse(watched):
    watched.failing = {"count_parity": "ERROR", "other": "WARN"}
    watched.run("audit")
    assert watched.tick() == ["check d1/core/orders:count_parity and 1 more failed"]
    assert "2 missing." in watched.boxes[0].messages[0]["message"]
    assert "Next: edgekeeper diff orders" in watched.boxes[0].messages[0]["message"]
    watched.failing = {"other": "ERROR"}
    watched.run("audit")
    assert watched.tick() == ["check d1/core/orders:other failed", "check d1/core/orders:count_parity recovered"]
    watched.failing = {"other": "WARN"}
    watched.run("audit")
    assert watched.tick() == []


def test_success_on_another_shard_is_no_recovery(watched):
    def by_sensor(shard, status):
        record_run(watched.instance, "reconcile", status, tags={"dagster/sensor_name": "s", **range_tags(shard, shard)})
        return watched.tick()

    assert by_sensor("3", Status.FAILURE) == ["job reconcile failed"]
    assert by_sensor("4", Status.SUCCESS) == []
    assert by_sensor("3", Status.SUCCESS) == ["job reconcile recovered"]


def test_a_destination_that_was_down_catches_up_and_the_other_hears_no_repeat(watched, caplog):
    down, up = watched.boxes
    record_run(watched.instance, "reconcile", Status.FAILURE)
    down.status = 500
    assert watched.tick() == []
    assert "Alert URL 1" in watched.result.skip_message
    assert "s3cret" not in watched.result.skip_message + caplog.text
    down.status = 200
    assert watched.tick() == ["job reconcile failed"]
    assert len(up.messages) == 1


def test_the_heartbeat():
    with inbox() as box:
        sensor = partial(heartbeat, settings=Settings(alerts={"heartbeat": f"{box.http}/s3cret"}))
        sensor()
        assert len(box.messages) == 1
        box.status = 404
        with pytest.raises(EdgekeeperError, match=r"^The heartbeat was not taken \(HTTP 404\). Check EDGEKEEPER_\w+.$"):
            sensor()
