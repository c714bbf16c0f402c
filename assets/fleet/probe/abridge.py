"""Bounds the size of a stored tool list, in a way that still shows any change to it."""

from typing import Any

from assets.fleet.probe.meaning import json_text
from assets.fleet.probe.tools import ToolChange, ToolList, diff_tools, sha256_digest

MOST_LIST_BYTES = 500_000
OTHER_TOOLS = "(the other tools)"

_LONGEST_VALUES = (20_000, 2_000, 100)
_MOST_TOOLS = 300
_MARK = "[not stored: "


def abridged(listed: ToolList) -> ToolList:
    """The list itself if it fits. Otherwise its longest values, and then its last tools, give way to their digests."""
    if len(listed.text) <= MOST_LIST_BYTES:
        return listed
    tools, instructions = listed.parse(), _cut(listed.instructions, _LONGEST_VALUES[0])
    for longest in _LONGEST_VALUES:
        short = [_cut_fields(tool, longest) for tool in tools]
        if sum(len(json_text(tool)) + 1 for tool in short) + 2 * _LONGEST_VALUES[0] <= MOST_LIST_BYTES:
            return ToolList.of(short, instructions)
    kept = [tool for tool in short[:_MOST_TOOLS] if len(json_text(tool)) <= 1500]
    return ToolList.of([*kept, {"name": OTHER_TOOLS, "description": _cut(tools, 0)}], instructions)


def changes_since(baseline: ToolList, latest: ToolList) -> list[ToolChange]:
    """A baseline from the ledger may be abridged, and one from a file is whole. Like is compared with like."""
    if _MARK in baseline.text:
        baseline, latest = abridged(baseline), abridged(latest)
    return diff_tools(baseline, latest)


def _cut_fields(tool: Any, longest: int) -> Any:
    if not isinstance(tool, dict):
        return _cut(tool, longest)
    return {field: _cut(value, longest) for field, value in tool.items()}


def _cut(value: Any, longest: int) -> Any:
    text = json_text(value)
    if len(text) <= longest:
        return value
    return f"{_MARK}{len(text):,} characters, {sha256_digest(text.encode())[:39]}]"
