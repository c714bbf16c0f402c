"""Which servers are in the fleet, and how often each is checked. URLs here are in canonical form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.records import ServerRecord, find_server
from assets.fleet.ledger.tables import (
    Expression,
    active_unless_opted_out,
    is_active,
    min_gap,
    next_slot,
    opt_outs,
    servers,
    slot_of,
    with_iso_times,
)
from assets.fleet.ledger.terms import DEFAULT_PERIOD, SHORT_PERIOD, ServerSource, ServerState
from resources.database.paging import Scan, read_all
from resources.database.statements import Statement, among, json_rows, to_json
from resources.errors import EdgekeeperError, UsageError
from resources.mcp.urls import ServerUrl
from resources.services import Services

_SERVERS_PER_REQUEST = 5000


@dataclass(slots=True)
class AddedServers:
    added: int = 0
    known: int = 0
    opted_out: int = 0
    first_due_at: int | None = None
    last_due_at: int | None = None

    def to_json(self) -> dict[str, Any]:
        return with_iso_times(asdict(self))


def add_servers(services: Services, urls: Iterable[ServerUrl], *, due_now: bool = True) -> AddedServers:
    """Add servers for the operator, or take back removed ones. Without `due_now`, each waits for its slot."""
    return _add(services, dict.fromkeys(urls, ()), ServerSource.OPERATOR, due_now)


def add_listed(services: Services, names: Mapping[ServerUrl, Sequence[str]]) -> AddedServers:
    """Add or update what the registry lists. What the operator paused or removed stays so."""
    return _add(services, names, ServerSource.REGISTRY, due_now=False)


def listed_urls(services: Services) -> set[str]:
    """The servers that are in the fleet only because the registry lists them."""
    listed = sa.select(servers.c.url).where(
        servers.c.state.in_([ServerState.ACTIVE, ServerState.OPTED_OUT]), servers.c.source == ServerSource.REGISTRY
    )
    return {url for (url,) in read_all(open_ledger(services), Scan(listed, [servers.c.url]))}


def delist(services: Services, urls: Iterable[str]) -> None:
    gone = among([servers.c.url], [(url,) for url in urls]) & (servers.c.source == ServerSource.REGISTRY)
    open_ledger(services).execute(
        _deactivate(services, ServerState.DELISTED, [ServerState.ACTIVE, ServerState.OPTED_OUT]).where(gone)
    )


def pause(services: Services, url: str) -> ServerState:
    return _change(
        services, url, _deactivate(services, ServerState.PAUSED, [ServerState.ACTIVE, ServerState.OPTED_OUT])
    )


def remove(services: Services, url: str) -> ServerState:
    """Its history stays until it expires."""
    return _change(services, url, _deactivate(services, ServerState.REMOVED, list(ServerState)))


def resume(services: Services, url: str) -> ServerState:
    return _change(services, url, _reactivate(services, [ServerState.PAUSED], due_now=True))


def set_maintainer(services: Services, url: str, maintainer: str | None, period: int = DEFAULT_PERIOD) -> ServerState:
    now = services.database_now()
    slot = next_slot(servers.c.slot, period, sa.func.max(now, servers.c.requested_at + period // 2))
    a_period_later = sa.case(
        (servers.c.requested_at > 0, sa.func.max(now, servers.c.requested_at + period)), else_=slot
    )
    due_at = sa.func.min(servers.c.due_at, a_period_later if period < SHORT_PERIOD else slot)
    return _change(services, url, sa.update(servers).values(maintainer=maintainer, period_ms=period, due_at=due_at))


def approve(services: Services, reviewed: ServerRecord) -> None:
    """Make the tools last seen the baseline that later checks compare with, if they are still those of `reviewed`."""
    if not reviewed.schema_fingerprint:
        raise UsageError(f"No check has fingerprinted the tools of {reviewed.url}. `servers show` says why.")
    approval = sa.update(servers).where(servers.c.id == reviewed.id, servers.c.tools_digest == reviewed.tools_digest)
    approval = approval.values(
        approved_at=services.database_now(),
        approved_hygiene=to_json([hit.to_json() for hit in reviewed.hygiene]),
        approved_tools_digest=servers.c.tools_digest,
        approved_toolset_fingerprint=servers.c.toolset_fingerprint,
        approved_schema_fingerprint=servers.c.schema_fingerprint,
        drifted_at=None,
    )
    if not open_ledger(services).execute(approval.returning(servers.c.id)).rows:
        raise EdgekeeperError(f"Not approved: a check has just seen other tools at {reviewed.url}. Review those.")


def opt_out(services: Services, target: str) -> int:
    """Never check this URL, or any on this host. Returns how many known servers that covers."""
    record = insert(opt_outs).values(target=target, recorded_at=services.database_now()).on_conflict_do_nothing()
    return int(open_ledger(services).batch([record, sa.select(sa.func.count()).where(_covered_by(target))])[1].scalar())


def opt_in(services: Services, target: str) -> int:
    """Withdraw an opt-out. Returns how many of its servers are checked again."""
    _, _, active, others = open_ledger(services).batch(
        [
            sa.delete(opt_outs).where(opt_outs.c.target == target),
            _reactivate(services, [ServerState.OPTED_OUT], due_now=False).where(_covered_by(target)),
            sa.select(sa.func.count()).where(_covered_by(target), is_active),
            sa.select(servers.c.host).where(servers.c.url == target, servers.c.state == ServerState.OPTED_OUT),
        ]
    )
    if host := others.scalar():
        raise UsageError(f"All of {host} has opted out. To withdraw that: `edgekeeper servers opt-in {host}`.")
    return int(active.scalar())


def _add(
    services: Services, names: Mapping[ServerUrl, Sequence[str]], source: ServerSource, due_now: bool
) -> AddedServers:
    rows = [(server.url, server.host, slot_of(server.url), to_json(sorted(names[server]))) for server in names]
    added, due_times = AddedServers(), []
    for start in range(0, len(rows), _SERVERS_PER_REQUEST):
        if start and start % (4 * _SERVERS_PER_REQUEST) == 0:
            services.progress(f"Stored {start:,} of {len(rows):,} servers.")
        chunk = rows[start : start + _SERVERS_PER_REQUEST]
        these = among([servers.c.url], [row[:1] for row in chunk])
        gone = (
            [ServerState.DELISTED] if source is ServerSource.REGISTRY else [ServerState.DELISTED, ServerState.REMOVED]
        )
        # A request of its own: were it retried with the writes, the servers just added would count as known.
        present = sa.select(servers.c.url).where(these, servers.c.state.not_in(gone))
        known = {url for (url,) in open_ledger(services).execute(present).rows}
        writes = [_upsert(services, chunk, source, due_now), _reactivate(services, gone, due_now).where(these)]
        if due_now:
            unchecked = sa.update(servers).where(these, servers.c.requested_at == 0)
            writes.append(unchecked.values(due_at=sa.func.min(servers.c.due_at, services.database_now())))
        outcome = sa.select(servers.c.url, servers.c.state, servers.c.due_at).where(these)
        for url, state, due_at in open_ledger(services).batch([*writes, outcome])[-1].rows:
            if state == ServerState.OPTED_OUT:
                added.opted_out += 1
            elif url in known:
                added.known += 1
            else:
                due_times.append(due_at)
    added.added = len(due_times)
    added.first_due_at, added.last_due_at = min(due_times, default=None), max(due_times, default=None)
    return added


def _upsert(services: Services, rows: Sequence[Sequence[Any]], source: ServerSource, due_now: bool) -> Statement:
    now, new = services.database_now(), json_rows(["url", "host", "slot", "names"], rows)
    values = dict(new.c.items()) | {
        "state": active_unless_opted_out(new.c.url, new.c.host),
        "source": sa.literal(source),
        "listed_at": now,
        "period_ms": sa.literal(DEFAULT_PERIOD),
        "due_at": now if due_now else next_slot(new.c.slot, DEFAULT_PERIOD, now),
    }
    statement = insert(servers).from_select(list(values), sa.select(*values.values()).where(sa.true()))
    refreshed = "names" if source is ServerSource.REGISTRY else "source"
    value = statement.excluded[refreshed]
    return statement.on_conflict_do_update(["url"], set_={refreshed: value}, where=servers.c[refreshed] != value)


def _reactivate(services: Services, states: Sequence[ServerState], due_now: bool) -> sa.Update:
    now = services.database_now()
    earliest = sa.func.max(now, servers.c.requested_at + min_gap)
    return (
        sa.update(servers)
        .where(servers.c.state.in_(states))
        .values(
            state=active_unless_opted_out(servers.c.url, servers.c.host),
            listed_at=now,
            unlisted_at=None,
            due_at=earliest if due_now else next_slot(servers.c.slot, servers.c.period_ms, earliest),
        )
    )


def _deactivate(services: Services, state: ServerState, states: Sequence[ServerState]) -> sa.Update:
    unlisted_at = sa.case((is_active, services.database_now()), else_=servers.c.unlisted_at)
    return sa.update(servers).where(servers.c.state.in_(states)).values(state=state, unlisted_at=unlisted_at)


def _change(services: Services, url: str, change: sa.Update) -> ServerState:
    open_ledger(services).execute(change.where(servers.c.url == url))
    return ServerState(find_server(services, url).state)


def _covered_by(target: str) -> Expression:
    return (servers.c.url == target) | (servers.c.host == target)
