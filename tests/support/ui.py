"""`edgekeeper ui` in processes of its own."""

import json
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from orchestration.launch import open_instance
from resources.settings import Settings
from tests.support.servers import free_port, running

_SCHEDULED = "dagster/schedule_name"
_REPOSITORY = 'repositoryLocationName: "edgekeeper", repositoryName: "__repository__"'


class RunningUi:
    def __init__(self, process, log):
        self.process, self.log = process, log
        ready = process.stdout.readline()
        assert '"url"' in ready, ready + log.read_text()
        self.link, self.origin, self.token = (json.loads(ready)[field] for field in ("url", "origin", "token"))

    def graphql(self, query):
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = httpx.post(f"{self.origin}/graphql", json={"query": query}, headers=headers, timeout=60)
        return reply.raise_for_status().json()["data"]

    def runs(self, job):
        """The statuses of those that no schedule started."""
        fields = "{ ... on Runs { results { status tags { key } } } }"
        runs = self.graphql(f'{{ runsOrError(filter: {{pipelineName: "{job}"}}) {fields} }}')["runsOrError"]["results"]
        return [run["status"] for run in runs if {"key": _SCHEDULED} not in run["tags"]]

    def recorded_runs(self, job):
        """The same, from the history of a server that has stopped."""
        with open_instance(Settings(home=self.log.with_name(".edgekeeper"))) as instance:
            runs = instance.get_runs()
        return [run.status.value for run in runs if run.job_name == job and _SCHEDULED not in run.tags]

    def switch_sensor(self, name, *, on):
        selector = f'sensorSelector: {{{_REPOSITORY}, sensorName: "{name}"}}'
        found = self.graphql(f"{{ sensorOrError({selector}) {{ ... on Sensor {{ sensorState {{ id }} }} }} }}")
        change = (
            f"startSensor({selector})" if on else f'stopSensor(id: "{found["sensorOrError"]["sensorState"]["id"]}")'
        )
        self.graphql(f"mutation {{ {change} {{ __typename }} }}")

    def family(self):
        with suppress(psutil.NoSuchProcess):
            return [*(parent := psutil.Process(self.process.pid)).children(recursive=True), parent]
        return []

    def child(self, role):
        [found] = [child for child in psutil.Process(self.process.pid).children() if role in child.cmdline()]
        return found


def launching(job):
    """The mutation that starts a job."""
    selector = f'{{{_REPOSITORY}, jobName: "{job}"}}'
    return f"mutation {{ launchRun(executionParams: {{selector: {selector}}}) {{ __typename }} }}"


@contextmanager
def ui(executable, folder, environment):
    """Started as a shell starts a background job. At the end all its processes get SIGKILL, as in a power cut."""
    with (
        (log := folder / "ui.log").open("a") as output,
        running(
            [executable, "ui", "--json", "--port", free_port()],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=output,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        ) as process,
        process.stdout,
    ):
        server = RunningUi(process, log)
        [socket] = [word for word in server.child("daemon").cmdline() if word.endswith("/code")]
        try:
            yield server
        finally:
            for act in (psutil.Process.suspend, psutil.Process.kill):
                for member in server.family():
                    with suppress(psutil.NoSuchProcess):
                        act(member)
            shutil.rmtree(Path(socket).parent, ignore_errors=True)
