"""How commands show what changed in a server's tools."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from orchestration.cli.console import say

if TYPE_CHECKING:
    from assets.fleet.probe.tools import ToolChange


def print_changes(changes: Iterable["ToolChange"]) -> None:
    from assets.fleet.probe.change_text import change_heading, changed_lines

    for change in changes:
        lines = (f"  {line[0]} {line[1:]}".rstrip() for line in changed_lines(change))
        say("\n".join(["", change_heading(change), *lines]))
