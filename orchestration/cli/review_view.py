"""Changes of a server's tools, as old and new lines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from orchestration.cli.change_view import print_changes
from orchestration.cli.console import say
from resources.clock import to_minute

if TYPE_CHECKING:
    from assets.fleet.actions.review import Review
    from assets.fleet.ledger.history import ToolsChanged


def print_review(review: "Review") -> None:
    server = review.server
    if not server.approved_at:
        say("Nothing is approved yet, so every tool is new.")
    elif review.changes:
        say(f"Changes since the approval of {to_minute(server.approved_at)}:")
    else:
        say(f"The tools last seen are as approved on {to_minute(server.approved_at)}.")
    print_changes(review.changes)
    if server.tools_seen_at != server.checked_at:
        when = f" They were last seen on {to_minute(server.tools_seen_at)}." if server.tools_seen_at else ""
        say(f"\nThe latest check could not see the tools, so they may have changed since.{when}")
    if server.hygiene:
        say("\n" + "\n".join(f"Hygiene hit in {hit}." for hit in server.hygiene))


def print_history(history: Sequence["ToolsChanged"]) -> None:
    say("Nothing is approved, so these are the changes from one check to the next.")
    for event in history:
        say(f"\nSeen on {to_minute(event.seen_at)}:")
        print_changes(event.changes)
