"""One shard of a round: claim what can start at once, check it, record it, and claim again."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4

from assets.fleet.attestation.attester import Attester
from assets.fleet.ledger.claims import Claimer
from assets.fleet.ledger.results import JobResult, ProbeJob, ProbeRun
from assets.fleet.probe.prober import Prober
from assets.fleet.rounds.looks import ServerChecker, longest_seconds, look_at
from assets.fleet.rounds.plan import ShardPlan
from assets.fleet.site.masking import masked_url
from resources.clock import SECOND, Clock
from resources.errors import EdgekeeperError
from resources.own_servers import read_own_servers
from resources.services import Services
from resources.signing.client import SIGNING_SECONDS

_RECORDING_SECONDS = 20
_LONGEST_UNRECORDED_SECONDS = 30  # A result does not wait for a slow server until its own lease runs out.


@dataclass(slots=True)
class ShardResult:
    claimed: int = 0
    dropped: int = 0
    was_cut_short: bool = False
    """By the round's deadline or its request budget."""
    error: str | None = None


async def run_shard(services: Services, plan: ShardPlan, prober: ServerChecker | None = None) -> ShardResult:
    probe = services.settings.probe
    claimer = Claimer(services, plan.round_id, plan.shard, plan.request_limit, plan.only_url, plan.due_within)
    headers = {own.url: own.headers for own in read_own_servers(services.settings.folder)}
    await asyncio.sleep(max(plan.not_before - services.now(), 0) / SECOND)
    async with Attester(services.signer.open()) as attester:
        prober = prober or Prober(allow=probe.allow, contact=probe.contact)
        return await ShardWorker(plan, claimer, prober, attester, services.now, headers).work()


def raise_shard_errors(errors: Sequence[str | None]) -> None:
    """Takes each shard's error, or None for one that succeeded."""
    if failed := [error for error in errors if error is not None]:
        raise EdgekeeperError(f"{len(failed)} of {len(errors)} shards failed. {failed[0]}")


class ShardWorker:
    """Keeps `plan.concurrency` checks going. Each request records the results so far and claims their successors."""

    def __init__(
        self,
        plan: ShardPlan,
        claimer: Claimer,
        prober: ServerChecker,
        attester: Attester,
        clock: Clock,
        headers: Mapping[str, Mapping[str, str]],
    ) -> None:
        self._headers = headers
        self._plan, self._claimer, self._prober, self._attester, self._clock = plan, claimer, prober, attester, clock
        self._result = ShardResult()
        self._undeclared: list[str] = []
        self._running: set[asyncio.Task[JobResult]] = set()
        self._unrecorded: list[JobResult] = []

    async def work(self) -> ShardResult:
        async with asyncio.TaskGroup() as checks:
            await self._record_and_claim(checks)
            while self._running:
                await self._wait_for_results()
                await self._record_and_claim(checks)
        if self._undeclared and not self._result.error:
            self._result.error = f"{self._undeclared[0]} needs headers. Give this machine its [[server]] entry too."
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
        self._running |= {checks.create_task(self._check(job, asked_at + job.lease_ms)) for job in claimed.jobs}

    async def _wait_for_results(self) -> None:
        """Wait for enough results to be worth a request."""
        await self._take_results()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_UNRECORDED_SECONDS):
                while self._running and (self._is_stopping or len(self._unrecorded) < self._plan.results_per_request):
                    await self._take_results()

    async def _take_results(self) -> None:
        ended, self._running = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
        self._unrecorded += [check.result() for check in ended]

    async def _check(self, job: ProbeJob, lease_until: int) -> JobResult:
        started_at, headers = self._clock(), self._headers.get(job.url, {})
        if lacks_headers := job.has_headers and not headers:  # Without them it would seem to ask for a login.
            self._undeclared.append(masked_url(job.url))
        needed = (longest_seconds(job) + SIGNING_SECONDS + _RECORDING_SECONDS) * SECOND
        if lacks_headers or started_at + needed > lease_until:
            self._result.dropped += 1
            return JobResult(job, None)
        observation = await look_at(self._prober, job, headers)
        run_id = str(uuid4())
        signed = await self._attester.attest(
            observation, run_id=run_id, started_at=_moment(started_at), finished_at=_moment(self._clock())
        )
        return JobResult(job, ProbeRun(run_id, observation, signed.key_id, signed.envelope, signed.unsigned_reason))


def _moment(ms: int) -> datetime:
    return datetime.fromtimestamp(ms / SECOND, UTC)
