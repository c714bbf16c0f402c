"""A server's tools and their changes, cut to what a page can hold: a server chooses how much text it sends."""

from typing import NamedTuple

from assets.fleet.ledger.history import ToolsChanged
from assets.fleet.probe.change_text import change_heading, changed_lines
from assets.fleet.probe.tools import ToolChange, ToolList, visible
from resources.javascript import member

_MOST_TOOLS, _MOST_CHANGES, _MOST_LINES = 300, 20, 60
_NAME, _TEXT = 100, 1_500  # Characters of each.
_ALL_TOOLS, _ALL_CHANGES = 50_000, 20_000


class ShownTool(NamedTuple):
    name: str
    description: str


class ShownTools(NamedTuple):
    total: int
    listed: list[ShownTool]
    instructions: str


class ShownChange(NamedTuple):
    tool: str
    kind: str
    heading: str
    lines: list[str]


class ShownEvent(NamedTuple):
    seen_at: int
    total: int
    listed: list[ShownChange]


class _TextAllowance:
    def __init__(self, characters: int) -> None:
        self.left = characters

    def take(self, text: object) -> str:
        shown = _cut(text, min(_TEXT, self.left))
        self.left = max(0, self.left - len(shown))
        return shown


def shown_tools(tools: ToolList) -> ShownTools:
    every, allowance = tools.parse(), _TextAllowance(_ALL_TOOLS)
    first = sorted(every, key=lambda tool: str(member(tool, "name")))[:_MOST_TOOLS]
    listed = [ShownTool(_cut(member(t, "name"), _NAME), allowance.take(member(t, "description"))) for t in first]
    return ShownTools(len(every), listed, _cut(tools.instructions, 2 * _TEXT))


def shown_history(events: list[ToolsChanged]) -> list[ShownEvent]:
    allowance = _TextAllowance(_ALL_CHANGES)

    def shown(change: ToolChange) -> ShownChange:
        lines = changed_lines(change) if allowance.left else []
        kept = [allowance.take(line) for line in lines[:_MOST_LINES] if allowance.left]
        heading = _cut(change_heading(change), 2 * _NAME)
        return ShownChange(_cut(change.name, _NAME), change.change, heading, kept + ["…"] * (len(kept) < len(lines)))

    return [
        ShownEvent(event.seen_at, len(event.changes), [shown(change) for change in event.changes[:_MOST_CHANGES]])
        for event in events
        if event.changes
    ]


def _cut(text: object, most: int) -> str:
    if not isinstance(text, str):
        return ""
    shown = "\n".join(map(visible, text[: most + 1].replace("\r\n", "\n").expandtabs(4).split("\n")))
    return shown if len(shown) <= most else f"{shown[:most]}…"
