"""The server's three processes, and what each of them runs."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path

WORKSPACE_FILE = "workspace.yaml"
_QUIET = ["--log-level", "warning"]


class Role(StrEnum):
    CODE = "code server"  # Holds the definitions, evaluates ticks, and is the parent of every run.
    WEB = "web server"
    DAEMON = "daemon"


class ServerProcess:
    """In a process group of its own, so that Ctrl-C reaches only the supervisor, which stops them in order."""

    def __init__(
        self, role: Role, arguments: Sequence[str], folder: Path, environment: Mapping[str, str], *descriptors: int
    ) -> None:
        self.role = role
        self._launch = partial(
            subprocess.Popen[bytes],
            [sys.executable, "-W", "ignore", "-m", __name__, role, *arguments],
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

    def restart(self) -> None:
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


def _end_with_the_supervisor() -> None:
    """Our standard input closes when it is killed. A daemon left behind would repeat the next server's ticks."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _serve_web(descriptor: int) -> None:
    import socket

    import uvicorn

    from orchestration.launch import open_instance
    from orchestration.web.guard import RequestGuard
    from orchestration.web.login import Login, stored_token
    from orchestration.web.metrics import WithMetrics
    from orchestration.web.pages.app import WithPages
    from resources.dagster_internals import web_app
    from resources.services import Services
    from resources.settings import load_settings

    settings = load_settings()
    login = Login(stored_token(settings.home)) if settings.ui.login else None
    with open_instance(settings) as instance, web_app(instance, WORKSPACE_FILE) as app:
        services = Services(settings)
        guarded = RequestGuard(WithMetrics(WithPages(app, services, instance), services), login, settings.ui.url)
        # The access log would hold the token.
        config = uvicorn.Config(guarded, log_level="warning", access_log=False, timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


def _run(role: Role, arguments: list[str]) -> None:
    threading.Thread(target=_end_with_the_supervisor, daemon=True).start()

    import dagster as dg

    from resources.dagster_internals import run_code_server, run_daemon

    with suppress(KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
        # Dagster treats SIGTERM as it finds SIGINT treated, and a shell starts a background job with SIGINT ignored.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        match role:
            case Role.CODE:
                run_code_server([*arguments, *_QUIET])
            case Role.WEB:
                _serve_web(int(arguments[0]))
            case Role.DAEMON:
                run_daemon(["--workspace", WORKSPACE_FILE, *_QUIET])


if __name__ == "__main__":
    _run(Role(sys.argv[1]), sys.argv[2:])
