"""From what is due to the orders of a round's shards."""

import math
from dataclasses import dataclass

from assets.fleet.ledger.rounds import OpenedRound
from assets.fleet.ledger.terms import ROUND_INTERVAL
from assets.fleet.rounds.capacity import CHECKS_IN_A_ROW, HEADROOM, claiming_requests
from resources.settings import ProbeSettings, Settings

_FALLING_BEHIND = 3 * ROUND_INTERVAL


@dataclass(frozen=True, slots=True)
class ShardPlan:
    """What one shard is to do. It names no server: the shard claims its own."""

    round_id: int
    shard: int
    concurrency: int = 1
    most_jobs: int | None = None
    results_per_request: int = 1
    request_limit: int | None = None
    only_url: str | None = None


def plan_shards(opened: OpenedRound, shape: ProbeSettings, settings: Settings) -> list[ShardPlan]:
    backlog = opened.backlog
    shards = min(max(shape.shards, 1), math.ceil(backlog.hosts / shape.concurrency))
    most_jobs = shape.batch if shape.shards and _batch_keeps_period(opened, shape) else None
    limit, together = claiming_requests(settings, shards), 1
    if limit is not None:
        # A host's servers are checked one after another, so each of them costs a request however we group the rest.
        spare = max(limit - min(backlog.on_one_host, CHECKS_IN_A_ROW), 1)
        expected = min(backlog.servers, shards * most_jobs) if most_jobs else backlog.servers
        together = min(math.ceil(expected / spare), shape.concurrency)
    return [ShardPlan(opened.id, shard, shape.concurrency, most_jobs, together, limit) for shard in range(shards)]


def _batch_keeps_period(opened: OpenedRound, shape: ProbeSettings) -> bool:
    left_for_one_host = max(shape.batch - shape.concurrency + 1, 1)
    return (
        opened.load.fleet * HEADROOM <= shape.shards * shape.batch
        and opened.load.crowded * HEADROOM <= left_for_one_host
        and opened.backlog.longest_wait_ms <= _FALLING_BEHIND
    )
