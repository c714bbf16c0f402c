"""What a probe job asks of the prober: one look at the server, and a second one before it counts as down."""

import asyncio
from collections.abc import Mapping
from typing import Protocol

from assets.fleet.ledger.readings import health_of, is_in_maintenance
from assets.fleet.ledger.results import ProbeJob
from assets.fleet.ledger.terms import Health
from assets.fleet.probe.observation import Baseline, Observation
from resources.clock import SECOND
from resources.mcp.budget import ProbeBudget

SECOND_LOOK_SECONDS = 30  # A server that was asleep has usually started by then.
_PAUSE_SECONDS = 1


class ServerChecker(Protocol):
    async def check(
        self, url: str, baseline: Baseline | None, *, headers: Mapping[str, str], seconds: float
    ) -> Observation: ...


async def look_at(prober: ServerChecker, job: ProbeJob, headers: Mapping[str, str]) -> Observation:
    first, second = _time_limits(job)
    seen = await prober.check(job.url, job.baseline, headers=headers, seconds=first)
    if health_of(seen) is not Health.DOWN or is_in_maintenance(seen):  # That one has asked us not to come again yet.
        return seen
    await asyncio.sleep(_PAUSE_SECONDS)
    return await prober.check(job.url, job.baseline, headers=headers, seconds=second)


def longest_seconds(job: ProbeJob) -> float:
    return sum(_time_limits(job)) + _PAUSE_SECONDS + 2 * ProbeBudget().closing_seconds


def _time_limits(job: ProbeJob) -> tuple[float, float]:
    if job.timeout_ms:
        return job.timeout_ms / SECOND, 2 * job.timeout_ms / SECOND
    return ProbeBudget().seconds, SECOND_LOOK_SECONDS
