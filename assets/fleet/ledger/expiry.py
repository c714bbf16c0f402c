"""Forgetting old detail. Servers, opt-outs, and each server's latest and approved tools are kept for good."""

import sqlalchemy as sa

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.tables import (
    daily_health,
    incidents,
    is_open,
    jobs,
    mass_failures,
    rounds,
    samples,
    server_alerts,
    servers,
    tool_changes,
    tool_lists,
)
from assets.fleet.ledger.terms import HEALTH_DAYS, JOB_LEASE
from resources.clock import DAY
from resources.database.paging import delete_all
from resources.database.statements import among
from resources.services import Services

MOST_TOOL_CHANGES = 20

_REFERENCES = (*servers.c["tools_digest", "approved_tools_digest"], *tool_changes.c["digest_before", "digest_after"])
_is_unused = tool_lists.c.digest.not_in(sa.union(*(sa.select(each).where(each.is_not(None)) for each in _REFERENCES)))


def expire_ledger(services: Services, days: int) -> dict[str, int]:
    """Delete what is older than `days`, and count the rows by table. A job's run and attestation go with it."""
    open_ledger(services)  # Health is derived from an earlier release's runs before they go.
    now = services.database_now()
    cutoff = now - days * DAY
    expired = {
        jobs: (jobs.c.requested_at < cutoff) & ~is_open,
        rounds: rounds.c.started_at < cutoff,
        tool_changes: tool_changes.c.seen_at < cutoff,
        tool_lists: (tool_lists.c.stored_at < now - JOB_LEASE) & _is_unused,
    }
    _expire_health(services)
    return {table.name: delete_all(services.ops, table, condition) for table, condition in expired.items()}


def trim_tool_history(services: Services, dagster_run_id: str) -> None:
    """After a round, so that a server whose tools change at every check does not fill `ops` between two nights."""
    first_job = sa.select(sa.func.min(jobs.c.id)).where(
        rounds.c.dagster_run_id == dagster_run_id, jobs.c.requested_at >= rounds.c.started_at
    )
    new, later = tool_changes.alias("new"), tool_changes.alias("later")
    changed = sa.select(new.c.server_id).where(new.c.job_id >= first_job.scalar_subquery())
    since = sa.select(sa.func.count()).where(
        later.c.server_id == tool_changes.c.server_id, later.c.job_id > tool_changes.c.job_id
    )
    is_excess = tool_changes.c.server_id.in_(changed) & (since.scalar_subquery() >= MOST_TOOL_CHANGES)
    ops = open_ledger(services)
    if freed := ops.execute(sa.delete(tool_changes).where(is_excess).returning(tool_changes.c.digest_before)).rows:
        is_settled = tool_lists.c.stored_at < services.database_now() - JOB_LEASE
        ops.execute(sa.delete(tool_lists).where(among([tool_lists.c.digest], freed), is_settled, _is_unused))


def _expire_health(services: Services) -> None:
    """Each new sample expires its server's old ones and old days, so those of servers that are not checked are left."""
    ops, now = services.ops, services.database_now()
    cutoff = now - HEALTH_DAYS * DAY
    idle = sa.select(servers.c.id).where(servers.c.checked_at < now - DAY)
    delete_all(ops, samples, samples.c.server_id.in_(idle), ["server_id", "checked_at"])
    is_old = daily_health.c.server_id.in_(idle) & (daily_health.c.day <= cutoff.op("/")(DAY))
    delete_all(ops, daily_health, is_old, ["server_id", "day"])
    delete_all(ops, incidents, incidents.c.ended_at < cutoff, ["server_id", "started_at"])
    delete_all(ops, mass_failures, mass_failures.c.ended_at < cutoff)
    delete_all(ops, server_alerts, server_alerts.c.raised_at < cutoff)
