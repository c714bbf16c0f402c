"""The beginning and end of a round: close what dead workers left, see what is due, and count what was done."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.tables import (
    Expression,
    attestations,
    has_attestation,
    has_run,
    hosts,
    is_active,
    is_open,
    is_signed,
    is_watched,
    jobs,
    rounds,
    servers,
)
from assets.fleet.ledger.terms import ROUND_DEADLINE, ROUND_INTERVAL, SHORT_PERIOD, JobEnding
from resources.clock import MINUTE, SECOND
from resources.database.statements import Statement
from resources.services import Services

WORKER_DIED = "worker_died"
_WORTH_WAITING = MINUTE


@dataclass(frozen=True, slots=True)
class Backlog:
    """What is due now."""

    servers: int
    hosts: int
    on_one_host: int
    longest_wait_ms: int


@dataclass(frozen=True, slots=True)
class FleetLoad:
    """The checks that each round must make, on average, for every server to keep its period."""

    servers: int = 0
    fleet: float = 0
    crowded_host: str | None = None
    crowded_servers: int = 0
    crowded: float = 0


@dataclass(frozen=True, slots=True)
class OpenedRound:
    id: int
    closed_jobs: int
    backlog: Backlog
    load: FleetLoad
    nearly_due_in: int | None = None
    """How long after the round began the last of the servers with a short period that just missed it falls due."""


@dataclass(frozen=True, slots=True)
class RoundSummary:
    jobs: int
    runs: int
    signed: int
    seconds: float
    """From the first claim to the last finish."""


def has_work(services: Services) -> bool:
    """Whether anything is due or nearly so, or was left open by a dead worker."""
    now = services.database_now()
    either = sa.exists().where(hosts.c.ready_at <= now) | sa.exists().where(is_open, jobs.c.lease_until < now)
    return bool(open_ledger(services).execute(sa.select(either | _nearly_due(now).exists())).scalar())


def servers_due(services: Services) -> int:
    return Backlog(*open_ledger(services).execute(backlog_query(services.database_now())).rows[0]).servers


def due_soon(services: Services) -> tuple[Backlog, bool]:
    """What is due, and whether a server with a short period is nearly so."""
    now = services.database_now()
    backlog, nearly_due = open_ledger(services).batch([backlog_query(now), _nearly_due(now).limit(1)])
    return Backlog(*backlog.rows[0]), bool(nearly_due.rows)


def open_round(services: Services, dagster_run_id: str) -> OpenedRound:
    now = services.database_now()
    begin = insert(rounds).values(dagster_run_id=dagster_run_id, started_at=now, deadline_at=now + ROUND_DEADLINE)
    nearly_due = _nearly_due(now).with_only_columns(sa.func.max(servers.c.due_at)).scalar_subquery()
    _, closed, _, found, backlog, load = open_ledger(services).batch(
        [
            *_close_expired_jobs(now),
            begin.on_conflict_do_nothing(),
            sa.select(rounds.c.id, nearly_due - rounds.c.started_at).where(rounds.c.dagster_run_id == dagster_run_id),
            backlog_query(now),
            load_query(),
        ]
    )
    (round_id, wait), fleet_load = found.rows[0], FleetLoad(*next(iter(load.rows), ()))
    return OpenedRound(round_id, len(closed.rows), Backlog(*backlog.rows[0]), fleet_load, wait)


def summarise_round(services: Services, dagster_run_id: str) -> RoundSummary:
    figures = sa.select(
        sa.func.count(),
        sa.func.count().filter(has_run),
        sa.func.count().filter(is_signed),
        sa.func.coalesce(sa.func.max(jobs.c.finished_at) - sa.func.min(jobs.c.requested_at), 0),
    ).where(is_in_round(dagster_run_id))
    claimed, made, signed, took = open_ledger(services).execute(figures).rows[0]
    return RoundSummary(claimed, made, signed, took / SECOND)


def is_in_round(dagster_run_id: str) -> Expression:
    """Of a job. The times let SQLite use an index."""
    in_time = jobs.c.requested_at.between(rounds.c.started_at, rounds.c.deadline_at)
    return (rounds.c.dagster_run_id == dagster_run_id) & in_time & (jobs.c.round_id == rounds.c.id)


def latest_opener(services: Services, dagster_run_ids: Collection[str]) -> str | None:
    """Which of these Dagster runs opened a round last."""
    opened = sa.select(rounds.c.dagster_run_id).where(rounds.c.dagster_run_id.in_(dagster_run_ids))
    found: str | None = open_ledger(services).execute(opened.order_by(rounds.c.id.desc()).limit(1)).scalar()
    return found


def backlog_query(now: Expression) -> Statement:
    on_host = sa.select(sa.func.count()).where(servers.c.host == hosts.c.host, is_active, servers.c.due_at <= now)
    due = sa.select(hosts.c.ready_at, on_host.scalar_subquery().label("due")).where(hosts.c.ready_at <= now).subquery()
    figures = (sa.func.sum(due.c.due), sa.func.count(), sa.func.max(due.c.due), now - sa.func.min(due.c.ready_at))
    return sa.select(*(sa.func.coalesce(figure, 0) for figure in figures))


def load_query() -> Statement:
    checks = sa.func.sum(sa.literal(float(ROUND_INTERVAL)).op("/")(servers.c.period_ms))
    by_host = sa.select(servers.c.host, sa.func.count().label("servers"), checks.label("checks"))
    each = by_host.where(is_active).group_by(servers.c.host).subquery()
    # Beside max(), SQLite takes plain columns from the row that holds the maximum.
    totals = sa.select(
        sa.func.sum(each.c.servers), sa.func.sum(each.c.checks), each.c.host, each.c.servers, sa.func.max(each.c.checks)
    )
    return totals.having(sa.func.count() > 0)


def _nearly_due(now: Expression) -> sa.Select[Any]:
    """Only own and claimed servers have short periods, and saying so lets SQLite read no others."""
    is_soon = (servers.c.due_at > now) & (servers.c.due_at <= now + _WORTH_WAITING)
    return sa.select(servers.c.id).where(is_watched, is_active, servers.c.period_ms < SHORT_PERIOD, is_soon)


def _close_expired_jobs(now: Expression) -> list[Statement]:
    is_dead = is_open & (jobs.c.lease_until < now)
    unsigned = sa.select(jobs.c.id, sa.literal(WORKER_DIED)).where(is_dead, has_run)
    return [
        insert(attestations).from_select(["job_id", "unsigned_reason"], unsigned).on_conflict_do_nothing(),
        sa.update(jobs)
        .where(is_dead, has_attestation | ~has_run)  # A run that arrived between these two waits for the next round.
        .values(finished_at=now, ending=sa.case((has_run, JobEnding.RECOVERED), else_=JobEnding.ABANDONED))
        .returning(jobs.c.id),
    ]
