"""The two rules against checking too often, in one request and without pandas, so that each round can afford them."""

from typing import NamedTuple

import sqlalchemy as sa

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.tables import is_open, jobs, servers
from assets.fleet.ledger.terms import MIN_CHECK_GAP
from resources.services import Services


class DoubleChecks(NamedTuple):
    urls: list[str]
    """The servers that were requested again too soon."""
    hosts: list[str]
    """Those that had two jobs open at once."""


def double_checks(services: Services, span: int) -> DoubleChecks:
    """Among the probe jobs of the last `span` milliseconds."""
    now, order = services.database_now(), (jobs.c.requested_at, jobs.c.id)
    ids = sa.union(
        sa.select(jobs.c.id).where(jobs.c.requested_at >= now - span - MIN_CHECK_GAP),
        sa.select(jobs.c.id).where(is_open),
    )
    previous = sa.func.lag(jobs.c.requested_at).over(partition_by=jobs.c.server_id, order_by=order)
    busy_until = sa.func.max(sa.func.coalesce(jobs.c.finished_at, now + span)).over(
        partition_by=jobs.c.host, order_by=order, rows=(None, -1)
    )
    marked = sa.select(
        *jobs.c["server_id", "host", "requested_at"],
        (jobs.c.requested_at - previous < jobs.c.min_gap_ms).label("is_repeat"),
        (jobs.c.requested_at < busy_until).label("is_overlap"),
    ).where(jobs.c.id.in_(ids))
    job = marked.subquery().c
    found = sa.select(servers.c.url, job.host, job.is_repeat, job.is_overlap).distinct()
    found = found.where(servers.c.id == job.server_id, job.requested_at >= now - span, job.is_repeat | job.is_overlap)
    rows = open_ledger(services).execute(found).rows
    return DoubleChecks(
        sorted({url for url, _, is_repeat, _ in rows if is_repeat}),
        sorted({host for _, host, _, is_overlap in rows if is_overlap}),
    )
