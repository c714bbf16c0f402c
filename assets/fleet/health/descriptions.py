"""Servers as JSON, for commands and pages."""

from typing import Any

from assets.fleet.health.availability import read_availability
from assets.fleet.health.concerns import ConcernKind, concerns_of, may_have_concerns
from assets.fleet.ledger.history import drift_of, recent_jobs, tool_histories
from assets.fleet.ledger.records import ServerRecord, find_server, in_fleet, read_servers
from assets.fleet.ledger.tables import servers
from assets.fleet.probe.tools import ToolChange
from resources.clock import SECOND, to_iso
from resources.mcp.urls import parse_server_url
from resources.services import Services


def list_servers(services: Services, *, with_removed: bool = False, failing: bool = False) -> list[dict[str, Any]]:
    """`failing` keeps those of which something is known to be wrong."""
    now = services.now()
    which = may_have_concerns(now) if failing else servers.c.id.is_not(None) if with_removed else in_fleet
    listed = (_status(server, now) for server in read_servers(services, which))
    return [
        server
        for server in listed
        if not failing or any(problem["kind"] != ConcernKind.UNSEEN for problem in server["problems"])
    ]


def describe_server(services: Services, url: str, most: int = 10) -> dict[str, Any]:
    """Everything about one server."""
    server = find_server(services, parse_server_url(url).url)
    jobs, assertions = recent_jobs(services, server.id, most)
    drift = drift_of(services, server)
    return {
        **_status(server, services.now()),
        **read_availability(services, [server.id], days=30)[server.id].to_json(),
        "summary": server.summary,
        "source": server.source,
        "maintainer": server.maintainer,
        "toolset_fingerprint": server.toolset_fingerprint,
        "schema_fingerprint": server.schema_fingerprint,
        "approved_at": _iso(server.approved_at),
        "names": server.names,
        "assertions": assertions,
        "hygiene_hits": [hit.to_json() for hit in server.hygiene],
        "jobs": jobs,
        "changes": [change.to_json() for change in drift],
        "changes_since_approval": _in_brief(drift),
        "tool_history": [
            {"seen_at": to_iso(event.seen_at), "changes": _in_brief(event.changes)}
            for event in tool_histories(services, [server.id], most).get(server.id, [])
        ],
    }


def _status(server: ServerRecord, now: int) -> dict[str, Any]:
    return {
        "url": server.url,
        "host": server.host,
        "state": server.state,
        "status": server.status,
        "health": server.health,
        "is_own": server.is_own,
        "is_public": server.is_public,
        "is_watched": server.is_watched,
        "period_seconds": server.period_ms // SECOND,
        "checked_at": _iso(server.checked_at),
        "next_check_at": _iso(server.next_check_at),
        "down_since": _iso(server.down_since),
        "certificate_expires_at": _iso(server.certificate_expires_at),
        "has_drifted": server.has_drifted,
        "problems": [{"kind": concern.kind.value, "text": concern.text} for concern in concerns_of(server, now)],
    }


def _iso(ms: int | None) -> str | None:
    return to_iso(ms) if ms else None


def _in_brief(changes: list[ToolChange]) -> list[dict[str, str]]:
    return [{"tool": name, "change": how} for name, how in dict.fromkeys((c.name, c.change) for c in changes)]
