"""Makes the ledger's own servers those that `edgekeeper.toml` declares. No header's name or value is stored."""

import socket
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.ledger.tables import Expression, active_unless_opted_out, is_active, is_own, servers, slot_of
from assets.fleet.ledger.terms import DEFAULT_PERIOD, OWN_CHECK_GAP, ServerSource, ServerState
from resources.database.statements import Statement, among, json_rows
from resources.digest import digest
from resources.own_servers import OwnServer
from resources.services import Services

_DECLARED = ("is_own", "is_public", "period_ms", "timeout_ms", "has_headers")


def sync_statements(services: Services, declared: Sequence[OwnServer]) -> list[Statement]:
    """They write nothing where the ledger already agrees."""
    here = digest((socket.gethostname(), str(services.settings.folder)))
    if not declared:  # A worker, or a laptop, that shares `ops` and has no entries must not retire everyone's.
        return [_retire(services).where(servers.c.declared_in == here)]
    undeclared = ~among([servers.c.url], [(server.url,) for server in declared])
    return [_declare(services, declared, here), _retire(services).where(undeclared)]


def _declare(services: Services, declared: Sequence[OwnServer], here: str) -> Statement:
    now = services.database_now()
    rows = [
        (own.url, own.host, slot_of(own.url), True, own.is_public, own.period_ms, own.timeout_ms, bool(own.headers))
        for own in declared
    ]
    new = json_rows(["url", "host", "slot", *_DECLARED], rows)
    values = dict(new.c.items()) | {
        "state": active_unless_opted_out(new.c.url, new.c.host),
        "source": sa.literal(ServerSource.OPERATOR),
        "declared_in": sa.literal(here),
        "listed_at": now,
        "due_at": now,
    }
    statement = insert(servers).from_select(list(values), sa.select(*values.values()).where(sa.true()))
    given, had_left = statement.excluded, servers.c.state.in_([ServerState.REMOVED, ServerState.DELISTED])
    changes: dict[str, Expression] = {name: given[name] for name in (*_DECLARED, "source", "declared_in")} | {
        name: sa.case((had_left, given[name]), else_=servers.c[name]) for name in ("state", "listed_at", "unlisted_at")
    }
    changes["due_at"] = sa.func.max(now, servers.c.requested_at + OWN_CHECK_GAP)
    differs = sa.or_(*(servers.c[name].is_distinct_from(given[name]) for name in _DECLARED))
    return statement.on_conflict_do_update(["url"], set_=changes, where=differs)


def _retire(services: Services) -> sa.Update:
    """A private server stays private: its history may hold what only its credential could read."""
    return (
        sa.update(servers)
        .where(is_own)
        .values(
            state=ServerState.REMOVED,
            unlisted_at=sa.case((is_active, services.database_now()), else_=servers.c.unlisted_at),
            is_own=False,
            has_headers=False,
            timeout_ms=None,
            period_ms=DEFAULT_PERIOD,
        )
    )
