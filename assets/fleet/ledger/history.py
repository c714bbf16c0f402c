"""What the ledger knows about each server: its status, its latest jobs, and how its tools changed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.records import SERVERS_PER_PAGE, ServerRecord, find_server
from assets.fleet.ledger.tables import (
    Expression,
    attestations,
    has_drifted,
    hosts,
    jobs,
    min_gap,
    next_check_at,
    rounds,
    runs,
    servers,
    servers_on_hosts,
    tool_changes,
    with_iso_times,
)
from assets.fleet.ledger.terms import ServerState
from assets.fleet.ledger.tool_lists import read_lists
from assets.fleet.probe.tools import ToolChange, diff_tools
from resources.clock import to_iso
from resources.database.paging import Scan, in_pages, read_all
from resources.database.statements import among
from resources.errors import EdgekeeperError
from resources.mcp.urls import parse_server_url
from resources.services import Services

_SERVERS_PER_REQUEST = 25_000

SERVER_STATUS = sa.select(
    *servers.c["id", "url", "host", "state", "status", "period_ms", "listed_at", "unlisted_at", "checked_at"],
    servers.c.is_public,
    next_check_at.label("next_check_at"),
    has_drifted.label("has_drifted"),
).select_from(servers_on_hosts)


@dataclass(frozen=True, slots=True)
class ToolsChanged:
    server_id: int
    seen_at: int
    changes: list[ToolChange]


def server_statuses(services: Services) -> Iterator[tuple[Any, ...]]:
    """A row of `SERVER_STATUS` for each server. `has_drifted` is None without a baseline."""
    return read_all(open_ledger(services), Scan(SERVER_STATUS, [servers.c.id]), _SERVERS_PER_REQUEST)


def servers_with_changes(services: Services, which: Expression) -> list[int]:
    """The ids of the servers that these changes of tools belong to."""
    changed = Scan(sa.select(tool_changes.c.server_id).where(which).distinct(), [tool_changes.c.server_id])
    return [server_id for (server_id,) in read_all(open_ledger(services), changed)]


def tool_history(services: Services, which: Expression, most: int) -> list[ToolsChanged]:
    """The latest changes, newest first."""
    columns = tool_changes.c["server_id", "seen_at", "digest_before", "digest_after"]
    latest = sa.select(*columns).where(which).order_by(tool_changes.c.job_id.desc()).limit(most)
    rows = open_ledger(services).execute(latest).rows
    lists = read_lists(open_ledger(services), (digest for row in rows for digest in row[2:]))
    return [
        ToolsChanged(server_id, seen_at, changes)
        for server_id, seen_at, before, after in rows
        if before in lists and after in lists and (changes := diff_tools(lists[before], lists[after]))
    ]


def tool_histories(services: Services, server_ids: Sequence[int], most: int = 10) -> dict[int, list[ToolsChanged]]:
    """The latest changes of each of these servers that has any, newest first."""
    others, histories = tool_changes.alias("others"), dict[int, list[ToolsChanged]]()
    latest = sa.select(others.c.job_id).where(others.c.server_id == tool_changes.c.server_id).correlate(tool_changes)
    is_recent = tool_changes.c.job_id.in_(latest.order_by(others.c.job_id.desc()).limit(most))
    for some in in_pages(server_ids, SERVERS_PER_PAGE):
        theirs = among([tool_changes.c.server_id], [(server_id,) for server_id in some])
        for event in tool_history(services, theirs & is_recent, most * len(some)):
            histories.setdefault(event.server_id, []).append(event)
    return histories


def drift_of(services: Services, server: ServerRecord) -> list[ToolChange]:
    """From its baseline to the tools last seen."""
    approved, latest = server.approved_tools_digest or "", server.tools_digest or ""
    lists = read_lists(open_ledger(services), [approved, latest] if approved and approved != latest else [])
    return diff_tools(lists[approved], lists[latest]) if len(lists) == 2 else []


def recent_jobs(services: Services, server_id: int, most: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """As JSON: a server's latest jobs, newest first, and the assertions of the latest that has a run."""
    recent = (
        sa.select(
            *jobs.c["requested_at", "finished_at", "ending"],
            *runs.c["run_id", "status", "reason", "protocol_revision", "transport", "assertions"],
            *attestations.c["key_id", "unsigned_reason"],
        )
        .outerjoin_from(jobs, runs, runs.c.job_id == jobs.c.id)
        .outerjoin(attestations, attestations.c.job_id == jobs.c.id)
        .where(jobs.c.server_id == server_id)
    )
    history = open_ledger(services).execute(recent.order_by(jobs.c.id.desc()).limit(most)).dicts()
    assertions = [text for job in history if (text := job.pop("assertions"))]
    return [with_iso_times(job) for job in history], json.loads(assertions[0]) if assertions else []


