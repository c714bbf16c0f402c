"""Reading how a server's tools changed, and approving them."""

from dataclasses import dataclass
from typing import Any

from assets.fleet.ledger import membership
from assets.fleet.ledger.history import ToolsChanged, drift_of, tool_histories
from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.records import ServerRecord, find_server
from assets.fleet.ledger.tool_lists import read_lists
from assets.fleet.probe.tools import ToolChange, ToolList, diff_tools
from resources.clock import to_iso
from resources.errors import EdgekeeperError, UsageError
from resources.mcp.urls import parse_server_url
from resources.services import Services


@dataclass(frozen=True, slots=True)
class Review:
    server: ServerRecord
    changes: list[ToolChange]
    """From the baseline to the tools last seen. Without a baseline, every tool is an addition."""

    def to_json(self) -> dict[str, Any]:
        server = self.server
        return {
            "url": server.url,
            "approved_at": server.approved_at and to_iso(server.approved_at),
            "tools_seen_at": server.tools_seen_at and to_iso(server.tools_seen_at),
            "has_drifted": server.has_drifted,
            "changes": [change.to_json() for change in self.changes],
            "hygiene_hits": [hit.to_json() for hit in server.hygiene],
        }


def review(services: Services, url: str) -> Review:
    """What an approval would accept."""
    server = find_server(services, parse_server_url(url).url)
    if not server.tools_digest:
        raise UsageError(f"No check has seen the tools of {server.url} yet. Try `edgekeeper servers check-now`.")
    if server.approved_at:
        return Review(server, drift_of(services, server))
    latest = read_lists(open_ledger(services), [server.tools_digest]).get(server.tools_digest)
    return Review(server, diff_tools(ToolList.of([]), latest) if latest else [])


def recent_changes(services: Services, server: ServerRecord) -> list[ToolsChanged]:
    """From each check to the next, newest first, whatever was approved."""
    return tool_histories(services, [server.id]).get(server.id, [])


def approve(services: Services, reviewed: Review, *, force: bool = False) -> None:
    """Make the reviewed tools the baseline, unless a check has seen others since."""
    server = reviewed.server
    if server.hygiene and not force:
        others = f" (and {len(server.hygiene) - 1} more)" if server.hygiene[1:] else ""
        raise EdgekeeperError(
            f"Not approved, because of a hygiene hit in {server.hygiene[0]}{others}. If it is harmless, add --force."
        )
    membership.approve(services, server)
