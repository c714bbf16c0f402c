"""A whole round in this process, without Dagster: the same ledger, plan and shards."""

import asyncio
from uuid import uuid4

from assets.fleet.ledger.rounds import RoundSummary, open_round, summarise_round
from assets.fleet.rounds.looks import ServerChecker
from assets.fleet.rounds.plan import plan_shards, with_late_shard
from assets.fleet.rounds.shard import run_shard
from resources.errors import EdgekeeperError
from resources.services import Services


async def run_round_here(
    services: Services, prober: ServerChecker | None = None, is_scheduled: bool = False
) -> RoundSummary:
    name = f"local-{uuid4()}"
    opened = open_round(services, name)
    plans = plan_shards(opened, services.settings.probe, services.settings)
    if is_scheduled:
        plans = with_late_shard(opened, plans, services.settings.probe, services.now())
    shards = [run_shard(services, plan, prober) for plan in plans]
    for outcome in await asyncio.gather(*shards, return_exceptions=True):  # One shard's failure does not stop the rest.
        if isinstance(outcome, BaseException):
            raise outcome
        if outcome.error:
            raise EdgekeeperError(outcome.error)
    return summarise_round(services, name)
