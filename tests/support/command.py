"""The `edgekeeper` command in a process of its own, as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

EDGEKEEPER = Path(sys.executable).with_name("edgekeeper")


class Command:
    def __init__(self, folder, **environment):
        self.folder = folder
        self.environment = dict(os.environ) | environment

    def __call__(self, *arguments, status=0):
        done = subprocess.run(
            [EDGEKEEPER, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)
