"""A change to a tool as a person reads it: a heading, and the lines that went and came."""

import json
from difflib import unified_diff
from itertools import islice
from typing import Any

from assets.fleet.probe.tools import ToolChange, visible

_MOST_LINES_COMPARED = 2_000  # Finding the shortest difference takes quadratic time.


def change_heading(change: ToolChange) -> str:
    what = f"{change.part} changed" if change.part else change.change
    return visible(f"{change.name}: {what}" if change.name else what)


def changed_lines(change: ToolChange) -> list[str]:
    """Each begins with `-`, `+`, or a space if it is there for context. `…` stands for lines that are left out."""
    old, new = _lines(change.old), _lines(change.new)
    if max(len(old), len(new)) > _MOST_LINES_COMPARED:
        return [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    return ["…" if line.startswith("@@") else line for line in islice(unified_diff(old, new, lineterm=""), 3, None)]


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return [visible(line) for line in text.split("\n")]
