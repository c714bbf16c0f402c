"""Checks one server: `await Prober().check(url)`."""

import logging
import ssl
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from urllib.parse import quote

import anyio
import httpx

from assets.fleet.probe.conclusion import conclude
from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.observation import SUITE_VERSION, Baseline, Observation
from assets.fleet.probe.reasons import VerdictCode
from assets.fleet.probe.sequence import ProbeSequence
from resources.mcp.budget import ProbeBudget
from resources.mcp.connection import trusted_authorities
from resources.mcp.credentials import Credentials
from resources.mcp.guard import AddressGuard, Network, Resolver, system_resolver
from resources.mcp.http_client import ProbeHttpClient
from resources.mcp.reasons import CheckAborted, Reason, TransportCode
from resources.mcp.urls import InvalidUrl, normalise

log = logging.getLogger(__name__)

DEFAULT_BUDGET = ProbeBudget()


class Prober:
    """Checks MCP servers. It keeps nothing between checks, so any number may run at once."""

    def __init__(
        self,
        allow: Iterable[Network] = (),
        contact: str | None = None,
        budget: ProbeBudget = DEFAULT_BUDGET,
        ssl_context: ssl.SSLContext | None = None,
        resolver: Resolver = system_resolver,
    ) -> None:
        self.budget = budget
        self.user_agent = user_agent(contact)
        self._guard = AddressGuard(allow, resolver)
        self._ssl_context = ssl_context or trusted_authorities()

    @property
    def deadline(self) -> float:
        """The most seconds that a check can take, unless it is given `seconds` of its own."""
        return self.budget.seconds + self.budget.closing_seconds

    async def check(
        self,
        url: str,
        baseline: Baseline | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        seconds: float | None = None,
    ) -> Observation:
        """Look at one server. Whatever it does, the result is an observation and not an exception.

        `headers` must have passed `credentials.check_header`. They go to the URL's origin only, never along a redirect,
        and their values appear nowhere in the observation. `seconds` replaces the budget's deadline.
        """
        budget, credentials = replace(self.budget, seconds=seconds or self.budget.seconds), Credentials(headers)
        started = time.perf_counter()
        findings = ProbeFindings()
        try:
            client = self._client(normalise(url), budget, credentials)
        except InvalidUrl:
            client = self._client(httpx.URL(), budget, credentials)
            findings.aborted(Reason(TransportCode.BLOCKED_BY_POLICY, {"rule": "invalid_url"}))
        else:
            await self._run_sequence(client, findings, baseline)
        return conclude(url, client, findings, time.perf_counter() - started)

    def _client(self, url: httpx.URL, budget: ProbeBudget, credentials: Credentials) -> ProbeHttpClient:
        return ProbeHttpClient(url, self._guard, budget, self._ssl_context, self.user_agent, credentials)

    async def _run_sequence(self, client: ProbeHttpClient, findings: ProbeFindings, baseline: Baseline | None) -> None:
        sequence = ProbeSequence(client, findings, baseline)
        try:
            try:
                with anyio.move_on_after(client.budget.seconds) as deadline:
                    await sequence.run()
                if deadline.cancelled_caught:
                    findings.aborted(Reason(TransportCode.OUT_OF_TIME))
            except CheckAborted as aborted:
                findings.aborted(aborted.reason)
            await sequence.close()
        except Exception as error:  # One server must never take a shard's other checks down with it.
            log.exception("The prober failed on %s", client.url.raw_host.decode())
            findings.aborted(Reason(VerdictCode.INTERNAL_ERROR, {"error": type(error).__name__}))
        finally:
            await client.close()


def user_agent(contact: str | None = None) -> str:
    """How we introduce ourselves. `contact` tells a server's operator where to ask about us."""
    product = f"Edgekeeper-Probe/{SUITE_VERSION}"
    return f"{product} (+{quote(contact, safe=':/@?=&#%+,; ')})" if contact else product
