"""Rounds on a test clock. The ledger, the plan, the shards and the signing are real; the servers are a script."""

import asyncio
import selectors
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import urlsplit

from assets.fleet.ledger.terms import MIN_CHECK_GAP
from assets.fleet.probe.observation import (
    Assertion,
    AssertionStatus,
    CheckId,
    ExecutionStatus,
    Observation,
    ServerStatus,
)
from assets.fleet.probe.tools import ToolList, sha256_digest, tools_digest
from resources.clock import SECOND
from resources.mcp.reasons import Reason, TransportCode

TOOLS = [{"name": "search", "description": "Find a page.", "inputSchema": {"type": "object"}}]

_VERIFIED = tuple(Assertion(check, ExecutionStatus.COMPLETED, AssertionStatus.VERIFIED) for check in CheckId)


class Visit(NamedTuple):
    host: str
    path: str
    start: float
    end: float


def checked_twice(visits, gap=MIN_CHECK_GAP):
    """The servers with two visits that began less than `gap` apart."""
    return {
        key
        for key, pairs in _neighbours(visits, lambda v: (v.host, v.path))
        if any(b.start - a.start < gap for a, b in pairs)
    }


def overlapping(visits):
    """The hosts with two visits at once."""
    return {key for key, pairs in _neighbours(visits, lambda v: v.host) if any(b.start < a.end for a, b in pairs)}


def _neighbours(visits, key):
    grouped = defaultdict(list)
    for visit in sorted(visits, key=lambda visit: (visit.start, visit.end)):
        grouped[key(visit)].append(visit)
    return ((name, pairwise(group)) for name, group in grouped.items())


def healthy(url, tools=TOOLS):
    fingerprint = sha256_digest(repr([tool["name"] for tool in tools]).encode())
    return Observation(
        url=url,
        status=ServerStatus.OK,
        assertions=_VERIFIED,
        coverage="full",
        protocol_revision="2026-07-28",
        transport="streamable-http",
        toolset_fingerprint=fingerprint,
        schema_fingerprint=fingerprint,
        tools=ToolList.of(tools),
        tools_digest=tools_digest(tools),
    )


def failing(url, status=ServerStatus.UNREACHABLE, why=TransportCode.UNANSWERED, **more):
    assertions = tuple(
        Assertion(check, ExecutionStatus.SKIPPED, AssertionStatus.UNVERIFIED, Reason(why)) for check in CheckId
    )
    return Observation(url=url, status=status, assertions=assertions, reason=Reason(why), **more)


class ScriptedProber:
    """Stands where the prober does, opens no connection, and keeps the log that the servers would."""

    def __init__(self, clock, answer=healthy, seconds=lambda url: 5):
        self.clock, self.answer, self.seconds = clock, answer, seconds
        self.visits, self.headers, self._latest = [], {}, {}

    async def check(self, url, baseline, *, headers, seconds):
        """A look that follows another at once, and with more time, is the second of one visit."""
        start, address, needed = self.clock(), urlsplit(url), self.seconds(url)
        self.headers[url] = headers
        try:
            await asyncio.sleep(min(needed, seconds))
        finally:
            visit = Visit(address.hostname, address.path, start, self.clock())
            place, allowed = self._latest.get(url, (None, seconds))
            if seconds > allowed and start - self.visits[place].end < 2 * SECOND:
                self.visits[place] = self.visits[place]._replace(end=visit.end)
            else:
                place = len(self.visits)
                self.visits.append(visit)
            self._latest[url] = place, seconds
        return self.answer(url) if needed <= seconds else failing(url, ServerStatus.TIMEOUT, TransportCode.OUT_OF_TIME)


def on_clock(clock, coroutine):
    """Run a coroutine in an event loop whose every wait moves `clock` on and takes no time."""
    origin = clock()

    class Skipping(selectors.SelectSelector):
        def select(self, timeout=None):
            clock.advance(max(round(timeout * SECOND), 1) if timeout else 0)
            return []

    class Loop(asyncio.SelectorEventLoop):
        def time(self):
            return (clock() - origin) / SECOND

        def run_in_executor(self, executor, function, *arguments):
            async def inline():
                return function(*arguments)

            return self.create_task(inline())

    with asyncio.Runner(loop_factory=lambda: Loop(Skipping())) as runner:
        return runner.run(coroutine)
