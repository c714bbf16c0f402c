"""Starts the code server, the web server and the daemon, keeps them running, and stops them in order."""

import json
import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import httpx
from filelock import FileLock, Timeout

from orchestration.builder import build_definitions
from orchestration.instance import PACKAGE_ROOT, child_environment
from orchestration.launch import open_instance
from orchestration.web.login import stored_token
from orchestration.web.processes import WORKSPACE_FILE, Role, ServerProcess
from resources.dagster_internals import runs_under_way
from resources.errors import EdgekeeperError, UsageError
from resources.own_servers import read_own_servers
from resources.services import Services
from resources.settings import Settings

HOST = "127.0.0.1"  # Other machines come through a tunnel or a proxy, which brings the encryption.
_LOCATION = "edgekeeper"
_PATIENCE = {"DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": "280"}  # A tick lists the bucket, and a large one takes minutes.
_POLL_SECONDS = 0.1
_STOP_SECONDS = 15  # For each stage of stopping. A round of probes ends within it.
_RESTART_GAP_SECONDS = 60


@dataclass(frozen=True)
class UiAddress:
    origin: str
    token: str | None

    def link(self, path: str = "") -> str:
        """Opens the page logged in."""
        return f"{self.origin}{path or '/'}?token={self.token}" if self.token else f"{self.origin}{path}"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Give another with --port."
        ) from None


def serve(settings: Settings, on_ready: Callable[[UiAddress], None], tell: Callable[[str], None]) -> None:
    """Runs until it is interrupted or terminated."""
    build_definitions(Services(settings))  # A mistake in the settings gets one line here, not a page in the UI.
    read_own_servers(settings.folder)
    environment = os.environ | child_environment(settings) | _PATIENCE
    folder = settings.home / "dagster"  # Holds no `.env`, which Dagster would put above the environment.
    with ExitStack() as stack:
        stack.enter_context(_only_server(settings.home))
        listener = stack.enter_context(listen(settings.ui.port))
        token = stored_token(settings.home) if settings.ui.login else None
        address = UiAddress(f"http://{HOST}:{settings.ui.port}", token)
        instance = stack.enter_context(open_instance(settings))
        # Whoever reaches the code server can start any job, so it has no port, but a socket in a private folder.
        code_socket = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edgekeeper-")), "code")
        location = {"grpc_server": {"socket": str(code_socket), "location_name": _LOCATION}}
        (folder / WORKSPACE_FILE).write_text(json.dumps({"load_from": [location]}), "utf-8")
        is_stopping = stack.enter_context(_stop_signals())
        processes: list[ServerProcess] = []
        stack.callback(_stop, processes, instance, code_socket, tell)

        code = ["--socket", str(code_socket), "--location-name", _LOCATION]
        code += ["--module-name", "orchestration.definitions", "--working-directory", str(PACKAGE_ROOT)]
        processes.append(ServerProcess(Role.CODE, code, folder, environment))
        if not _wait_until_ready(processes, code_socket.exists, is_stopping):
            return
        processes.append(ServerProcess(Role.WEB, [str(listener.fileno())], folder, environment, listener.fileno()))
        processes.append(ServerProcess(Role.DAEMON, [], folder, environment))
        if _wait_until_ready(processes, lambda: _answers(address), is_stopping):
            on_ready(address)
        while not is_stopping():
            _restart_ended(processes, tell)
            time.sleep(5 * _POLL_SECONDS)


def _wait_until_ready(
    processes: Sequence[ServerProcess], is_ready: Callable[[], bool], is_stopping: Callable[[], bool]
) -> bool:
    """False if told to stop first. The processes are then killed: amid its imports, one can lose an interrupt."""
    while not is_ready():
        if is_stopping():
            for process in processes:
                process.finish(0)
            return False
        for process in processes:
            if process.exit_status is not None:
                raise _ended(process)
        time.sleep(_POLL_SECONDS)
    return True


def _restart_ended(processes: Sequence[ServerProcess], tell: Callable[[str], None]) -> None:
    """A web server that runs out of memory must not take the schedules and the runs with it."""
    for process in processes:
        if process.exit_status is not None:
            if time.monotonic() - process.restarted_at < _RESTART_GAP_SECONDS:
                raise _ended(process)
            tell(f"{_ended(process)} Starting it again.")
            process.restart()


def _stop(
    processes: Sequence[ServerProcess], instance: dg.DagsterInstance, code_socket: Path, tell: Callable[[str], None]
) -> None:
    """First what can start a run, then the runs, and then the code server, whose children they are."""
    code_servers, starters = processes[:1], processes[1:]
    try:
        _stop_together(starters)
        if any(server.exit_status is None for server in code_servers):
            _end_runs(instance, code_socket, tell)
    finally:
        _stop_together(code_servers)


def _stop_together(processes: Sequence[ServerProcess]) -> None:
    for process in processes:
        process.ask_to_stop()
    for process in processes:
        process.finish(_STOP_SECONDS)


def _end_runs(instance: dg.DagsterInstance, code_socket: Path, tell: Callable[[str], None]) -> None:
    def left_after_waiting() -> list[dg.DagsterRun]:
        deadline = time.monotonic() + _STOP_SECONDS
        while (runs := runs_under_way(instance, code_socket)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return runs

    runs = runs_under_way(instance, code_socket)
    for run in [run for run in runs if run.job_name == "follow"]:  # It would never end by itself.
        instance.run_launcher.terminate(run.run_id)
    if runs := [run for run in runs if run.job_name != "follow"]:
        tell(f"Waiting up to {_STOP_SECONDS} s for {', '.join(sorted({run.job_name for run in runs}))} to end.")
    for run in left_after_waiting():
        tell(f"Cancelling {run.job_name}. Its next run takes up what is left.")
        instance.run_launcher.terminate(run.run_id)
    for run in left_after_waiting():  # These are killed with the code server.
        instance.report_run_canceled(run)


def _ended(process: ServerProcess) -> EdgekeeperError:
    if process.exit_status == -signal.SIGKILL:
        return EdgekeeperError(f"The {process.role} was killed, perhaps because memory ran out.")
    return EdgekeeperError(f"The {process.role} ended with status {process.exit_status}. Its last lines are above.")


@contextmanager
def _only_server(home: Path) -> Iterator[None]:
    try:
        lock = FileLock(home / "dagster/ui.lock", timeout=0).acquire()
    except Timeout:
        raise UsageError(f"The UI of {home} is running already. A second daemon would repeat every tick.") from None
    with lock:
        yield


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Yields whether one has come. They raise nothing, so that a second one cannot cut the stopping short."""
    received: list[int] = []
    before = {
        stop: signal.signal(stop, lambda number, frame: received.append(number))
        for stop in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: bool(received)
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)


def _answers(address: UiAddress) -> bool:
    with suppress(httpx.TransportError):
        return not httpx.get(address.link("/server_info"), trust_env=False, verify=False, timeout=1).is_error
    return False
