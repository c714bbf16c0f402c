"""The server's two processes, and what each of them runs."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path

from assets.gc_tuning import collect_seldom
from resources.errors import EdgekeeperError, UsageError

WORKSPACE_FILE = "workspace.yaml"
LOCATION = "edgekeeper"
POLL_SECONDS = 0.1
STOP_SECONDS = 15  # For each stage of stopping. A round of probes ends within it.


class Role(StrEnum):
    DAEMON = "daemon"  # Holds the definitions, evaluates ticks, and is the parent of every run.
    WEB = "web server"


class ServerProcess:
    """In a process group of its own, so that Ctrl-C reaches only the supervisor, which stops them in order."""

    def __init__(
        self,
        role: Role,
        code_socket: Path,
        argument: str,
        folder: Path,
        environment: Mapping[str, str],
        *descriptors: int,
    ) -> None:
        self.role, self._error_file = role, _error_file(role, code_socket)
        self._launch = partial(
            subprocess.Popen[bytes],
            [sys.executable, "-W", "ignore", "-m", __name__, role, code_socket, argument],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            pass_fds=descriptors,
            start_new_session=True,
        )
        self._process = self._launch()
        self.restarted_at = float("-inf")

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def failure(self) -> EdgekeeperError:
        """Why it has ended."""
        if self._error_file.exists():
            kind = UsageError if self.exit_status == UsageError.exit_status else EdgekeeperError
            return kind(self._error_file.read_text("utf-8"))
        if self.exit_status == -signal.SIGKILL:
            return EdgekeeperError(f"The {self.role} was killed, perhaps because memory ran out.")
        return EdgekeeperError(f"The {self.role} ended with status {self.exit_status}. Its last lines are above.")

    def restart(self) -> None:
        self._error_file.unlink(missing_ok=True)
        self.finish(0)
        self._process, self.restarted_at = self._launch(), time.monotonic()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def finish(self, seconds: float) -> None:
        """Wait that long for it to end, then kill whatever is left of its group."""
        with self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has ended.
                os.killpg(self._process.pid, signal.SIGKILL)


def _error_file(role: Role, code_socket: Path) -> Path:
    return code_socket.with_name(f"{role.name}.error")


def _end_with_the_supervisor() -> None:
    """Our standard input closes when it is killed. A daemon left behind would repeat the next server's ticks."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _serve_web(code_socket: Path, descriptor: int) -> None:
    import socket

    import uvicorn

    from orchestration.launch import open_instance
    from orchestration.web.guard import RequestGuard
    from orchestration.web.login import Login, stored_token
    from orchestration.web.metrics import WithMetrics
    from orchestration.web.pages.app import WithPages
    from orchestration.web.run_configs import config_to_store
    from resources.dagster_internals import screen_run_configs, web_app
    from resources.services import Services
    from resources.settings import load_settings

    settings = load_settings()
    login = Login(stored_token(settings.home)) if settings.ui.login else None
    while not code_socket.exists():
        time.sleep(POLL_SECONDS)
    with open_instance(settings) as instance, web_app(instance, WORKSPACE_FILE) as app:
        screen_run_configs(instance, partial(config_to_store, settings))
        services = Services(settings)
        guarded = RequestGuard(WithMetrics(WithPages(app, services, instance), services), login, settings.ui.url)
        # The access log would hold the token.
        config = uvicorn.Config(guarded, log_level="warning", access_log=False, timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


def _run_daemon(code_socket: Path, definitions: str) -> None:
    from orchestration.web.daemon import run_schedules
    from resources.settings import load_settings

    run_schedules(load_settings(), code_socket, definitions, partial(print, flush=True))


def _run(role: Role, code_socket: Path, argument: str) -> None:
    threading.Thread(target=_end_with_the_supervisor, daemon=True).start()

    import dagster as dg

    with suppress(KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
        # Dagster treats SIGTERM as it finds SIGINT treated, and a shell starts a background job with SIGINT ignored.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        try:
            if role is Role.WEB:
                _serve_web(code_socket, int(argument))
            else:
                _run_daemon(code_socket, argument)
        except EdgekeeperError as error:
            _error_file(role, code_socket).write_text(str(error), "utf-8")
            sys.exit(error.exit_status)


if __name__ == "__main__":
    _run(Role(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
elif __name__ == "__mp_main__":  # A run's process, which has yet to import Dagster.
    collect_seldom()
