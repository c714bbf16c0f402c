"""One shard of a round: claim what can start at once, check it, record it, and claim again."""

import asyncio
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


async def run_shard(services: Services, order: ShardPlan, prober: ServerChecker | None = None) -> ShardResult:
    probe = services.settings.probe
    claimer = Claimer(services, order.round_id, order.shard, order.request_limit, order.only_url)
    async with Attester(services.signer.open()) as attester:
        prober = prober or Prober(allow=probe.allow, contact=probe.contact)
        return await ShardWorker(order, claimer, prober, attester, services.now).work()


class ShardWorker:
    def __init__(
        self, order: ShardPlan, claimer: Claimer, prober: ServerChecker, attester: Attester, clock: Clock
    ) -> None:
        self._order, self._claimer, self._prober, self._attester, self._clock = order, claimer, prober, attester, clock
        self._outcome = ShardResult()
        self._running: set[asyncio.Task[JobResult]] = set()
        self._unrecorded: list[JobResult] = []

    async def work(self) -> ShardResult:
        async with asyncio.TaskGroup() as checks:
            await self._exchange(checks)
            while self._running:
                await self._collect()
                await self._exchange(checks)
        return self._outcome

    @property
    def _is_winding_up(self) -> bool:
        return self._outcome.was_cut_short or self._outcome.error is not None

    def _room(self) -> int:
        if self._is_winding_up:
            return 0
        free, most = self._order.concurrency - len(self._running), self._order.most_jobs
        return free if most is None else min(free, most - self._outcome.claimed)

    async def _exchange(self, checks: asyncio.TaskGroup) -> None:
        asked_at = self._clock()  # No lease can have begun before we asked for it.
        try:
            claimed = await asyncio.to_thread(self._claimer.record_and_claim, self._unrecorded, self._room())
        except EdgekeeperError as error:
            self._outcome.error = str(error)  # The checks under way still end, and get one more try at the ledger.
            return
        self._unrecorded = []
        self._outcome.claimed += len(claimed.jobs)
        self._outcome.was_cut_short |= not claimed.may_claim_again
        self._running |= {checks.create_task(self._examine(job, asked_at + JOB_LEASE)) for job in claimed.jobs}

    async def _collect(self) -> None:
        """Wait for enough results to be worth a request."""
        while self._running and (self._is_winding_up or len(self._unrecorded) < self._order.results_per_request):
            ended, self._running = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            self._unrecorded += [check.result() for check in ended]

    async def _examine(self, job: ProbeJob, lease_until: int) -> JobResult:
        started_at = self._clock()
        if started_at + (self._prober.deadline + SIGNING_SECONDS + _RECORDING_SECONDS) * SECOND > lease_until:
            self._outcome.dropped += 1
            return JobResult(job, None)
        observation = await self._prober.check(job.url, job.baseline)
        run_id = str(uuid4())
        signed = await self._attester.attest(
            observation, run_id=run_id, started_at=_moment(started_at), finished_at=_moment(self._clock())
        )
        return JobResult(job, ProbeRun(run_id, observation, signed.key_id, signed.envelope, signed.unsigned_reason))


def _moment(ms: int) -> datetime:
    return datetime.fromtimestamp(ms / SECOND, UTC)
