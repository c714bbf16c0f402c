import subprocess
import sys
import time
from pathlib import Path

import dagster as dg

from orchestration.launch import open_instance
from resources.clock import DAY
from resources.run_history import expire_runs, fail_abandoned_runs
from tests.support.runs import record_run

Status = dg.DagsterRunStatus


def test_old_runs_go_with_their_files(settings, clock):
    with open_instance(settings) as instance:
        root = Path(instance.root_directory)
        old = [record_run(instance, "round", status) for status in (Status.SUCCESS, Status.FAILURE, Status.CANCELED)]
        kept = [record_run(instance, "round", status) for status in (Status.FAILURE, Status.SUCCESS, Status.STARTED)]
        for run_id in old + kept:
            (root / "storage" / run_id / "step").mkdir(parents=True)

        assert expire_runs(instance, clock() + 6 * DAY, 7) == 0
        assert expire_runs(instance, clock() + 8 * DAY, 7) == 3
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
