"""The HTTP client of one check. It connects only to vetted addresses, keeps to a budget and stops at a rate limit."""

import re
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Literal

import httpx

from resources.mcp.budget import ProbeBudget
from resources.mcp.connection import PinnedConnection
from resources.mcp.credentials import Credentials
from resources.mcp.guard import AddressGuard
from resources.mcp.headers import is_bot_challenge, parse_cookies, parse_retry_after
from resources.mcp.reasons import CheckAborted, Reason, TransportCode
from resources.mcp.reply import HttpReply, RemainingBudget
from resources.mcp.urls import InvalidUrl, normalise, origin

# Pages of lists, and answers to the server's own requests, have limits of their own. The closing request is in reserve.
Purpose = Literal["protocol", "page", "answer", "metadata", "closing"]

DROPPED = Reason(TransportCode.UNANSWERED, {"cause": "dropped"})

_LOGIN_PAGE = re.compile(r"\b(log[-_]?in|sign[-_]?in|sso|sso-api|saml2?|oauth2?|authorize)\b", re.IGNORECASE)


class ProbeHttpClient:
    def __init__(
        self,
        url: httpx.URL,
        guard: AddressGuard,
        budget: ProbeBudget,
        ssl_context: ssl.SSLContext,
        user_agent: str,
        credentials: Credentials,
    ) -> None:
        self.url = url
        self.budget = budget
        self.credentials = credentials
        self.was_redirected = False
        """From then on we speak to a URL that the server chose, so the credentials are not sent."""
        self.requests = 0
        self.latencies: list[float] = []
        """Seconds to the headers of each reply from the server's own origin."""
        self.redirect_risk: Reason | None = None
        self.is_rate_limited = False
        self.retry_after: float | None = None
        self._guard = guard
        self._ssl_context = ssl_context
        self._headers = {"user-agent": user_agent, "accept-encoding": "identity"}
        self._cookies: dict[str, str] = {}
        self._remaining = RemainingBudget(budget)
        self._requests_left = budget.requests - 1
        self._redirects_left = budget.redirects
        self._answers_left = budget.answers
        self._may_reconnect = True
        self._connections: dict[tuple[str, bytes], PinnedConnection] = {}

    @property
    def certificate(self) -> Mapping[str, str] | None:
        connection = self._connections.get(origin(self.url))
        return connection.certificate if connection else None

    @asynccontextmanager
    async def request(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        body: bytes | None = None,
        purpose: Purpose = "protocol",
    ) -> AsyncIterator[HttpReply]:
        """The reply after any redirects that may be followed. Any other redirect aborts the check."""
        while True:
            reply = await self._send(method, url, {**self._standing_headers(url, purpose), **headers}, body, purpose)
            try:
                self._stop_if_rate_limited(reply)
                if is_bot_challenge(reply.headers):
                    raise CheckAborted(TransportCode.BOT_CHALLENGE, status=reply.status)
                is_final = reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers
                if is_final:
                    yield reply
                else:
                    url = self._redirect_target(method, reply, purpose)
                await reply.drain()
            finally:
                await reply.close()
            if is_final:
                return

    async def answer(self, url: httpx.URL, headers: Mapping[str, str], body: bytes) -> None:
        """Post our answer to one of the server's requests, unless it has had its share."""
        if self._answers_left > 0:
            self._answers_left -= 1
            async with self.request("POST", url, headers, body, "answer"):
                pass

    def resolve_target(self, source: httpx.URL, reference: str) -> httpx.URL:
        """Resolve a URL that the server sends us to, and note it if it leaves the host or drops TLS."""
        try:
            target = normalise(reference, source)
        except InvalidUrl:
            raise CheckAborted(TransportCode.REDIRECT_NOT_FOLLOWED) from None
        if target.raw_host != source.raw_host:
            self.redirect_risk = self.redirect_risk or Reason(TransportCode.REDIRECT_CROSS_HOST)
        elif _is_downgrade(source, target):
            self.redirect_risk = self.redirect_risk or Reason(TransportCode.REDIRECT_DOWNGRADE)
        return target

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.close()

    def _standing_headers(self, url: httpx.URL, purpose: Purpose) -> dict[str, str]:
        if purpose == "metadata" or origin(url) != origin(self.url):
            return self._headers
        headers = self._headers | ({} if self.was_redirected else self.credentials.headers)
        if self._cookies:  # A load balancer keeps a session on one machine by its cookie.
            cookies = [headers.get("cookie"), *(f"{name}={value}" for name, value in self._cookies.items())]
            headers["cookie"] = "; ".join(filter(None, cookies))
        return headers

    async def _send(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes | None, purpose: Purpose
    ) -> HttpReply:
        if purpose in ("protocol", "metadata"):
            if self._requests_left <= 0:
                raise CheckAborted(TransportCode.OUT_OF_REQUESTS)
            self._requests_left -= 1
        if not (connection := self._connections.get(origin(url))):
            connection = PinnedConnection(await self._guard.vet(url), self._ssl_context)
            self._connections[origin(url)] = connection
        self.requests += 1
        started = time.perf_counter()
        try:
            response = await connection.send(method, url, headers, body)
        except CheckAborted as aborted:
            # A server may close a kept-alive connection just as we reuse it. All our requests are safe to repeat.
            if aborted.reason != DROPPED or not connection.has_answered or not self._may_reconnect:
                raise
            self._may_reconnect = False
            return await self._send(method, url, headers, body, purpose)
        reply = HttpReply(url, response, self._remaining)
        if origin(url) == origin(self.url):
            self.latencies.append(time.perf_counter() - started)
            self._cookies |= parse_cookies(reply.headers)
        return reply

    def _stop_if_rate_limited(self, reply: HttpReply) -> None:
        if reply.status == 429 or (reply.status == 503 and "retry-after" in reply.headers):
            if reply.url.raw_host == self.url.raw_host:
                self.is_rate_limited = True
                self.retry_after = parse_retry_after(reply.headers)
            raise CheckAborted(TransportCode.RATE_LIMITED, status=reply.status)

    def _redirect_target(self, method: str, reply: HttpReply, purpose: Purpose) -> httpx.URL:
        target = self.resolve_target(reply.url, reply.headers.get_list("location")[0])
        if purpose == "metadata":
            may_follow = not _is_downgrade(reply.url, target)
        else:
            may_follow = origin(target) == origin(reply.url) and (reply.status in (307, 308) or method == "GET")
        if purpose != "metadata" and _is_login_page(target, reply.url):
            raise CheckAborted(TransportCode.LOGIN_REQUIRED, status=reply.status)
        if not may_follow:
            raise CheckAborted(TransportCode.REDIRECT_NOT_FOLLOWED, status=reply.status)
        if self._redirects_left <= 0:
            raise CheckAborted(TransportCode.OUT_OF_REDIRECTS)
        self._redirects_left -= 1
        self.was_redirected |= purpose != "metadata"
        return target


def _is_login_page(target: httpx.URL, source: httpx.URL) -> bool:
    """The word must be new: /sso/mcp that redirects to /sso/mcp/ asks for no login."""
    before, after = (set(_LOGIN_PAGE.findall(url.raw_host.decode() + url.path)) for url in (source, target))
    return bool(after - before)


def _is_downgrade(source: httpx.URL, target: httpx.URL) -> bool:
    return source.scheme == "https" and target.scheme == "http"
