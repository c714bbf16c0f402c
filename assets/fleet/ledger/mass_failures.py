"""Notices when much of the fleet fails at once, which is more likely our network's doing than the servers'."""

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.ledger.tables import Expression, incidents, jobs, mass_failures, servers
from assets.fleet.ledger.terms import ROUND_INTERVAL, Health
from resources.database.statements import Statement

LEAST_HOSTS = 5
_WINDOW = 2 * ROUND_INTERVAL


@dataclass(frozen=True, slots=True)
class MassFailure:
    started_at: int
    failing_until: int
    ended_at: int | None
    failed_hosts: int
    checked_hosts: int

    def covers(self, incident_started_at: int) -> bool:
        return self.started_at <= incident_started_at <= self.failing_until


def track_mass_failures(now: Expression) -> list[Statement]:
    """The last statement gives the latest `MassFailure`s. It counts hosts, so that one crowded host is not the fleet.

    One begins when over half of the hosts just checked have gone down, and ends when over half are up.
    """
    is_open, since = mass_failures.c.ended_at.is_(None), now - _WINDOW
    last_end = sa.select(sa.func.coalesce(sa.func.max(mass_failures.c.ended_at), 0)).correlate(None).scalar_subquery()
    # Servers that have never worked, or have long been down, say nothing about us.
    has_failed = (incidents.c.started_at > sa.func.max(since, last_end)) & (incidents.c.was_up == 1)
    is_up = servers.c.health == Health.UP
    hosts = sa.func.count(servers.c.host.distinct())
    recent = (
        sa.select(
            sa.func.min(incidents.c.started_at).filter(has_failed).label("first"),
            sa.func.max(incidents.c.started_at).filter(has_failed).label("last"),
            hosts.filter(has_failed).label("failed"),
            hosts.filter(has_failed | is_up).label("checked"),
            hosts.filter(is_up).label("up"),
            hosts.filter(servers.c.health == Health.DOWN, incidents.c.was_up == 1).label("down"),
        )
        .outerjoin_from(servers, incidents, (incidents.c.server_id == servers.c.id) & incidents.c.ended_at.is_(None))
        .where(servers.c.id.in_(sa.select(jobs.c.server_id).where(jobs.c.requested_at >= since)))
        .subquery()
    )
    is_mass = (recent.c.failed >= LEAST_HOSTS) & (2 * recent.c.failed > recent.c.checked)
    found = sa.select(*recent.c["first", "last", "failed", "checked"]).where(is_mass)
    begin = insert(mass_failures).from_select(["started_at", "failing_until", "failed_hosts", "checked_hosts"], found)
    go_on = sa.select(recent.c.last).where(is_mass).scalar_subquery()
    is_over = sa.select(recent.c.up > recent.c.down).scalar_subquery()
    return [
        begin.on_conflict_do_nothing(),
        sa.update(mass_failures)
        .where(is_open)
        .values(failing_until=sa.func.coalesce(go_on, mass_failures.c.failing_until), ended_at=sa.case((is_over, now))),
        sa.select(mass_failures).order_by(mass_failures.c.started_at.desc()).limit(10),
    ]
