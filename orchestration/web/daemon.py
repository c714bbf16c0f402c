"""Dagster's daemon and its code server, which share a process because each would take 130 MB for Dagster alone."""

import time
from collections.abc import Callable
from pathlib import Path

import dagster as dg

from orchestration.builder import build_definitions
from orchestration.instance import PACKAGE_ROOT
from orchestration.launch import open_instance
from orchestration.web.processes import LOCATION, POLL_SECONDS, STOP_SECONDS, WORKSPACE_FILE
from resources.dagster_internals import code_server, run_daemon, runs_under_way
from resources.own_servers import read_own_servers
from resources.services import Services
from resources.settings import Settings


def run_schedules(settings: Settings, code_socket: Path, module: str, tell: Callable[[str], None]) -> None:
    """Until it is interrupted. It stops the daemon, then the runs, and then the code server, their parent."""
    build_definitions(Services(settings))  # A mistake in the settings gets one line, not a page in the UI.
    read_own_servers(settings.folder)
    code_socket.unlink(missing_ok=True)
    with open_instance(settings) as instance, code_server(code_socket, LOCATION, module, PACKAGE_ROOT, STOP_SECONDS):
        try:
            run_daemon(["--workspace", WORKSPACE_FILE, "--log-level", "warning"])
        finally:
            _end_runs(instance, code_socket, tell)


def _end_runs(instance: dg.DagsterInstance, code_socket: Path, tell: Callable[[str], None]) -> None:
    def left_after_waiting() -> list[dg.DagsterRun]:
        deadline = time.monotonic() + STOP_SECONDS
        while (runs := runs_under_way(instance, code_socket)) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return runs

    runs = runs_under_way(instance, code_socket)
    endless = [run for run in runs if run.job_name == "follow"]
    for run in endless:
        instance.run_launcher.terminate(run.run_id)
    if names := sorted({run.job_name for run in runs if run not in endless}):
        tell(f"Waiting up to {STOP_SECONDS} s for {', '.join(names)} to end.")
    for run in left_after_waiting():
        tell(f"Cancelling {run.job_name}. Its next run takes up what is left.")
        instance.run_launcher.terminate(run.run_id)
    for run in left_after_waiting():  # These are killed with this process's group.
        instance.report_run_canceled(run)
