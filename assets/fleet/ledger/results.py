"""A probe job, its probe run, and the statements that record them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.ledger.readings import health_of, is_in_maintenance
from assets.fleet.ledger.tables import Expression, attestations, is_open, jobs, runs
from assets.fleet.ledger.terms import ROUND_INTERVAL, Health, JobEnding
from assets.fleet.probe.abridge import abridged
from assets.fleet.probe.observation import Baseline, Observation, ServerStatus
from assets.fleet.probe.tools import ToolList
from resources.clock import SECOND
from resources.database.statements import Statement, json_rows, to_json


@dataclass(frozen=True, slots=True)
class ProbeJob:
    id: int
    url: str
    tools_digest: str | None
    lease_ms: int
    has_headers: bool
    timeout_ms: int | None
    approved_tools_digest: str | None
    baseline: Baseline | None


@dataclass(frozen=True)
class ProbeRun:
    id: str
    observation: Observation
    key_id: str | None
    envelope: str | None
    unsigned_reason: str | None

    @cached_property
    def tools(self) -> ToolList | None:
        """As they are stored."""
        return self.observation.tools and abridged(self.observation.tools)


@dataclass(frozen=True, slots=True)
class JobResult:
    job: ProbeJob
    run: ProbeRun | None
    """None for a job that was dropped."""

    @property
    def ending(self) -> JobEnding:
        if self.run is None:
            return JobEnding.DROPPED
        return JobEnding.OUR_FAULT if self.run.observation.our_fault else JobEnding.CHECKED

    @property
    def new_tools(self) -> ToolList | None:
        tools = self.run.tools if self.run else None
        return tools if tools and tools.digest != self.job.tools_digest else None


def record_statements(results: Sequence[JobResult], now: Expression) -> list[Statement]:
    """Runs, then attestations, then finish times. A worker may die after any statement, or send them all twice."""
    if not results:
        return []
    made = [(result.job, result.run) for result in results if result.run]
    endings = json_rows(["id", "ending"], [(result.job.id, result.ending) for result in results])
    finish = sa.update(jobs).where(jobs.c.id == endings.c.id, is_open).values(finished_at=now, ending=endings.c.ending)
    return [_insert_runs(made, now), _insert_attestations(made), finish] if made else [finish]


def _insert_runs(made: list[tuple[ProbeJob, ProbeRun]], now: Expression) -> Statement:
    rows = [_run_row(job, run) for job, run in made]
    new = json_rows(list(rows[0]), [list(row.values()) for row in rows])
    # A worker that comes back after its job was closed is too late: the server may be someone else's by now.
    still_ours = sa.select(new, now).where(sa.exists().where(jobs.c.id == new.c.job_id, is_open))
    return insert(runs).from_select([*rows[0], "recorded_at"], still_ours).on_conflict_do_nothing()


def _insert_attestations(made: list[tuple[ProbeJob, ProbeRun]]) -> Statement:
    columns = ["job_id", "key_id", "unsigned_reason", "envelope"]
    new = json_rows(columns, [(job.id, run.key_id, run.unsigned_reason, run.envelope) for job, run in made])
    recorded = sa.select(new).where(sa.exists().where(runs.c.job_id == new.c.job_id))
    return insert(attestations).from_select(columns, recorded).on_conflict_do_nothing()


def _run_row(job: ProbeJob, run: ProbeRun) -> dict[str, Any]:
    seen = run.observation
    asked_for = ROUND_INTERVAL if seen.retry_after is None else round(seen.retry_after * SECOND)
    is_limited, is_deferred = seen.status is ServerStatus.RATE_LIMITED or seen.retry_after, is_in_maintenance(seen)
    return {
        "job_id": job.id,
        "run_id": run.id,
        "status": seen.status,
        "reason": seen.reason.key if seen.reason else None,
        "is_our_fault": seen.our_fault,
        "duration_ms": round(seen.seconds * SECOND),
        "postpone_ms": asked_for if is_limited and not is_deferred else None,
        "defer_ms": asked_for if is_deferred else None,
        "health": health_of(seen),
        "problem": str(seen.reason) if seen.reason else None,
        "latency_ms": seen.latency_ms if health_of(seen) is Health.UP else None,
        "certificate_expires_at": seen.certificate_expires_at,
        "hygiene": None if seen.hygiene_hits is None else to_json([hit.to_json() for hit in seen.hygiene_hits]),
        "protocol_revision": seen.protocol_revision,
        "transport": seen.transport,
        "tools_digest": run.tools.digest if run.tools else None,
        # Release 0.1.0 stored a list under the digest of the server's own spelling.
        "same_as_digest": job.approved_tools_digest if seen.changes == () else seen.tools_digest,
        "toolset_fingerprint": seen.toolset_fingerprint,
        "schema_fingerprint": seen.schema_fingerprint,
        "assertions": to_json([assertion.to_json() for assertion in seen.assertions]),
    }
