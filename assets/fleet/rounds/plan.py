"""Decides from what is due how many shards a round starts, and how much each may take."""

import math
from dataclasses import dataclass, replace

from assets.fleet.ledger.rounds import OpenedRound, due_soon
from assets.fleet.ledger.terms import ROUND_INTERVAL
from assets.fleet.rounds.capacity import (
    CHECKS_IN_A_ROW,
    HEADROOM,
    LEAST_CONCURRENCY,
    ChosenShape,
    choose_shape,
    claiming_requests,
)
from resources.services import Services
from resources.settings import ProbeSettings, Settings

_FALLING_BEHIND = 3 * ROUND_INTERVAL
_SMALL_ROUND, _FEW_ON_A_HOST = 30, 5  # Servers.


@dataclass(frozen=True, slots=True)
class ShardPlan:
    """What one shard is to do. It names no server: the shard claims its own."""

    round_id: int
    shard: int
    concurrency: int = 1
    most_jobs: int | None = None
    results_per_request: int = 1
    """On D1 requests are scarce, so a shard waits for this many results and records them together."""
    request_limit: int | None = None
    only_url: str | None = None
    not_before: int = 0
    due_within: int = 0
    """It starts no sooner than `not_before`, and also takes what falls due this long after the round began."""


def small_round(services: Services) -> dict[str, int] | None:
    """The shape of one loop that checks all that is due at once, if that is so little that it needs no processes.

    Starting those takes seconds. A shape that the user gave, and a cluster's workers, are always used.
    """
    given = services.settings.probe
    if services.settings.cluster.redis or (given.shards, given.batch, given.concurrency) != (None, None, None):
        return None
    backlog, has_nearly_due = due_soon(services)
    if has_nearly_due or backlog.servers > _SMALL_ROUND or backlog.on_one_host > _FEW_ON_A_HOST:
        return None
    return {"shards": 0, "concurrency": _SMALL_ROUND}


def plan_shards(opened: OpenedRound, given: ProbeSettings, settings: Settings) -> list[ShardPlan]:
    backlog, shape = opened.backlog, choose_shape(opened.load, given, settings)
    shards = min(max(shape.shards, 1), math.ceil(backlog.hosts / shape.concurrency))
    most_jobs = shape.batch if shape.shards and _batch_keeps_period(opened, shape) else None
    limit, per_request = claiming_requests(settings, shards), 1
    if limit is not None:
        # A host's servers are checked one after another, so each of them costs a request however we group the rest.
        spare = max(limit - min(backlog.on_one_host, CHECKS_IN_A_ROW), 1)
        expected = min(backlog.servers, shards * most_jobs) if most_jobs else backlog.servers
        per_request = min(math.ceil(expected / spare), shape.concurrency)
    return [ShardPlan(opened.id, shard, shape.concurrency, most_jobs, per_request, limit) for shard in range(shards)]


def with_late_shard(opened: OpenedRound, plans: list[ShardPlan], given: ProbeSettings, now: int) -> list[ShardPlan]:
    """Adds a shard that waits for the servers that just missed the round.

    One with a period of ten minutes falls due seconds after a round begins, and would else be checked every fifteen.
    """
    if (wait := opened.nearly_due_in) is None:
        return plans
    like = plans[0] if plans else ShardPlan(opened.id, 0, given.concurrency or LEAST_CONCURRENCY)
    late = replace(like, shard=len(plans), most_jobs=None, not_before=now + wait)
    # If it finds a host busy, the shard that is there takes the server.
    return [replace(plan, due_within=wait) for plan in (*plans, late)]


def _batch_keeps_period(opened: OpenedRound, shape: ChosenShape) -> bool:
    """Whether shards that stop at `batch` servers still get every server checked on time."""
    left_for_one_host = max(shape.batch - shape.concurrency + 1, 1)
    return (
        opened.load.fleet * HEADROOM <= shape.shards * shape.batch
        and opened.load.crowded * HEADROOM <= left_for_one_host
        and opened.backlog.longest_wait_ms <= _FALLING_BEHIND
    )
