"""The fleet at a glance, in one request and without pandas."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from assets.fleet.health.concerns import CERTIFICATE_WARNING
from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.tables import (
    has_drifted,
    has_run,
    is_open,
    is_signed,
    jobs,
    next_check_at,
    servers,
    servers_on_hosts,
    with_iso_times,
)
from assets.fleet.ledger.terms import OVERDUE_AFTER, Health, ServerState
from resources.clock import DAY
from resources.services import Services


def fleet_status(services: Services) -> dict[str, Any]:
    """As JSON. `servers` counts the active ones, and `statuses` what their latest checks found."""
    now, count = services.database_now(), sa.func.count()
    is_expiring = servers.c.certificate_expires_at <= now + CERTIFICATE_WARNING
    groups, due, day, latest = open_ledger(services).batch(
        [
            sa.select(servers.c.state, servers.c.status, count).group_by(servers.c.state, servers.c.status),
            sa.select(
                count.filter(next_check_at <= now).label("due"),
                count.filter(next_check_at < now - OVERDUE_AFTER).label("overdue"),
                count.filter(next_check_at.is_not(None), has_drifted == 1).label("drifted"),
                count.filter(next_check_at.is_not(None), servers.c.health == Health.DOWN).label("down"),
                count.filter(next_check_at.is_not(None), is_expiring).label("certificates_expiring"),
                sa.func.min(next_check_at).label("next_due_at"),
            ).select_from(servers_on_hosts),
            sa.select(
                count.label("jobs"), count.filter(has_run).label("runs"), count.filter(is_signed).label("signed")
            ).where(jobs.c.requested_at >= now - DAY),
            sa.select(
                sa.select(count).where(is_open).scalar_subquery().label("open_jobs"),
                sa.select(sa.func.max(jobs.c.requested_at)).scalar_subquery().label("last_job_at"),
            ),
        ]
    )
    states: Counter[str] = Counter()
    for state, _, number in groups.rows:
        states[state] += number
    return {
        "servers": states[ServerState.ACTIVE],
        "states": dict(states),
        "statuses": {
            status or "unchecked": number for state, status, number in groups.rows if state == ServerState.ACTIVE
        },
        **with_iso_times(due.dicts()[0] | latest.dicts()[0]),
        "last_24_hours": day.dicts()[0],
    }
