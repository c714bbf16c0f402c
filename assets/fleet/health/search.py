"""A page of the fleet for a person: searched, filtered, and with what is wrong first."""

from dataclasses import dataclass

import sqlalchemy as sa

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.records import ServerRecord, in_fleet, read_servers
from assets.fleet.ledger.tables import Expression, is_active, is_watched, servers
from assets.fleet.ledger.terms import Health, ServerState
from resources.services import Services

_is_down = is_active & (servers.c.health == Health.DOWN)
_has_drifted = is_active & (servers.c.approved_tools_digest != servers.c.tools_digest)
_is_suspect = is_active & (servers.c.hygiene != "[]") & (servers.c.hygiene != servers.c.approved_hygiene)

FILTERS: dict[str, Expression] = {
    "all": in_fleet,
    "up": is_active & (servers.c.health == Health.UP),
    "down": _is_down,
    "drifted": _has_drifted,
    "hygiene": _is_suspect,
    "unknown": is_active & (sa.func.coalesce(servers.c.health, Health.UNKNOWN) == Health.UNKNOWN),
    "watched": in_fleet & is_watched,
    "paused": servers.c.state == ServerState.PAUSED,
    "left": servers.c.state.not_in([ServerState.ACTIVE, ServerState.PAUSED]),
}
_URGENCY = sa.case(
    (_is_down & is_watched, 0), (_has_drifted, 1), (_is_down, 2), (_is_suspect, 3), (is_active & is_watched, 4), else_=5
)


@dataclass(frozen=True)
class FoundServers:
    counts: dict[str, int]
    """Of those that match the text, by the name of a filter."""
    servers: list[ServerRecord]


def count_servers(services: Services) -> dict[str, int]:
    """By the name of a filter."""
    return open_ledger(services).execute(_counts(sa.true())).dicts()[0]


def search_servers(services: Services, text: str, filter_name: str, skip: int, most: int) -> FoundServers:
    """`text` is looked for in URLs, registry names and maintainers. Two requests."""
    places = (
        sa.func.instr(sa.func.lower(column), sa.func.lower(text)) > 0
        for column in servers.c["url", "names", "maintainer"]
    )
    matches = sa.or_(*places) if text else sa.true()
    page = sa.select(servers.c.id).where(FILTERS[filter_name], matches).order_by(_URGENCY, servers.c.url)
    counts, chosen = open_ledger(services).batch([_counts(matches), page.offset(skip).limit(most)])
    ids = [server_id for (server_id,) in chosen.rows]
    records = read_servers(services, servers.c.id.in_(ids)) if ids else []
    return FoundServers(counts.dicts()[0], sorted(records, key=lambda server: ids.index(server.id)))


def _counts(matches: Expression) -> sa.Select[*tuple[int, ...]]:
    counts = (sa.func.count().filter(condition).label(name) for name, condition in FILTERS.items())
    return sa.select(*counts).select_from(servers).where(matches)
