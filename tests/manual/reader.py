"""Follows a page as its reader would: in one folder, with one shell."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.manual import scenes
from tests.manual.output import match_output
from tests.manual.pages import commands_in, examples_in


class Reader(ExitStack):
    def __init__(self, scratch):
        super().__init__()
        self.scratch = scratch.resolve()
        self.folder = self.scratch / "app"
        self.folder.mkdir()
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PWD": str(self.folder),
            "PYTHONUNBUFFERED": "1",
        }
        self.real_names = {"/home/you/app": str(self.folder)}  # What the page says, and what stands for it here.
        self._real_ids = {}

    def follow(self, markdown):
        """Runs the page. Yields the line, the command, the shown and the real output wherever the two differ."""
        for example in examples_in(markdown):
            if example.language == "console":
                for command, shown in commands_in(example.text):
                    printed = self.run(command)
                    if (ids := match_output(shown, printed)) is None:
                        yield example.line, command, shown, printed
                    self._real_ids |= ids or {}
            elif example.language == "scene" and example.text.startswith("$ "):
                self.run(example.text.removeprefix("$ "))
            elif example.language == "scene":
                getattr(scenes, example.text.replace(" ", "_"))(self)
            elif example.runs:
                self._write_or_run(example)

    def run(self, command):
        """What it prints, as a terminal would show it."""
        state = self.scratch / "environment"
        script = _replaced(command, self.real_names | self._real_ids)
        assert not re.search(r"edgekeeper .*\.example\.com/", script), "The page needs <!-- test: servers -->."
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", f"trap 'env -0 > {shlex.quote(str(state))}' EXIT\n{script}"],
            cwd=self.environment["PWD"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        self.environment = dict(entry.split("=", 1) for entry in state.read_text().split("\0") if entry)
        expected = re.search(r"# .*exits with (\d+)", command, re.I)
        assert done.returncode == int(expected[1] if expected else 0), f"$ {command}\n{done.stdout}"
        return _replaced(done.stdout, {real: shown for shown, real in self.real_names.items()})

    def _write_or_run(self, example):
        if name := example.options.get("file") or example.options.get("append"):
            file = Path(self.environment["PWD"], name)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a" if "append" in example.options else "w") as opened:
                opened.write(_replaced(example.text, self.real_names))
        else:
            assert example.language == "python", "Commands that run go in a console block."
            self.run(f"python -c {shlex.quote(example.text)}")


def _replaced(text, names):
    longest_first = sorted(names, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda found: names[found[0]], text)
