"""Starts the daemon and the web server, keeps them running, and stops them. It imports no Dagster, to stay small."""

import json
import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from filelock import FileLock, Timeout

from orchestration.instance import child_environment
from orchestration.web.login import stored_token
from orchestration.web.processes import LOCATION, POLL_SECONDS, STOP_SECONDS, WORKSPACE_FILE, Role, ServerProcess
from resources.errors import UsageError
from resources.settings import Settings

HOST = "127.0.0.1"  # Other machines come through a tunnel or a proxy, which brings the encryption.
_TUNING = {
    "DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": "280",  # A tick lists the bucket, and a large one takes minutes.
    "MALLOC_ARENA_MAX": "2",  # Or glibc keeps freed memory apart for each of some forty threads.
}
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


def serve(
    settings: Settings,
    on_ready: Callable[[UiAddress], None],
    tell: Callable[[str], None],
    definitions: str = "orchestration.definitions",
) -> None:
    """Runs until it is interrupted or terminated."""
    environment = _TUNING | dict(os.environ) | child_environment(settings)
    folder = settings.home / "dagster"  # Holds no `.env`, which Dagster would put above the environment.
    with ExitStack() as stack:
        stack.enter_context(_only_server(settings.home))
        listener = stack.enter_context(listen(settings.ui.port))
        token = stored_token(settings.home) if settings.ui.login else None
        address = UiAddress(f"http://{HOST}:{settings.ui.port}", token)
        # Whoever reaches the code server can start any job, so it has no port, but a socket in a private folder.
        code_socket = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edgekeeper-")), "code")
        location = {"grpc_server": {"socket": str(code_socket), "location_name": LOCATION}}
        (folder / WORKSPACE_FILE).write_text(json.dumps({"load_from": [location]}), "utf-8")
        is_stopping = stack.enter_context(_stop_signals())
        processes: list[ServerProcess] = []
        stack.callback(_stop, processes)
        processes.append(ServerProcess(Role.DAEMON, code_socket, definitions, folder, environment))
        descriptor = listener.fileno()
        processes.append(ServerProcess(Role.WEB, code_socket, str(descriptor), folder, environment, descriptor))
        if _wait_until_ready(processes, lambda: _answers(settings.ui.port), is_stopping):
            on_ready(address)
        while not is_stopping():
            _restart_ended(processes, tell)
            time.sleep(5 * POLL_SECONDS)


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
                raise process.failure()
        time.sleep(POLL_SECONDS)
    return True


def _restart_ended(processes: Sequence[ServerProcess], tell: Callable[[str], None]) -> None:
    """A web server that runs out of memory must not take the schedules and the runs with it."""
    for process in processes:
        if process.exit_status is not None:
            if time.monotonic() - process.restarted_at < _RESTART_GAP_SECONDS:
                raise process.failure()
            tell(f"{process.failure()} Starting it again.")
            process.restart()


def _stop(processes: Sequence[ServerProcess]) -> None:
    for process in processes:
        process.ask_to_stop()
    for process in processes:
        process.finish(4 * STOP_SECONDS)  # The daemon stops in that many stages.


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


def _answers(port: int) -> bool:
    """The port is open from the start, so only a reply shows that the web server has taken it over."""
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=1)) as connection:
        connection.request("GET", "/server_info")
        return connection.getresponse().status < 500
    return False
