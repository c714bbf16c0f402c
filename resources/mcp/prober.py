"""The way in: `await Prober().check(url)`."""

import logging
import ssl
import time
from collections.abc import Iterable
from urllib.parse import quote

import anyio
import httpx

from resources.mcp.budget import Budget
from resources.mcp.conclusion import conclude
from resources.mcp.connection import trusted_authorities
from resources.mcp.conversation import Conversation
from resources.mcp.findings import Findings
from resources.mcp.guard import AddressGuard, Network, Resolver, system_resolver
from resources.mcp.guest import Guest
from resources.mcp.observation import SUITE_VERSION, Baseline, Observation
from resources.mcp.reasons import Halt, Reason, Why
from resources.mcp.urls import InvalidUrl, normalise

log = logging.getLogger(__name__)

DEFAULT_BUDGET = Budget()


class Prober:
    """Checks MCP servers. It keeps nothing between checks, so any number may run at once."""

    def __init__(
        self,
        allow: Iterable[Network] = (),
        contact: str | None = None,
        budget: Budget = DEFAULT_BUDGET,
        ssl_context: ssl.SSLContext | None = None,
        resolver: Resolver = system_resolver,
    ) -> None:
        self.budget = budget
        self.user_agent = user_agent(contact)
        self._guard = AddressGuard(allow, resolver)
        self._ssl_context = ssl_context or trusted_authorities()

    @property
    def deadline(self) -> float:
        """The most seconds that a check can take."""
        return self.budget.seconds + self.budget.closing_seconds

    async def check(self, url: str, baseline: Baseline | None = None) -> Observation:
        """Look at one server. Whatever it does, the result is an observation and not an exception."""
        started = time.perf_counter()
        findings = Findings()
        try:
            guest = self._guest(normalise(url))
        except InvalidUrl:
            guest = self._guest(httpx.URL())
            findings.halted(Reason(Why.BLOCKED_BY_POLICY, {"rule": "invalid_url"}))
        else:
            await self._visit(guest, findings, baseline)
        return conclude(url, guest, findings, time.perf_counter() - started)

    def _guest(self, url: httpx.URL) -> Guest:
        return Guest(url, self._guard, self.budget, self._ssl_context, self.user_agent)

    async def _visit(self, guest: Guest, findings: Findings, baseline: Baseline | None) -> None:
        conversation = Conversation(guest, findings, baseline)
        try:
            try:
                with anyio.move_on_after(self.budget.seconds) as deadline:
                    await conversation.hold()
                if deadline.cancelled_caught:
                    findings.halted(Reason(Why.OUT_OF_TIME))
            except Halt as halt:
                findings.halted(halt.reason)
            await conversation.close()
        except Exception as error:  # One server must never take a shard's other checks down with it.
            log.exception("The prober failed on %s", guest.url.raw_host.decode())
            findings.halted(Reason(Why.INTERNAL_ERROR, {"error": type(error).__name__}))
        finally:
            await guest.leave()


def user_agent(contact: str | None = None) -> str:
    """How we introduce ourselves. `contact` tells a server's operator where to ask about us."""
    product = f"Edgekeeper-Probe/{SUITE_VERSION}"
    return f"{product} (+{quote(contact, safe=':/@?=&#%+,; ')})" if contact else product
