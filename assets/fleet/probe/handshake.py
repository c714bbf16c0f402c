"""Finding out how a server wants to be spoken to: `server/discover`, then `initialize`, then HTTP+SSE."""

import asyncio
import re
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import anyio

from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.observation import CheckId, Transport
from assets.fleet.probe.reasons import VerdictCode
from resources.javascript import member
from resources.mcp.channels import Channel, HttpChannel, SseChannel
from resources.mcp.http_client import DROPPED, ProbeHttpClient
from resources.mcp.reasons import CheckAborted, Reason, TransportCode
from resources.mcp.wire import Message, RpcResponse

STATELESS_REVISION = "2026-07-28"
SESSION_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

_UNSUPPORTED_REVISION = -32022
_STATELESS_ERRORS = (-32020, -32021, _UNSUPPORTED_REVISION)
_LOOKS_LIKE_A_REVISION = re.compile(r"(DRAFT-)?[0-9][0-9.v-]{0,15}")
_REVISION_LISTS = ("supported", "supportedVersions", "supported_versions")
_LISTED_IN_WORDS = re.compile(r"\bsupported\b(?: \w+){0,3}\W+(\d{4}-.*)", re.IGNORECASE)
_SILENCES = (TransportCode.REPLY_BROKEN, TransportCode.OUT_OF_TIME)
_WEB_SITE_REDIRECTS = (TransportCode.REDIRECT_NOT_FOLLOWED, TransportCode.OUT_OF_REDIRECTS)


@dataclass(frozen=True, slots=True)
class ConnectedServer:
    channel: Channel
    greeting: Message
    """The result of `server/discover` or `initialize`."""

    def offers(self, capability: str) -> bool:
        return member(self.greeting.get("capabilities"), capability) not in (None, False)

    @property
    def instructions(self) -> str | None:
        text = self.greeting.get("instructions")
        return text if isinstance(text, str) else None


