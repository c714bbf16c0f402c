"""PostgreSQL and Redis on loopback, each with a password."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.servers import CHECKOUT, free_port, running, wait_until

PASSWORD = "dummy-cluster-password"
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def program(name):
    debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    found = shutil.which(name, path=os.pathsep.join([str(CHECKOUT / ".tools/conda/bin"), os.environ["PATH"], *debian]))
    assert found, f"{name} is neither in .tools/conda/bin nor on PATH"
    return found


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@pytest.fixture(scope="session")
def redis_url():
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--requirepass", PASSWORD, "--save", ""]
    with running(command, **_QUIET):
        wait_until(lambda: listens(port), "Redis")
        yield f"redis://:{PASSWORD}@127.0.0.1:{port}/0"


@pytest.fixture(scope="session")
def postgres_url():
    # It refuses to run as root, and no other user may enter pytest's folders.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, f"{folder}/password") if user else ():
            shutil.chown(path, **user)
        options = {"cwd": folder, "env": {"LC_ALL": "C"}, **user}
        create = [program("initdb"), "data", "-U", "keeper", "--pwfile=password", "-A", "password", "-E", "UTF8", "-N"]
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **options)
        port = str(free_port())
        serve = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with running(serve, **options, **_QUIET) as server:
            ready = [program("pg_isready"), "-h", "127.0.0.1", "-p", port]
            wait_until(lambda: subprocess.run(ready, **_QUIET).returncode == 0, "PostgreSQL")
            yield f"postgresql://keeper:{PASSWORD}@127.0.0.1:{port}/postgres"
            server.send_signal(signal.SIGQUIT)  # Its children have sessions of their own, so it must end them.
            server.wait()