def job_history(services: Services, server_id: int, most: int) -> list[dict[str, Any]]:
    """A server's latest jobs, newest first, each with its round's run in Dagster and what it found."""
    query = (
        sa.select(
            *jobs.c["id", "requested_at", "ending"],
            rounds.c.dagster_run_id,
            *runs.c["status", "health", "problem", "latency_ms"],
            *attestations.c["key_id", "unsigned_reason"],
        )
        .outerjoin_from(jobs, runs, runs.c.job_id == jobs.c.id)
        .outerjoin(attestations, attestations.c.job_id == jobs.c.id)
        .outerjoin(rounds, rounds.c.id == jobs.c.round_id)
        .where(jobs.c.server_id == server_id)
    )
    return open_ledger(services).execute(query.order_by(jobs.c.id.desc()).limit(most)).dicts()


def envelope_of_job(services: Services, job_id: int) -> str | None:
    query = sa.select(attestations.c.envelope).where(attestations.c.job_id == job_id)
    envelope: str | None = open_ledger(services).execute(query).scalar()
    return envelope


def latest_envelope(services: Services, url: str) -> tuple[str, str | None]:
    """A server's latest signed envelope and, if its latest run is a newer one, why that is unsigned."""
    url = parse_server_url(url).url
    records = (
        sa.select(attestations.c.envelope, attestations.c.unsigned_reason)
        .where(attestations.c.job_id == jobs.c.id, jobs.c.server_id == find_server(services, url).id)
        .order_by(jobs.c.id.desc())
        .limit(1)
    )
    latest, signed = open_ledger(services).batch([records, records.where(attestations.c.key_id.is_not(None))])
    if not latest.rows:
        raise EdgekeeperError(f"{url} has no run on record. Check it with `edgekeeper servers check-now`.")
    if not signed.rows:
        raise EdgekeeperError(f"No run of {url} was signed. The latest says: {latest.rows[0][1]}")
    return signed.scalar(), latest.rows[0][1]


def refusal_to_check(services: Services, url: str) -> EdgekeeperError:
    obstacle = why_unclaimable(services, url) or "its host was busy. Try again in a few seconds"
    return EdgekeeperError(f"{url} cannot be checked now: {obstacle}.")


def why_unclaimable(services: Services, url: str) -> str | None:
    """Why this server cannot be claimed now, for a message. The claim itself enforces these rules."""
    server = find_server(services, url)
    times = sa.select(services.database_now(), hosts.c.postponed_until, servers.c.requested_at + min_gap)
    found = open_ledger(services).execute(times.select_from(servers_on_hosts).where(servers.c.id == server.id))
    now, postponed_until, allowed_at = found.rows[0]
    if server.state != ServerState.ACTIVE:
        return f"it is {server.state.replace('_', ' ')}"
    if postponed_until > now:
        return f"its host asked us to stay away until {to_iso(postponed_until)}"
    if allowed_at > now:
        gap = "four" if server.is_own else "ten"
        return f"its last job is under {gap} minutes old. Try again after {to_iso(allowed_at)}"
    return None
