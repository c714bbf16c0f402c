"""Dagster's web server and daemon, on loopback, with Edgekeeper's settings and instance."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import httpx
from filelock import FileLock, Timeout

from orchestration.instance import PACKAGE_ROOT, child_environment
from resources.errors import EdgekeeperError, UsageError
from resources.settings import Settings, UiSettings

HOST = "127.0.0.1"  # The UI has no login.
_PATIENCE = {"DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": "280"}  # A tick lists the bucket, and a large one takes minutes.


def require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UsageError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Give another with --port."
        ) from None


def serve(settings: Settings, port: int, on_ready: Callable[[str], None], *, open_browser: bool = False) -> None:
    """Runs until it is interrupted or terminated. `on_ready` gets the UI's address."""
    from orchestration.builder import build_definitions
    from orchestration.launch import open_instance
    from resources.services import Services

    settings = settings.model_copy(update={"ui": UiSettings(port=port, url=settings.ui.url)})
    build_definitions(Services(settings))  # A mistake in the settings gets one line here, not a page in the UI.
    open_instance(settings).dispose()
    environment = os.environ | child_environment(settings) | _PATIENCE
    folder = settings.home / "dagster"  # Holds no `.env`, which Dagster would put above the environment.
    location = {
        "module_name": "orchestration.definitions",
        "location_name": "edgekeeper",
        "working_directory": str(PACKAGE_ROOT),
    }
    (folder / "workspace.yaml").write_text(json.dumps({"load_from": [{"python_module": location}]}), "utf-8")
    command = [sys.executable, "-W", "ignore", "-m", "dagster", "dev", "--workspace", "workspace.yaml"]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    try:
        lock = FileLock(folder / "ui.lock", timeout=0).acquire()
    except Timeout:
        raise UsageError(
            f"The UI of {settings.home} is running already. A second daemon would repeat every tick."
        ) from None
    with lock:
        require_free(port)
        # Started in the background, we inherit an ignored SIGINT, and Dagster would then ignore SIGTERM too.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        server = subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.25)
            if server.poll() is None:
                on_ready(f"http://{HOST}:{port}")
                if open_browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
                    webbrowser.open(f"http://{HOST}:{port}/asset-groups")  # With no screen, a text browser would start.
            if server.wait():
                raise EdgekeeperError(f"Dagster stopped with status {server.returncode}. Its last lines are above.")
        except KeyboardInterrupt:
            server.terminate()
            server.wait()


def _answers(port: int) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"http://{HOST}:{port}/server_info", trust_env=False, verify=False).is_success
    return False
