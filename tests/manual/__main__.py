"""Runs pages, and replaces the output that they show wherever the real one differs."""

import sys
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401 - takes the developer's own settings out of the environment
from tests.manual.reader import Reader

for page in map(Path, sys.argv[1:]):
    lines = (markdown := page.read_text()).splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as scratch, Reader(Path(scratch)) as reader:
        differences = list(reader.follow(markdown))
    for line, command, shown, printed in reversed(differences):
        rest = "".join(lines[line - 1 :]).replace(f"$ {command}\n{shown}", f"$ {command}\n{printed}", 1)
        lines[line - 1 :] = rest.splitlines(keepends=True)
    page.write_text("".join(lines))
    print(f"{page}: replaced the output of {len(differences)} commands.")
