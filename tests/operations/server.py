"""`edgekeeper ui` in processes of its own."""

from contextlib import contextmanager, suppress

import psutil

from tests.support.servers import answers, free_port, running, wait_until


@contextmanager
def ui(executable, folder, environment):
    """Yields its address. At the end every process of it gets SIGKILL at once, as in a power cut."""
    port = free_port()
    with (
        (log := folder / "ui.log").open("a") as output,
        running(
            [executable, "ui", "--port", port], cwd=folder, env=environment, stdout=output, stderr=output
        ) as server,
    ):
        try:
            wait_until(lambda: server.poll() is not None or answers(f"http://127.0.0.1:{port}/server_info"), "the UI")
            assert server.poll() is None, log.read_text()
            yield f"http://127.0.0.1:{port}"
        finally:
            for act in (psutil.Process.suspend, psutil.Process.kill):
                for process in _family(server.pid):
                    with suppress(psutil.NoSuchProcess):
                        act(process)


def _family(pid):
    with suppress(psutil.NoSuchProcess):
        return [*(parent := psutil.Process(pid)).children(recursive=True), parent]
    return []