class Handshake:
    def __init__(
        self, client: ProbeHttpClient, http: HttpChannel, streams: AsyncExitStack, findings: ProbeFindings
    ) -> None:
        self._client = client
        self._http = http
        self._streams = streams
        self._findings = findings
        self._asked: set[asyncio.Task[RpcResponse]] = set()

    async def perform(self) -> ConnectedServer | RpcResponse:
        """An open channel, or the answer that best explains why there is none."""
        try:
            return await self._negotiate()
        finally:
            for asked in self._asked:
                asked.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.gather(*self._asked, return_exceptions=True)

    async def _negotiate(self) -> ConnectedServer | RpcResponse:
        try:
            discovery = await self._discover(self._client.budget.seconds / 2)
        except CheckAborted as aborted:
            # Some older servers crash or fall silent at a method that they do not know.
            if aborted.reason != DROPPED and aborted.reason.key not in _SILENCES:
                raise
            outcome = await self._fall_back(SESSION_REVISIONS[0])
            if isinstance(outcome, ConnectedServer) or outcome.is_refusal:
                return outcome
            if aborted.reason.key != TransportCode.OUT_OF_TIME and STATELESS_REVISION not in _offered(outcome):
                raise
            discovery = await self._discover(None)  # It may be a newer server that is slow, or was slow to start.
            return self._accept(discovery) or outcome

        if accepted := self._accept(discovery):
            return accepted
        outcome = await self._fall_back(_session_revision(discovery) or SESSION_REVISIONS[0])
        if isinstance(outcome, ConnectedServer):
            return outcome
        return max(outcome, discovery, key=lambda answer: (bool(answer.challenges), answer.is_refusal))

    async def _discover(self, seconds: float | None) -> RpcResponse:
        """A request that outlasts `seconds` stays open, and the next call takes whichever answer comes first."""
        self._http.is_stateless, self._http.revision = True, STATELESS_REVISION
        self._asked -= {asked for asked in self._asked if asked.done() and asked.exception()}
        if not any(asked.done() for asked in self._asked):
            self._asked.add(asyncio.create_task(self._http.call("server/discover", {})))
        answered, _ = await asyncio.wait(self._asked, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if not answered:
            raise CheckAborted(TransportCode.OUT_OF_TIME)
        return answered.pop().result()

    def _accept(self, discovery: RpcResponse) -> ConnectedServer | RpcResponse | None:
        """What an answer to `server/discover` settles. None if `initialize` should be tried."""
        self._note_transport(discovery)
        offered, older = _offered(discovery), _session_revision(discovery)
        if discovery.result and offered and (STATELESS_REVISION in offered or not older):
            self._agree(self._http, STATELESS_REVISION if STATELESS_REVISION in offered else offered[0])
            self._findings.verified(CheckId.DISCOVERY_HANDSHAKE, method="server/discover")
            return ConnectedServer(self._http, discovery.result)
        if discovery.status == 400 and discovery.error_code in _STATELESS_ERRORS and not older:
            if discovery.error_code == _UNSUPPORTED_REVISION:
                self._findings.failed(CheckId.PROTOCOL_REVISION, Reason(VerdictCode.REVISION_UNKNOWN))
            return discovery
        return None

    async def _fall_back(self, offer: str) -> ConnectedServer | RpcResponse:
        self._http.is_stateless, self._http.revision = False, None
        outcome = await self._initialize(self._http, offer)
        if isinstance(outcome, ConnectedServer) or not _may_be_sse(outcome):
            return outcome
        try:
            stream = await SseChannel.open(self._client, self._http.url, self._streams)
        except CheckAborted as aborted:
            if aborted.reason.key not in _WEB_SITE_REDIRECTS:
                raise
            return outcome
        if isinstance(stream, RpcResponse) and not stream.needs_credentials:
            return outcome
        self._answered_on("sse")
        return stream if isinstance(stream, RpcResponse) else await self._initialize(stream, offer)

    async def _initialize(self, channel: HttpChannel | SseChannel, offer: str) -> ConnectedServer | RpcResponse:
        params = {"capabilities": {}, "clientInfo": self._http.client_info}
        answer = await channel.call("initialize", {"protocolVersion": offer, **params})
        # A server should answer with a revision of its own. Some refuse instead, and list theirs in the error.
        if answer.error and (listed := _session_revision(answer)) not in (None, offer):
            answer = await channel.call("initialize", {"protocolVersion": listed, **params})
        self._note_transport(answer)
        if not answer.result.keys() & {"protocolVersion", "capabilities", "serverInfo"}:
            return answer
        self._agree(channel, answer.result.get("protocolVersion"))
        receipt = await channel.notify("notifications/initialized")
        if receipt.is_refusal:
            return receipt
        if receipt.is_success:
            self._findings.verified(CheckId.DISCOVERY_HANDSHAKE, method="initialize")
        else:  # Such a server usually lists its tools all the same.
            self._findings.failed(CheckId.DISCOVERY_HANDSHAKE, receipt.failure_reason)
        return ConnectedServer(channel, answer.result)

    def _agree(self, channel: HttpChannel | SseChannel, revision: Any) -> None:
        is_known = revision in (STATELESS_REVISION, *SESSION_REVISIONS)
        redact = self._client.credentials.redact
        if is_known or (isinstance(revision, str) and _LOOKS_LIKE_A_REVISION.fullmatch(redact(revision))):
            channel.revision = self._findings.revision = revision
        if is_known:
            self._findings.verified(CheckId.PROTOCOL_REVISION)
        else:
            self._findings.failed(CheckId.PROTOCOL_REVISION, Reason(VerdictCode.REVISION_UNKNOWN))

    def _note_transport(self, answer: RpcResponse) -> None:
        if (answer.message or answer.needs_credentials) and not self._findings.transport:
            self._answered_on("streamable-http")

    def _answered_on(self, transport: Transport) -> None:
        self._findings.transport = transport
        self._findings.verified(CheckId.TRANSPORT_TYPE, transport=transport)


def _offered(answer: RpcResponse) -> list[Any]:
    """The revisions that an answer lists, wherever servers put them."""
    data = member(answer.error, "data")
    for offered in (answer.result.get("supportedVersions"), *(member(data, name) for name in _REVISION_LISTS)):
        if offered and isinstance(offered, list):
            return offered
    message = member(answer.error, "message")
    listed = _LISTED_IN_WORDS.search(message[:1000]) if isinstance(message, str) else None
    return re.findall(r"\d{4}-\d\d-\d\d", listed[1]) if listed else []


def _session_revision(answer: RpcResponse) -> str | None:
    offered = _offered(answer)
    return next((revision for revision in SESSION_REVISIONS if revision in offered), None)


def _may_be_sse(refusal: RpcResponse) -> bool:
    return refusal.is_endpoint_stream or refusal.status in (400, 404, 405, 406, 415, 501)
