"""Times a command in a process of its own, and notes its peak memory together with that of its workers."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import NamedTuple

import psutil

# A child's peak memory starts at its parent's, so a bare interpreter starts it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_SAMPLE_SECONDS = 0.25
_RSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def bare_environment(folder):
    """Nothing of the caller's own settings or credentials reaches a command."""
    return {"PATH": os.environ["PATH"], "HOME": str(folder), "DAGSTER_DISABLE_TELEMETRY": "1"}


def timed(command, folder, environment=None, statuses=(0,)):
    with tempfile.NamedTemporaryFile("r") as report:
        launcher = subprocess.Popen(
            [sys.executable, "-SIc", _LAUNCHER, report.name, *map(str, command)],
            cwd=folder,
            env=bare_environment(folder) | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        output, errors, together = _watch(launcher)
        if launcher.returncode not in statuses:
            raise RuntimeError(f"{command} ended with {launcher.returncode}:\n{output[-2000:]}{errors[-2000:]}")
        seconds, cpu_seconds, rss = map(float, report.read().split())
    return Timed(seconds, cpu_seconds, max(rss / _RSS_PER_MEGABYTE, together), output)


def _watch(launcher):
    """The system keeps only the peak of each process, so their sum is sampled."""
    most = 0
    while True:
        with suppress(subprocess.TimeoutExpired):
            return *launcher.communicate(timeout=_SAMPLE_SECONDS), most / 1e6
        with suppress(psutil.NoSuchProcess):
            processes = psutil.Process(launcher.pid).children(recursive=True)
            most = max(most, sum(process.memory_info().rss for process in processes))
