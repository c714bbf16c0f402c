"""Decides from what is due how many shards a round starts, and how much each may take."""

import math
from dataclasses import dataclass, replace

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
    """On D1 requests are scarce, so a shard waits for this many results and records them together."""
    request_limit: int | None = None
    only_url: str | None = None
    not_before: int = 0
    due_within: int = 0
    """It starts no sooner than `not_before`, and also takes what falls due this long after the round began."""


def plan_shards(opened: OpenedRound, probe: ProbeSettings, settings: Settings) -> list[ShardPlan]:
    backlog = opened.backlog
    shards = min(max(probe.shards, 1), math.ceil(backlog.hosts / probe.concurrency))
    most_jobs = probe.batch if probe.shards and _batch_keeps_period(opened, probe) else None
    limit, per_request = claiming_requests(settings, shards), 1
    if limit is not None:
        # A host's servers are checked one after another, so each of them costs a request however we group the rest.
        spare = max(limit - min(backlog.on_one_host, CHECKS_IN_A_ROW), 1)
        expected = min(backlog.servers, shards * most_jobs) if most_jobs else backlog.servers
        per_request = min(math.ceil(expected / spare), probe.concurrency)
    return [ShardPlan(opened.id, shard, probe.concurrency, most_jobs, per_request, limit) for shard in range(shards)]


def with_late_shard(opened: OpenedRound, plans: list[ShardPlan], probe: ProbeSettings, now: int) -> list[ShardPlan]:
    """Adds a shard that waits for the servers that just missed the round.

    One with a period of ten minutes falls due seconds after a round begins, and would else be checked every fifteen.
    """
    if (wait := opened.nearly_due_in) is None:
        return plans
    like = plans[0] if plans else ShardPlan(opened.id, 0, probe.concurrency)
    late = replace(like, shard=len(plans), most_jobs=None, not_before=now + wait)
    # If it finds a host busy, the shard that is there takes the server.
    return [replace(plan, due_within=wait) for plan in (*plans, late)]


def _batch_keeps_period(opened: OpenedRound, probe: ProbeSettings) -> bool:
    """Whether shards that stop at `batch` servers still get every server checked on time."""
    left_for_one_host = max(probe.batch - probe.concurrency + 1, 1)
    return (
        opened.load.fleet * HEADROOM <= probe.shards * probe.batch
        and opened.load.crowded * HEADROOM <= left_for_one_host
        and opened.backlog.longest_wait_ms <= _FALLING_BEHIND
    )
