"""A month of the fleet's past. Its last days are real rounds on a clock that is set back; of the rest, only uptime."""

import asyncio
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from assets.fleet.actions.review import approve, review
from assets.fleet.attestation.attester import Attester
from assets.fleet.ledger.claims import Claimer
from assets.fleet.ledger.membership import add_servers, set_maintainer
from assets.fleet.ledger.readings import health_of
from assets.fleet.ledger.records import read_servers
from assets.fleet.ledger.results import JobResult, ProbeRun
from assets.fleet.ledger.rounds import open_round
from assets.fleet.ledger.tables import samples, servers
from assets.fleet.ledger.terms import ROUND_INTERVAL, Health
from assets.fleet.probe.observation import Baseline, Observation
from assets.fleet.probe.prober import Prober
from orchestration.demo.fleet import CENSUS, DOMAIN, ServerKind, SimulatedFleet, SimulatedServer, plan_fleet
from resources.clock import DAY, HOUR, SECOND, wall_clock
from resources.database.paging import in_pages
from resources.database.statements import insert_rows
from resources.mcp.urls import parse_server_url
from resources.services import Services
from resources.settings import Settings

_DAYS, _DAYS_OF_ROUNDS = 30, 6  # The report compares two windows of three days.
_MOST_JOBS = 200
_WATCHED = ("tides", "invoices", "ferries", "rooms")
_DOWN, _DRIFTING = (f"{name}.{DOMAIN}" for name in _WATCHED[:2])
_FIRST = ("harbour", "garden", "river", "market", "lantern", "bridge", "meadow", "summit", "orchard", "valley")
_SECOND = ("docs", "search", "maps", "tickets", "parcels", "recipes", "lessons", "weather", "notes", "stock")


@dataclass
class PastClock:
    ms: int

    def __call__(self) -> int:
        return self.ms


def plan_known_servers(count: int) -> list[SimulatedServer]:
    """At most 100, and four that are watched. None is silent, since waiting for it would hold the demo up."""
    mix: dict[ServerKind, float] = {kind: share for kind, share in CENSUS.items() if kind is not ServerKind.SILENT}
    planned = plan_fleet(len(_WATCHED), seed=1, mix={ServerKind.MODERN: 1}) + plan_fleet(count, seed=2, mix=mix)
    others = [f"{first}-{second}" for first in _FIRST for second in _SECOND]
    names = [*_WATCHED, *random.Random(0).sample(others, count)]
    return [replace(server, host=f"{name}.{DOMAIN}") for server, name in zip(planned, names, strict=True)]


def play_month(settings: Settings, fleet: SimulatedFleet, known: Sequence[SimulatedServer]) -> None:
    """It leaves one watched server down, and one drifted."""
    end = (wall_clock() // ROUND_INTERVAL - 3) * ROUND_INTERVAL  # So that any of them may be checked at once.
    clock, first_round = PastClock(end - _DAYS * DAY), end - _DAYS_OF_ROUNDS * DAY
    prober = _ReplayingProber(settings, {fleet.url(server): server for server in known}, end)
    watched = [fleet.url(server) for server in known[: len(_WATCHED)]]
    with Services(settings, clock=clock) as services:
        add_servers(services, (parse_server_url(fleet.url(server)) for server in known), due_now=False)
        for url in watched:
            set_maintainer(services, url, "its maintainer", HOUR)
        asyncio.run(_record_uptime(services, prober, clock.ms, first_round))
        asyncio.run(_play_rounds(services, prober, clock, [first_round]))
        for url in watched:
            approve(services, review(services, url))
        asyncio.run(_play_rounds(services, prober, clock, range(first_round + HOUR, end + 1, HOUR)))


async def _play_rounds(services: Services, prober: "_ReplayingProber", clock: PastClock, starts: Iterable[int]) -> None:
    """As a shard works, but with no second look, whose pause would be real."""
    async with Attester(services.signer.open()) as attester:
        for clock.ms in starts:
            claimer, results = Claimer(services, open_round(services, f"demo-{clock.ms}").id, 0), []
            for job in claimer.record_and_claim([], _MOST_JOBS).jobs:
                seen, run_id = await prober.observe(job.url, job.baseline, clock.ms), str(uuid4())
                started = datetime.fromtimestamp(clock.ms / SECOND, UTC)
                clock.ms += 2 * (seen.latency_ms or 0)
                finished = datetime.fromtimestamp(clock.ms / SECOND, UTC)
                signed = await attester.attest(seen, run_id=run_id, started_at=started, finished_at=finished)
                run = ProbeRun(run_id, seen, signed.key_id, signed.envelope, signed.unsigned_reason)
                results.append(JobResult(job, run))
            claimer.record_and_claim(results, 0)


async def _record_uptime(services: Services, prober: "_ReplayingProber", start: int, until: int) -> None:
    """What a ledger keeps of runs that have expired."""
    rows: list[dict[str, Any]] = []
    for server in read_servers(services, servers.c.listed_at <= start):
        for time in range(start, until, server.period_ms):
            seen = await prober.observe(server.url, None, time)
            is_up, problem = health_of(seen) is Health.UP, seen.reason and str(seen.reason)
            row = {"server_id": server.id, "checked_at": time, "is_up": is_up, "problem": problem}
            rows.append(row | {"latency_ms": seen.latency_ms if is_up else None})
    services.ops.batch(insert_rows(samples, page) for page in in_pages(rows))
    services.ops.execute(sa.update(servers).where(servers.c.listed_at <= start).values(due_at=until))


class _ReplayingProber:
    """Checks each server once in each state that its script gives it, and repeats what it saw."""

    def __init__(self, settings: Settings, known: Mapping[str, SimulatedServer], end: int) -> None:
        self._prober, self._known, self._end = Prober(allow=settings.probe.allow), known, end
        self._seen: dict[tuple[object, ...], Observation] = {}
        self._chance = random.Random(0)
        self._outages = {url: self._plan_outages(server) for url, server in known.items()}
        self._kinds = {url: server.kind for url, server in known.items()}
        self._usual_ms = {url: self._chance.randint(40, 400) for url in known}

    async def observe(self, url: str, baseline: Baseline | None, time: int) -> Observation:
        server = self._known[url]
        is_out = any(time in outage for outage in self._outages[url])
        has_drifted = server.host == _DRIFTING and time > self._end - 5 * HOUR
        if (state := (url, is_out, has_drifted, baseline is None)) not in self._seen:
            server.kind = ServerKind.BROKEN if is_out else self._kinds[url]
            if has_drifted:
                server.tools[0]["description"] += " The result now includes each customer's postal address."
            self._seen[state] = await self._prober.check(url, baseline)
            server.kind = ServerKind.BROKEN if server.host == _DOWN else self._kinds[url]
        return replace(self._seen[state], latency_ms=round(self._usual_ms[url] * self._chance.lognormvariate(0, 0.25)))

    def _plan_outages(self, server: SimulatedServer) -> list[range]:
        days = self._chance.sample(
            [day for day in range(1, _DAYS) if day != _DAYS_OF_ROUNDS], self._chance.randrange(3)
        )
        outages = [range(start := self._end - day * DAY, start + self._chance.randint(1, 8) * HOUR) for day in days]
        return outages + [range(self._end - 2 * HOUR, self._end + DAY)] * (server.host == _DOWN)
