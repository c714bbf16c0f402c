"""One shard of a round: claim what can start at once, check it, record it, and claim again."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol
from uuid import uuid4

from assets.fleet.attestation.attester import Attester
from assets.fleet.ledger.claims import Claimer
from assets.fleet.ledger.results import JobResult, ProbeJob, ProbeRun
from assets.fleet.ledger.terms import JOB_LEASE
from assets.fleet.probe.observation import Baseline, Observation
from assets.fleet.probe.prober import Prober
from assets.fleet.rounds.plan import ShardPlan
from resources.clock import SECOND, Clock
from resources.errors import EdgekeeperError
from resources.services import Services
from resources.signing.client import SIGNING_SECONDS

_RECORDING_SECONDS = 20


class ServerChecker(Protocol):
    @property
    def deadline(self) -> float: ...

    async def check(self, url: str, baseline: Baseline | None = None) -> Observation: ...


@dataclass(slots=True)
class ShardResult:
    claimed: int = 0
    dropped: int = 0
    was_cut_short: bool = False
    """By the round's deadline or its request budget."""
    error: str | None = None


async def run_shard(services: Services, plan: ShardPlan, prober: ServerChecker | None = None) -> ShardResult:
    probe = services.settings.probe
    claimer = Claimer(services, plan.round_id, plan.shard, plan.request_limit, plan.only_url)
    async with Attester(services.signer.open()) as attester:
        prober = prober or Prober(allow=probe.allow, contact=probe.contact)
        return await ShardWorker(plan, claimer, prober, attester, services.now).work()


def raise_shard_errors(errors: Sequence[str | None]) -> None:
    """Takes each shard's error, or None for one that succeeded."""
    if failed := [error for error in errors if error is not None]:
        raise EdgekeeperError(f"{len(failed)} of {len(errors)} shards failed. {failed[0]}")


class ShardWorker:
    """Keeps `plan.concurrency` checks going. Each request records the results so far and claims their successors."""

    def __init__(
        self, plan: ShardPlan, claimer: Claimer, prober: ServerChecker, attester: Attester, clock: Clock
    ) -> None:
        self._plan, self._claimer, self._prober, self._attester, self._clock = plan, claimer, prober, attester, clock
        self._result = ShardResult()
        self._running: set[asyncio.Task[JobResult]] = set()
        self._unrecorded: list[JobResult] = []

    async def work(self) -> ShardResult:
        async with asyncio.TaskGroup() as checks:
            await self._record_and_claim(checks)
            while self._running:
                await self._wait_for_results()
                await self._record_and_claim(checks)
        return self._result

    @property
    def _is_stopping(self) -> bool:
        return self._result.was_cut_short or self._result.error is not None

    def _jobs_wanted(self) -> int:
        if self._is_stopping:
            return 0
        free, most = self._plan.concurrency - len(self._running), self._plan.most_jobs
        return free if most is None else min(free, most - self._result.claimed)

    async def _record_and_claim(self, checks: asyncio.TaskGroup) -> None:
        asked_at = self._clock()  # The lease starts later than this, so counting from here is safe.
        try:
            claimed = await asyncio.to_thread(self._claimer.record_and_claim, self._unrecorded, self._jobs_wanted())
        except EdgekeeperError as error:
            self._result.error = str(error)  # The checks under way still end, and their results get one more try.
            return
        self._unrecorded = []
        self._result.claimed += len(claimed.jobs)
        self._result.was_cut_short |= not claimed.may_claim_again
        self._running |= {checks.create_task(self._check(job, asked_at + JOB_LEASE)) for job in claimed.jobs}

    async def _wait_for_results(self) -> None:
        """Wait for enough results to be worth a request."""
        while self._running and (self._is_stopping or len(self._unrecorded) < self._plan.results_per_request):
            ended, self._running = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            self._unrecorded += [check.result() for check in ended]

    async def _check(self, job: ProbeJob, lease_until: int) -> JobResult:
        started_at = self._clock()
        if started_at + (self._prober.deadline + SIGNING_SECONDS + _RECORDING_SECONDS) * SECOND > lease_until:
            self._result.dropped += 1
            return JobResult(job, None)
        observation = await self._prober.check(job.url, job.baseline)
        run_id = str(uuid4())
        signed = await self._attester.attest(
            observation, run_id=run_id, started_at=_moment(started_at), finished_at=_moment(self._clock())
        )
        return JobResult(job, ProbeRun(run_id, observation, signed.key_id, signed.envelope, signed.unsigned_reason))


def _moment(ms: int) -> datetime:
    return datetime.fromtimestamp(ms / SECOND, UTC)
