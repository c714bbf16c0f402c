"""Forgetting old detail. Servers, opt-outs, and each server's latest and approved tools are kept for good."""

import sqlalchemy as sa

from assets.fleet.ledger.tables import is_open, jobs, rounds, servers, tool_changes, tool_lists
from resources.clock import DAY
from resources.database.paging import delete_all
from resources.services import Services


def expire_ledger(services: Services, days: int) -> dict[str, int]:
    """Delete what is older than `days`, and count the rows by table. A job's run and attestation go with it."""
    cutoff = services.database_now() - days * DAY
    references = (*servers.c["tools_digest", "approved_tools_digest"], *tool_changes.c["digest_before", "digest_after"])
    in_use = sa.union(*(sa.select(column).where(column.is_not(None)) for column in references))
    expired = {
        jobs: (jobs.c.requested_at < cutoff) & ~is_open,
        rounds: rounds.c.started_at < cutoff,
        tool_changes: tool_changes.c.seen_at < cutoff,
        tool_lists: (tool_lists.c.stored_at < cutoff) & tool_lists.c.digest.not_in(in_use),
    }
    return {table.name: delete_all(services.ops, table, condition) for table, condition in expired.items()}
