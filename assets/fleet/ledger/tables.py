"""The ledger's tables, and what several queries of them share."""

import hashlib
from typing import Any

import sqlalchemy as sa

from assets.fleet.ledger.terms import MIN_CHECK_GAP, OWN_CHECK_GAP, ServerState
from resources.clock import to_iso
from resources.ops.schema import ops_table

Expression = sa.ColumnElement[Any]

servers = ops_table("servers")
hosts = ops_table("hosts")
opt_outs = ops_table("opt_outs")
rounds = ops_table("rounds")
jobs = ops_table("jobs")
runs = ops_table("runs")
attestations = ops_table("attestations")
tool_lists = ops_table("tool_lists")
tool_changes = ops_table("tool_changes")
samples = ops_table("samples")
daily_health = ops_table("daily_health")
incidents = ops_table("incidents")
mass_failures = ops_table("mass_failures")
server_alerts = ops_table("server_alerts")

servers_on_hosts = servers.join(hosts, hosts.c.host == servers.c.host)

# Spelt as in their partial indexes, or SQLite would not use those.
is_own: Expression = sa.literal_column("servers.is_own")
is_watched = is_own | servers.c.maintainer.is_not(None) | servers.c.approved_at.is_not(None)

is_active = servers.c.state == ServerState.ACTIVE
min_gap = sa.case((is_own, OWN_CHECK_GAP), else_=MIN_CHECK_GAP)
next_check_at = sa.case((is_active, sa.func.max(servers.c.due_at, hosts.c.postponed_until)))
has_drifted = sa.case(
    (servers.c.approved_tools_digest != servers.c.tools_digest, 1),
    (servers.c.approved_at.is_not(None) & (servers.c.tools_seen_at == servers.c.checked_at), 0),
)
is_open = jobs.c.finished_at.is_(None)
has_run = sa.exists().where(runs.c.job_id == jobs.c.id).correlate(jobs)
has_attestation = sa.exists().where(attestations.c.job_id == jobs.c.id).correlate(jobs)

# Left to itself, SQLite would fetch each envelope's page to look at the key beside it.
is_signed: Expression = sa.literal_column(
    "EXISTS (SELECT 1 FROM attestations INDEXED BY attestations_with_key WHERE job_id = jobs.id AND key_id NOT NULL)"
)


def asset_path(table: str) -> tuple[str, ...]:
    """Where the UI shows a table."""
    return "d1", "ops", table


def with_iso_times(row: dict[str, Any]) -> dict[str, Any]:
    return {name: to_iso(value) if value and name.endswith("_at") else value for name, value in row.items()}


def next_slot(slot: Expression, period: Expression | int, earliest: Expression) -> Expression:
    """A server's first slot at or after `earliest`."""
    return earliest + ((slot - earliest) % period + period) % period


def slot_of(url: str) -> int:
    """A fixed place in any period, which spreads the fleet evenly over it."""
    return int.from_bytes(hashlib.sha256(url.encode()).digest()[:5])


def active_unless_opted_out(url: Expression, host: Expression) -> Expression:
    refuses = sa.exists().where(opt_outs.c.target.in_([url, host])).correlate_except(opt_outs)
    return sa.case((refuses, ServerState.OPTED_OUT), else_=ServerState.ACTIVE)
