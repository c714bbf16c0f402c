"""The ledger's tables, and what several queries of them share."""

from typing import Any

import sqlalchemy as sa

from assets.fleet.ledger.terms import ServerState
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

is_active = servers.c.state == ServerState.ACTIVE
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
