"""Changes of a server's tools, as old and new lines."""

import difflib
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from orchestration.cli.console import say
from resources.clock import to_minute

if TYPE_CHECKING:
    from assets.fleet.actions.review import Review
    from assets.fleet.ledger.history import ToolsChanged
    from assets.fleet.probe.tools import ToolChange

# Fillers and variation selectors count as printable, and show as nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]")
_MOST_LINES_TO_ALIGN = 2000  # Aligning takes quadratic time.


def print_review(review: "Review") -> None:
    server = review.server
    if not server.approved_at:
        say("Nothing is approved yet, so every tool is new.")
    elif review.changes:
        say(f"Changes since the approval of {to_minute(server.approved_at)}:")
    else:
        say(f"The tools last seen are as approved on {to_minute(server.approved_at)}.")
    _print_changes(review.changes)
    if server.tools_seen_at != server.checked_at:
        when = f" They were last seen on {to_minute(server.tools_seen_at)}." if server.tools_seen_at else ""
        say(f"\nThe latest check could not see the tools, so they may have changed since.{when}")
    if server.hygiene:
        say("\n" + "\n".join(f"Hygiene hit in {spelled_out(str(hit))}." for hit in server.hygiene))


def print_history(history: Sequence["ToolsChanged"]) -> None:
    say("Nothing is approved, so these are the changes from one check to the next.")
    for event in history:
        say(f"\nSeen on {to_minute(event.seen_at)}:")
        _print_changes(event.changes)


def spelled_out(text: str) -> str:
    """A model reads what a terminal would hide."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(each if each.isprintable() and not _BLANK.match(each) else ascii(each)[1:-1] for each in text)


def _print_changes(changes: Sequence["ToolChange"]) -> None:
    for change in changes:
        what = f"{change.part} changed" if change.part else change.change
        old, new = _lines(change.old), _lines(change.new)
        lines = [*(f"- {line}" for line in old), *(f"+ {line}" for line in new)]
        if old and new and old != new and len(lines) <= _MOST_LINES_TO_ALIGN:
            aligned = list(difflib.unified_diff(old, new))[2:]
            lines = ["  …" if line[0] == "@" else f"{line[0]} {line[1:]}" for line in aligned[1:]]
        heading = what if change.change == "instructions_changed" else f"{change.name}: {what}"
        say("\n".join(["", spelled_out(heading), *(f"  {spelled_out(line)}" for line in lines)]))


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    return (value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)).split("\n")
