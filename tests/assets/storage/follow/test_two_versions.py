"""examples/notes on workerd, under constant traffic, from R2 to D1 and back and to D1 again."""

import random
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest

from resources.clock import wall_clock
from tests.support.command import EDGEKEEPER
from tests.support.queue import queue_server
from tests.support.servers import CHECKOUT, run_wrangler, running, wait_until, wrangler_dev

pytestmark = pytest.mark.real

# Stands in for a deployment, which a local Worker cannot do without dropping requests.
EITHER_VERSION = """
import r2 from "./on-r2.js";
import d1 from "./on-d1.js";
export default {
  fetch: (request, env) => ({ r2, d1 })[request.headers.get("Version") ?? "r2"].fetch(request, env),
};
"""


class Users:
    """They edit a few notes whatever those show, write new ones, and delete ones that they can see."""

    def __init__(self, app, queue):
        self.app, self.queue, self.version, self.stop = app, queue, "r2", threading.Event()
        self.saved, self.requests = {}, 0  # The last acknowledged text of each note. None once it is deleted.

    def work(self):
        choices = random.Random(1)
        for serial in count():
            if self.stop.wait(0.05):
                return
            version, kind = self.version, choices.choice(["edit", "write", "write", "delete"])
            note, text = f"shared-{choices.randrange(5)}" if kind == "edit" else f"own-{serial}", f"Text {serial}"
            own = [name for name, saved in self.saved.items() if saved and name.startswith("own")]
            if kind == "delete" and own and self.read(chosen := choices.choice(own), version):
                note, text = chosen, None
            method = "PUT" if text else "DELETE"
            self.app.request(method, f"/{note}", content=text, headers={"Version": version}).raise_for_status()
            self.saved[note], self.requests = text, self.requests + 1
            if version == "r2":
                self.queue.notify(f"notes/{note}.json", action="PutObject" if text else "DeleteObject")

    def read(self, note, version):
        reply = self.app.get(f"/{note}", headers={"Version": version})
        return None if reply.status_code == 404 else reply.raise_for_status().text

    def deploy(self, version, traffic):
        self.version, before = version, self.requests
        wait_until(lambda: traffic.done() or self.requests > before + 40, "traffic")


def test_every_acknowledged_write_can_be_read_and_no_deleted_note(edgekeeper):
    folder = edgekeeper.folder
    shutil.copytree(CHECKOUT / "examples" / "notes", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    (folder / "either.js").write_text(EITHER_VERSION)
    (folder / "wrangler.toml").write_text((folder / "wrangler.toml").read_text().replace('"on-r2.js"', '"either.js"'))
    run_wrangler(folder, "d1", "migrations", "apply", "DB", "--local")
    with (
        wrangler_dev(folder) as engine,
        queue_server(wall_clock, "notes") as queue,
        httpx.Client(base_url=engine.url, trust_env=False, timeout=60) as app,
        ThreadPoolExecutor(1) as pool,
    ):
        variables = {"WRANGLER_DEV": engine.url, "FOLLOW__QUEUE": queue.url, "STORAGE__QUIET_SECONDS": "1"}
        edgekeeper.environment |= {f"EDGEKEEPER_{name}": value for name, value in variables.items()}
        users, queue.repeated = Users(app, queue), 0.2
        traffic = pool.submit(users.work)
        try:
            users.deploy("r2", traffic)
            edgekeeper("phase", "set", "all", "r2-only")
            edgekeeper("phase", "set", "all", "switching")
            options = {"cwd": folder, "env": edgekeeper.environment, "stdout": subprocess.DEVNULL}
            with running([EDGEKEEPER, "follow"], **options) as follower:
                wait_until(lambda: len(queue) < 5, "following")
                users.deploy("d1", traffic)
                edgekeeper("write-back")
                users.deploy("r2", traffic)
                users.deploy("d1", traffic)
                app.put("/last", content="By itself", headers={"Version": "d1"}).raise_for_status()
                wait_until(lambda: users.read("last", "r2"), "the minute's write-back", 120)
                edgekeeper("phase", "set", "all", "cut-over")
                users.deploy("d1", traffic)
                follower.send_signal(signal.SIGINT)
                assert follower.wait(60) == 0
        finally:
            users.stop.set()
        traffic.result()

        assert {note: users.read(note, "d1") for note in users.saved} == users.saved
        assert sum(text is None for text in users.saved.values()) > 20
        edgekeeper("phase", "set", "all", "dual-write")
        assert {note: users.read(note, "r2") for note in users.saved} == users.saved
