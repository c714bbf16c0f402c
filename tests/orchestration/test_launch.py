"""What a command gets back from a run."""

import os
from unittest import mock

import dagster as dg
import pytest

from assets.steps import recorded_error
from jobs.operations.housekeeping import Expired
from orchestration.launch import open_instance, run_job, run_job_on_executor
from resources.errors import OUT_OF_MEMORY, DatabaseError, UsageError
from resources.mcp.urls import parse_server_url
from resources.services import Services
from resources.settings import Settings


class Failing:
    identity = "failing"

    def __init__(self, error):
        self.error = error

    def __getattr__(self, name):
        raise self.error


def housekeeping_with(error, tmp_path):
    services = Services(Settings(home=tmp_path), databases={"ops": Failing(error)})
    return run_job(services, "housekeeping", may_fail=True)


def test_a_command_gets_the_very_exception_and_the_other_steps_results(tmp_path):
    error = DatabaseError("First line: of two.\nSecond line.")
    run = housekeeping_with(error, tmp_path)
    assert run.failure is error
    assert run.results(Expired) == [Expired({"dagster_runs": 0})]
    with pytest.raises(DatabaseError):
        run.result(int)


def test_a_bug_is_told_in_one_line_and_kept_as_the_cause(tmp_path):
    error = ValueError("no good\nat all")
    run = housekeeping_with(error, tmp_path)
    assert str(run.failure) == f"Run {run.run_id} failed: ValueError: no good. The UI has the details."
    assert run.failure.__cause__ is error


def test_an_error_in_another_process_keeps_its_words_and_exit_status(tmp_path):
    config = {"ops": {"plan_round": {"config": {"only_url": "ftp://example.com/"}}}}
    with mock.patch.dict(os.environ):  # The run's processes get their settings through it.
        failure = run_job_on_executor(Settings(home=tmp_path), "probe_round", run_config=config).failure
    with pytest.raises(UsageError) as expected:
        parse_server_url("ftp://example.com/")
    assert (type(failure), str(failure)) == (UsageError, str(expected.value))


def test_running_out_of_memory_is_called_that_also_in_the_history(tmp_path):
    run = housekeeping_with(MemoryError(), tmp_path)
    with open_instance(Settings(home=tmp_path)) as instance:
        assert str(run.failure) == str(recorded_error(instance, run.run_id)) == OUT_OF_MEMORY


def test_an_interrupted_run_is_called_that(tmp_path):
    run = housekeeping_with(dg.DagsterExecutionInterruptedError(), tmp_path)
    assert str(run.failure) == f"Run {run.run_id} was interrupted. What it had done by then stays."
