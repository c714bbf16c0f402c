"""Shards that only call the signer and wait, to measure how soon an executor starts them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from assets.fleet.attestation.attester import Attester
from assets.fleet.rounds.queue_model import Timeline
from assets.fleet.rounds.shard import raise_shard_errors
from resources.clock import SECOND, Clock
from resources.errors import EdgekeeperError
from resources.services import Signing


@dataclass(frozen=True, slots=True)
class IdleShardPlan:
    sent_at: int
    calls: int
    seconds: float


@dataclass(frozen=True, slots=True)
class IdleShardResult:
    start: float
    end: float
    """Both in seconds from the fan-out."""
    error: str | None


@dataclass(frozen=True, slots=True)
class Calibration:
    predicted: Timeline
    measured: Timeline


def run_idle_shard(plan: IdleShardPlan, signer: Signing, clock: Clock) -> IdleShardResult:
    async def work() -> None:
        async with Attester(signer.open()) as attester:
            for _ in range(plan.calls):
                await attester.keys()
        await asyncio.sleep(plan.seconds)

    started_at, failure = clock(), None
    try:
        asyncio.run(work())
    except EdgekeeperError as error:
        failure = str(error)
    return IdleShardResult((started_at - plan.sent_at) / SECOND, (clock() - plan.sent_at) / SECOND, failure)


def measured_timeline(results: Sequence[IdleShardResult]) -> Timeline:
    raise_shard_errors([result.error for result in results])
    return Timeline.of([(result.start, result.end) for result in results])
