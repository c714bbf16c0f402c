"""Claiming: a shard takes servers that are due, by inserting a probe job for each.

Schedules, manual rounds, retries and "check now" all use this one statement, so all obey the same rules.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from assets.fleet.ledger.results import JobResult, ProbeJob, record_statements
from assets.fleet.ledger.tables import Expression, hosts, is_active, is_open, jobs, min_gap, rounds, servers
from assets.fleet.ledger.terms import JOB_LEASE, ServerState
from assets.fleet.ledger.tool_lists import parts_query, store_statements, whole_lists
from assets.fleet.probe.observation import Baseline
from assets.fleet.probe.tools import ToolList
from resources.database.address import OPS
from resources.database.statements import Statement
from resources.services import Services

_waiting = servers.alias("waiting")
_LONGEST_WAITING = (
    sa.select(_waiting.c.id)
    .where(_waiting.c.host == hosts.c.host, _waiting.c.state == ServerState.ACTIVE)
    .order_by(_waiting.c.due_at)
    .limit(1)
    .correlate(hosts)
    .scalar_subquery()
)
_HOST_IS_BUSY = sa.exists().where(jobs.c.host == hosts.c.host, is_open).correlate(hosts)
_JOBS = sa.select(
    jobs.c.id,
    servers.c.url,
    servers.c.tools_digest,
    jobs.c.lease_until - jobs.c.requested_at,
    servers.c.has_headers,
    servers.c.timeout_ms,
    servers.c.approved_tools_digest,
    servers.c.approved_toolset_fingerprint,
    servers.c.approved_schema_fingerprint,
).join_from(jobs, servers, servers.c.id == jobs.c.server_id)


@dataclass(frozen=True, slots=True)
class ClaimedJobs:
    jobs: list[ProbeJob]
    may_claim_again: bool


@dataclass(frozen=True)
class Claimer:
    """Claims servers and records results for one shard."""

    services: Services
    round_id: int
    shard: int
    request_limit: int | None = None
    """No shard claims once the round as a whole has made this many requests."""
    only_url: str | None = None
    """Take this server, due or not, and no other."""
    due_within: int = 0
    """Also take what fell due this long after the round began."""

    def record_and_claim(self, results: Sequence[JobResult], wanted: int) -> ClaimedJobs:
        """Record finished jobs and claim up to `wanted` more, in one request."""
        ops, now = self.services.database(OPS, for_probes=True), self.services.database_now()
        new_lists = store_statements([tools for result in results if (tools := result.new_tools)], now)
        for oversized in new_lists[1:]:  # Tool lists that do not fit in the one request go ahead of it.
            ops.execute(oversized)
        statements = [*new_lists[:1], *record_statements(results, now)]
        count = sa.update(rounds).where(rounds.c.id == self.round_id).values(requests=rounds.c.requests + 1)
        statements.append(count.returning(self._round_is_open(now)))
        if not wanted:
            return ClaimedJobs([], bool(ops.batch(statements)[-1].scalar()))
        # The jobs are read back by their token, so a repeated request finds those of a try whose reply was lost.
        token = uuid4().hex
        claimed = _JOBS.where(jobs.c.token == token, is_open)
        approved = parts_query(claimed.with_only_columns(servers.c.approved_tools_digest))
        *_, counted, _, mine, parts = ops.batch([*statements, self.claim(token, wanted, now), claimed, approved])
        lists = whole_lists(parts.rows)
        return ClaimedJobs([_job(row, lists) for row in mine.rows], bool(counted.scalar()))

    def claim(self, token: str, wanted: int, now: Expression) -> Statement:
        """From each host that is ready and has no open job, the server that has waited longest.

        It is one statement, so no other shard can come in between. A trigger moves each server's due time.
        """
        # Only what was due when the round began is taken. Past the deadline this is NULL, and nothing is.
        opened = sa.select(rounds.c.started_at).where(rounds.c.id == self.round_id, self._round_is_open(now))
        began = opened.scalar_subquery()
        if self.only_url:
            choice = [servers.c.url == self.only_url, servers.c.host == hosts.c.host, hosts.c.postponed_until <= began]
        else:
            choice = [hosts.c.ready_at <= began + self.due_within, servers.c.id == _LONGEST_WAITING]
        values = {
            "server_id": servers.c.id,
            "host": hosts.c.host,
            "round_id": sa.literal(self.round_id),
            "shard": sa.literal(self.shard),
            "token": sa.literal(token),
            "requested_at": now,
            "lease_until": now + JOB_LEASE + 3 * sa.func.coalesce(servers.c.timeout_ms, 0),  # For both looks.
            "min_gap_ms": min_gap,
        }
        chosen = (
            sa.select(*values.values())
            .where(*choice, is_active, servers.c.requested_at <= now - min_gap, ~_HOST_IS_BUSY)
            .where(~sa.exists().where(jobs.c.token == token))  # A repeated request claims no more.
            .order_by(hosts.c.ready_at)
            .limit(wanted)
        )
        return sa.insert(jobs).from_select(list(values), chosen)

    def _round_is_open(self, now: Expression) -> Expression:
        in_time = rounds.c.deadline_at >= now
        return in_time if self.request_limit is None else in_time & (rounds.c.requests <= self.request_limit)


def _job(row: Sequence[Any], lists: dict[str, ToolList]) -> ProbeJob:
    job_id, url, tools_digest, lease_ms, has_headers, timeout_ms, approved, toolset, schemas = row
    baseline = Baseline(toolset, schemas, lists.get(approved)) if toolset and schemas else None
    return ProbeJob(job_id, url, tools_digest, lease_ms, bool(has_headers), timeout_ms, approved, baseline)
