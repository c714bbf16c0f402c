"""Forgetting old detail. Servers, opt-outs, and each server's latest and approved tools are kept for good."""

import sqlalchemy as sa

from assets.fleet.ledger.tables import Expression, is_open, jobs, rounds, servers, tool_changes, tool_lists
from resources.clock import DAY
from resources.database.statements import ROWS_PER_STATEMENT
from resources.services import Services

_STATEMENTS_PER_REQUEST = 5


def expire_ledger(services: Services, days: int) -> dict[str, int]:
    """Delete what is older than `days`, and count the rows by table. A job takes its run and attestation along.

    Each statement is bounded, and the whole may be stopped and repeated.
    """
    cutoff = services.database_now() - days * DAY
    references = (*servers.c["tools_digest", "approved_tools_digest"], *tool_changes.c["digest_before", "digest_after"])
    in_use = sa.union(*(sa.select(column).where(column.is_not(None)) for column in references))
    expired = {
        jobs: (jobs.c.requested_at < cutoff) & ~is_open,
        rounds: rounds.c.started_at < cutoff,
        tool_changes: tool_changes.c.seen_at < cutoff,
        tool_lists: (tool_lists.c.stored_at < cutoff) & tool_lists.c.digest.not_in(in_use),
    }
    return {table.name: _delete(services, table, condition) for table, condition in expired.items()}


def _delete(services: Services, table: sa.TableClause, condition: Expression) -> int:
    rowid: Expression = sa.literal_column("rowid")
    some = sa.select(rowid).select_from(table).where(condition).limit(ROWS_PER_STATEMENT).correlate(None)
    statement = sa.delete(table).where(rowid.in_(some)).returning(sa.literal(1))
    deleted, repeats = 0, 1
    while True:
        counts = [len(result.rows) for result in services.ops.batch([statement] * repeats)]
        deleted += sum(counts)
        if counts[-1] < ROWS_PER_STATEMENT:
            return deleted
        repeats = _STATEMENTS_PER_REQUEST
