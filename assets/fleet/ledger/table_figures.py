"""How each of the ledger's tables stands, and what a round found.

D1 bills every row that is read, so the tables that grow with each check are never counted whole.
"""

from typing import Any

import sqlalchemy as sa

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.rounds import is_in_round
from assets.fleet.ledger.tables import (
    attestations,
    has_drifted,
    hosts,
    incidents,
    is_active,
    is_open,
    jobs,
    opt_outs,
    rounds,
    runs,
    server_alerts,
    servers,
    tool_changes,
    tool_lists,
)
from assets.fleet.ledger.terms import Health
from resources.database.statements import Statement
from resources.services import Services

TableFigures = dict[str, dict[str, Any]]

ROWS = "rows"
_count = sa.func.count()


def membership_figures(services: Services) -> TableFigures:
    """Of the tables that an operator's action changes."""
    return _read(services, _membership(services))


def round_figures(services: Services, dagster_run_id: str) -> TableFigures:
    """Of every table, after this round."""
    own = sa.select(jobs.c.id).where(is_in_round(dagster_run_id)).correlate(None)
    found = {health: _count.filter(runs.c.health == health).label(health.value) for health in Health}
    queries = {
        "rounds": sa.select(rounds.c.requests).where(rounds.c.dagster_run_id == dagster_run_id),
        "jobs": sa.select(
            sa.select(_count).select_from(own.subquery()).scalar_subquery().label("added"),
            sa.select(_count).where(is_open).scalar_subquery().label("open"),
        ),
        "runs": sa.select(_count.label("added"), *found.values()).where(runs.c.job_id.in_(own)),
        "attestations": sa.select(_count.label("added"), sa.func.count(attestations.c.key_id).label("signed")).where(
            attestations.c.job_id.in_(own)
        ),
        "tool_lists": sa.select(_count.label(ROWS)).select_from(tool_lists),
        "tool_changes": sa.select(_count.label("added")).where(tool_changes.c.job_id.in_(own)),
        "daily_health": sa.select(found[Health.UP], found[Health.DOWN]).where(runs.c.job_id.in_(own)),
        "incidents": sa.select(_count.label("open")).where(incidents.c.ended_at.is_(None)),
        "server_alerts": sa.select(_count.label("unsent")).where(server_alerts.c.sent_at.is_(None)),
    }
    return _read(services, _membership(services) | queries)


def round_servers(services: Services, dagster_run_id: str, most: int) -> list[dict[str, Any]]:
    """The servers that a round took, with what it found: first those that are not up."""
    found = runs.c["status", "health", "problem", "reason"]
    query = sa.select(servers.c.url, jobs.c.ending, *found, attestations.c.unsigned_reason)
    query = query.where(is_in_round(dagster_run_id)).select_from(
        jobs.join(servers, servers.c.id == jobs.c.server_id)
        .outerjoin(runs, runs.c.job_id == jobs.c.id)
        .outerjoin(attestations, attestations.c.job_id == jobs.c.id)
    )
    order = sa.case({Health.DOWN: 0, Health.UP: 2}, value=runs.c.health, else_=1), runs.c.reason.is_(None)
    return open_ledger(services).execute(query.order_by(*order, servers.c.url).limit(most)).dicts()


def _membership(services: Services) -> dict[str, Statement]:
    now = services.database_now()
    return {
        "servers": sa.select(
            _count.label(ROWS),
            _count.filter(is_active).label("active"),
            _count.filter(is_active, servers.c.due_at <= now).label("due"),
            _count.filter(is_active, servers.c.health == Health.DOWN).label("down"),
            _count.filter(is_active, has_drifted == 1).label("drifted"),
        ).select_from(servers),
        "hosts": sa.select(_count.label(ROWS), _count.filter(hosts.c.postponed_until > now).label("postponed")),
        "opt_outs": sa.select(_count.label(ROWS)).select_from(opt_outs),
    }


def _read(services: Services, queries: dict[str, Statement]) -> TableFigures:
    results = open_ledger(services).batch(queries.values())
    return {table: next(iter(result.dicts()), {}) for table, result in zip(queries, results, strict=True)}
