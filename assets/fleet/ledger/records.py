"""Servers as they stand now, as typed records. Every query is bounded, whatever the size of the fleet."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.tables import (
    Expression,
    attestations,
    has_drifted,
    incidents,
    is_watched,
    jobs,
    next_check_at,
    runs,
    servers,
    servers_on_hosts,
)
from assets.fleet.ledger.terms import Health, ServerState
from assets.fleet.probe.hygiene.scan import HygieneHit
from assets.fleet.probe.observation import ServerStatus
from resources.database.paging import Scan, in_pages, read_pages
from resources.database.statements import among
from resources.errors import UsageError
from resources.services import Services

SERVERS_PER_PAGE = 1000  # Their runs, at about 10 KB each, fit one reply of D1.

in_fleet = servers.c.state.not_in([ServerState.REMOVED, ServerState.DELISTED])
is_published = servers.c.state.in_([ServerState.ACTIVE, ServerState.PAUSED]) & (servers.c.is_public == 1)
"""Only these may appear on a published page. A private server does not, nor one that opted out or left."""


@dataclass(slots=True)
class ServerRecord:
    """Times are epoch milliseconds. `url`, `names` and `hygiene` hold other people's text."""

    id: int
    url: str
    host: str
    state: str
    source: str
    names: list[str]
    """Under which the registry lists it."""
    maintainer: str | None
    is_own: bool
    is_public: bool
    is_watched: bool
    has_headers: bool
    period_ms: int
    listed_at: int
    checked_at: int | None
    next_check_at: int | None
    status: str | None
    health: str | None
    problem: str | None
    """What the latest check ran into, in words."""
    down_since: int | None
    certificate_expires_at: int | None
    tools_digest: str | None
    tools_seen_at: int | None
    toolset_fingerprint: str | None
    schema_fingerprint: str | None
    approved_at: int | None
    approved_tools_digest: str | None
    has_drifted: bool | None
    """None without a baseline, and if the latest check could not see the tools that were last as approved."""
    drifted_at: int | None
    hygiene: list[HygieneHit]
    approved_hygiene: list[HygieneHit]

    @property
    def summary(self) -> str:
        """Its status in words, such as "Down: no HTTP reply came"."""
        if self.state != ServerState.ACTIVE:
            return self.state.replace("_", " ").capitalize()
        if self.checked_at is None:
            return "Not checked yet"
        if self.health == Health.UP:
            return "Up, behind a login" if self.status == ServerStatus.AUTH_GATED else "Up"
        return f"{'Down' if self.health == Health.DOWN else 'Not known'}: {self.problem or self.status}"

    @property
    def new_hygiene_hits(self) -> list[HygieneHit]:
        """Those that nobody has accepted by an approval."""
        return [hit for hit in self.hygiene if hit not in self.approved_hygiene]


@dataclass(frozen=True, slots=True)
class LatestRun:
    run_id: str
    protocol_revision: str | None
    transport: str | None
    assertions: list[dict[str, Any]]
    envelope: str | None
    """The latest signed one on record, which may be of an earlier run."""


_open_incident = sa.select(incidents.c.started_at).where(
    incidents.c.server_id == servers.c.id, incidents.c.ended_at.is_(None)
)
_COMPUTED: dict[str, Expression] = {
    "is_watched": is_watched,
    "next_check_at": next_check_at,
    "down_since": _open_incident.scalar_subquery(),
    "has_drifted": has_drifted,
    # Nearly all are empty, and NULL is quicker to read.
    **{name: sa.func.nullif(servers.c[name], "[]") for name in ("names", "hygiene", "approved_hygiene")},
}
_NAMES = [field.name for field in fields(ServerRecord)]
_RECORDS = sa.select(*(_COMPUTED[name].label(name) if name in _COMPUTED else servers.c[name] for name in _NAMES))
_REGISTRY_NAMES, *_HITS = map(_NAMES.index, ("names", "hygiene", "approved_hygiene"))
_FLAGS = [place for place, name in enumerate(_NAMES) if name.startswith(("is_", "has_"))]


def server_pages(
    services: Services, which: Expression = in_fleet, size: int = SERVERS_PER_PAGE
) -> Iterator[list[ServerRecord]]:
    """In the order of their ids. Hand a page's ids to `latest_runs`, `read_availability` or `tool_histories`."""
    scan = Scan(_RECORDS.select_from(servers_on_hosts).where(which), [servers.c.id])
    return (list(map(_record, page)) for page in read_pages(open_ledger(services), scan, size))


def read_servers(services: Services, which: Expression = in_fleet) -> list[ServerRecord]:
    return [server for page in server_pages(services, which, 10 * SERVERS_PER_PAGE) for server in page]


def find_server(services: Services, url: str) -> ServerRecord:
    """By its canonical URL."""
    if not (found := read_servers(services, servers.c.url == url)):
        raise UsageError(f"{url} is not in the fleet. Add it with `edgekeeper servers add`.")
    return found[0]


def latest_runs(services: Services, server_ids: Sequence[int]) -> dict[int, LatestRun]:
    """By server: the latest run that says something about it. There is none once its runs have expired."""
    theirs, signed = runs.alias("theirs"), attestations.alias("signed")
    newest = sa.select(jobs.c.id).where(jobs.c.server_id == servers.c.id).order_by(jobs.c.id.desc()).limit(1)
    last_run = newest.where(theirs.c.job_id == jobs.c.id, theirs.c.is_our_fault == 0).correlate(servers)
    last_signed = newest.where(signed.c.job_id == jobs.c.id, signed.c.key_id.is_not(None)).correlate(servers)
    query = sa.select(
        servers.c.id, *runs.c["run_id", "protocol_revision", "transport", "assertions"], attestations.c.envelope
    ).select_from(
        servers.join(runs, runs.c.job_id == last_run.scalar_subquery()).outerjoin(
            attestations, attestations.c.job_id == last_signed.scalar_subquery()
        )
    )
    ops = open_ledger(services)
    return {
        server_id: LatestRun(run_id, revision, transport, json.loads(assertions), envelope)
        for some in in_pages(server_ids, SERVERS_PER_PAGE)
        for server_id, run_id, revision, transport, assertions, envelope in ops.execute(
            query.where(among([servers.c.id], [(each,) for each in some]))
        ).rows
    }


def _record(row: Sequence[Any]) -> ServerRecord:
    values = list(row)
    values[_REGISTRY_NAMES] = json.loads(names) if (names := values[_REGISTRY_NAMES]) else []
    for place in _HITS:
        values[place] = [HygieneHit(**hit) for hit in json.loads(hits)] if (hits := values[place]) else []
    for place in _FLAGS:
        values[place] = None if values[place] is None else bool(values[place])
    return ServerRecord(*values)
