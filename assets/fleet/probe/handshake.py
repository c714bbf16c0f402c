"""Finding out how a server wants to be spoken to: `server/discover`, then `initialize`, then HTTP+SSE."""

import re
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.observation import CheckId, Transport
from assets.fleet.probe.reasons import VerdictCode
from resources.javascript import member
from resources.mcp.channels import Channel, HttpChannel, SseChannel
from resources.mcp.http_client import DROPPED, ProbeHttpClient
from resources.mcp.reasons import CheckAborted, Reason, TransportCode
from resources.mcp.wire import RpcResponse

STATELESS_REVISION = "2026-07-28"
SESSION_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

_UNSUPPORTED_REVISION = -32022
_STATELESS_ERRORS = (-32020, -32021, _UNSUPPORTED_REVISION)
_LOOKS_LIKE_A_REVISION = re.compile(r"(DRAFT-)?[0-9][0-9.v-]{0,15}")


@dataclass(frozen=True, slots=True)
class ConnectedServer:
    channel: Channel
    offers_tools: bool


class Handshake:
    def __init__(
        self, client: ProbeHttpClient, http: HttpChannel, streams: AsyncExitStack, findings: ProbeFindings
    ) -> None:
        self._client = client
        self._http = http
        self._streams = streams
        self._findings = findings

    async def perform(self) -> ConnectedServer | RpcResponse:
        """An open channel, or the answer that best explains why there is none."""
        self._http.is_stateless, self._http.revision = True, STATELESS_REVISION
        try:
            discovery = await self._http.call("server/discover", {})
        except CheckAborted as aborted:
            # Some older servers crash or fall silent at a method that they do not know.
            if aborted.reason != DROPPED and aborted.reason.key not in (
                TransportCode.REPLY_BROKEN,
                TransportCode.OUT_OF_TIME,
            ):
                raise
            if _is_progress(outcome := await self._fall_back(SESSION_REVISIONS[0])):
                return outcome
            raise

        self._note_transport(discovery)
        offered = _offered_revisions(discovery)
        older = next((revision for revision in SESSION_REVISIONS if revision in offered), None)
        if discovery.result and offered and (STATELESS_REVISION in offered or not older):
            self._agree(self._http, STATELESS_REVISION if STATELESS_REVISION in offered else offered[0])
            self._findings.verified(CheckId.DISCOVERY_HANDSHAKE, method="server/discover")
            return ConnectedServer(self._http, _offers_tools(discovery))
        if discovery.status == 400 and discovery.error_code in _STATELESS_ERRORS and not older:
            if discovery.error_code == _UNSUPPORTED_REVISION:
                self._findings.failed(CheckId.PROTOCOL_REVISION, Reason(VerdictCode.REVISION_UNKNOWN))
            return discovery
        outcome = await self._fall_back(older or SESSION_REVISIONS[0])
        return discovery if discovery.challenges and not _is_progress(outcome) else outcome

    async def _fall_back(self, offer: str) -> ConnectedServer | RpcResponse:
        self._http.is_stateless, self._http.revision = False, None
        outcome = await self._initialize(self._http, offer)
        if isinstance(outcome, ConnectedServer) or not _may_be_sse(outcome):
            return outcome
        try:
            stream = await SseChannel.open(self._client, self._http.url, self._streams)
        except CheckAborted as aborted:
            if aborted.reason.key not in (TransportCode.REDIRECT_NOT_FOLLOWED, TransportCode.OUT_OF_REDIRECTS):
                raise
            return outcome  # A web site, sending its visitors elsewhere.
        if isinstance(stream, RpcResponse) and not stream.challenges:
            return outcome
        self._answered_on("sse")
        return stream if isinstance(stream, RpcResponse) else await self._initialize(stream, offer)

    async def _initialize(self, channel: HttpChannel | SseChannel, offer: str) -> ConnectedServer | RpcResponse:
        params = {"protocolVersion": offer, "capabilities": {}, "clientInfo": self._http.client_info}
        answer = await channel.call("initialize", params)
        self._note_transport(answer)
        if not answer.result.keys() & {"protocolVersion", "capabilities", "serverInfo"}:
            return answer
        self._agree(channel, answer.result.get("protocolVersion"))
        receipt = await channel.notify("notifications/initialized")
        if receipt.challenges:
            return receipt
        if receipt.is_success:
            self._findings.verified(CheckId.DISCOVERY_HANDSHAKE, method="initialize")
        else:  # Such a server usually lists its tools all the same.
            self._findings.failed(CheckId.DISCOVERY_HANDSHAKE, receipt.failure_reason)
        return ConnectedServer(channel, _offers_tools(answer))

    def _agree(self, channel: HttpChannel | SseChannel, revision: Any) -> None:
        if isinstance(revision, str) and _LOOKS_LIKE_A_REVISION.fullmatch(revision):
            channel.revision = self._findings.revision = revision
        if revision in (STATELESS_REVISION, *SESSION_REVISIONS):
            self._findings.verified(CheckId.PROTOCOL_REVISION)
        else:
            self._findings.failed(CheckId.PROTOCOL_REVISION, Reason(VerdictCode.REVISION_UNKNOWN))

    def _note_transport(self, answer: RpcResponse) -> None:
        if (answer.message or answer.challenges) and not self._findings.transport:
            self._answered_on("streamable-http")

    def _answered_on(self, transport: Transport) -> None:
        self._findings.transport = transport
        self._findings.verified(CheckId.TRANSPORT_TYPE, transport=transport)


def _is_progress(outcome: ConnectedServer | RpcResponse) -> bool:
    return isinstance(outcome, ConnectedServer) or bool(outcome.challenges)


def _offered_revisions(discovery: RpcResponse) -> list[Any]:
    offered = discovery.result.get("supportedVersions") or member(member(discovery.error, "data"), "supported")
    return offered if isinstance(offered, list) else []


def _offers_tools(answer: RpcResponse) -> bool:
    return member(answer.result.get("capabilities"), "tools") not in (None, False)


def _may_be_sse(refusal: RpcResponse) -> bool:
    return refusal.is_endpoint_stream or refusal.status in (400, 404, 405, 406, 415, 501)
