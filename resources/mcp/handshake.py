"""Finding out how a server wants to be spoken to: `server/discover`, then `initialize`, then HTTP+SSE."""

import re
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from resources.javascript import member
from resources.mcp.channels import CLIENT, Channel, HttpChannel, SseChannel
from resources.mcp.findings import Findings
from resources.mcp.guest import DROPPED, Guest
from resources.mcp.observation import Check, Transport
from resources.mcp.reasons import Halt, Reason, Why
from resources.mcp.wire import Answer

STATELESS_REVISION = "2026-07-28"
SESSION_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

_UNSUPPORTED_REVISION = -32022
_STATELESS_ERRORS = (-32020, -32021, _UNSUPPORTED_REVISION)
_LOOKS_LIKE_A_REVISION = re.compile(r"(DRAFT-)?[0-9][0-9.v-]{0,15}")


@dataclass(frozen=True, slots=True)
class Greeted:
    channel: Channel
    offers_tools: bool


class Handshake:
    def __init__(self, guest: Guest, http: HttpChannel, streams: AsyncExitStack, findings: Findings) -> None:
        self._guest = guest
        self._http = http
        self._streams = streams
        self._findings = findings

    async def perform(self) -> Greeted | Answer:
        """An open channel, or the answer that best explains why there is none."""
        self._http.is_stateless, self._http.revision = True, STATELESS_REVISION
        try:
            discovery = await self._http.call("server/discover", {})
        except Halt as halt:
            # Some older servers crash or fall silent at a method that they do not know.
            if halt.reason != DROPPED and halt.reason.key not in (Why.REPLY_BROKEN, Why.OUT_OF_TIME):
                raise
            if _is_progress(outcome := await self._fall_back(SESSION_REVISIONS[0])):
                return outcome
            raise

        self._note_transport(discovery)
        offered = _offered_revisions(discovery)
        older = next((revision for revision in SESSION_REVISIONS if revision in offered), None)
        if discovery.result and offered and (STATELESS_REVISION in offered or not older):
            self._agree(self._http, STATELESS_REVISION if STATELESS_REVISION in offered else offered[0])
            self._findings.verified(Check.DISCOVERY_HANDSHAKE, method="server/discover")
            return Greeted(self._http, _offers_tools(discovery))
        if discovery.status == 400 and discovery.error_code in _STATELESS_ERRORS and not older:
            if discovery.error_code == _UNSUPPORTED_REVISION:
                self._findings.failed(Check.PROTOCOL_REVISION, Reason(Why.REVISION_UNKNOWN))
            return discovery
        outcome = await self._fall_back(older or SESSION_REVISIONS[0])
        return discovery if discovery.challenges and not _is_progress(outcome) else outcome

    async def _fall_back(self, offer: str) -> Greeted | Answer:
        self._http.is_stateless, self._http.revision = False, None
        outcome = await self._initialize(self._http, offer)
        if isinstance(outcome, Greeted) or not _may_be_sse(outcome):
            return outcome
        try:
            stream = await SseChannel.open(self._guest, self._http.url, self._streams)
        except Halt as halt:
            if halt.reason.key not in (Why.REDIRECT_NOT_FOLLOWED, Why.OUT_OF_REDIRECTS):
                raise
            return outcome  # A web site, sending its visitors elsewhere.
        if isinstance(stream, Answer) and not stream.challenges:
            return outcome
        self._answered_on("sse")
        return stream if isinstance(stream, Answer) else await self._initialize(stream, offer)

    async def _initialize(self, channel: HttpChannel | SseChannel, offer: str) -> Greeted | Answer:
        answer = await channel.call("initialize", {"protocolVersion": offer, "capabilities": {}, "clientInfo": CLIENT})
        self._note_transport(answer)
        if not answer.result.keys() & {"protocolVersion", "capabilities", "serverInfo"}:
            return answer
        self._agree(channel, answer.result.get("protocolVersion"))
        receipt = await channel.notify("notifications/initialized")
        if receipt.challenges:
            return receipt
        if receipt.is_success:
            self._findings.verified(Check.DISCOVERY_HANDSHAKE, method="initialize")
        else:  # Such a server usually lists its tools all the same.
            self._findings.failed(Check.DISCOVERY_HANDSHAKE, receipt.complaint)
        return Greeted(channel, _offers_tools(answer))

    def _agree(self, channel: HttpChannel | SseChannel, revision: Any) -> None:
        if isinstance(revision, str) and _LOOKS_LIKE_A_REVISION.fullmatch(revision):
            channel.revision = self._findings.revision = revision
        if revision in (STATELESS_REVISION, *SESSION_REVISIONS):
            self._findings.verified(Check.PROTOCOL_REVISION)
        else:
            self._findings.failed(Check.PROTOCOL_REVISION, Reason(Why.REVISION_UNKNOWN))

    def _note_transport(self, answer: Answer) -> None:
        if (answer.message or answer.challenges) and not self._findings.transport:
            self._answered_on("streamable-http")

    def _answered_on(self, transport: Transport) -> None:
        self._findings.transport = transport
        self._findings.verified(Check.TRANSPORT_TYPE, transport=transport)


def _is_progress(outcome: Greeted | Answer) -> bool:
    return isinstance(outcome, Greeted) or bool(outcome.challenges)


def _offered_revisions(discovery: Answer) -> list[Any]:
    offered = discovery.result.get("supportedVersions") or member(member(discovery.error, "data"), "supported")
    return offered if isinstance(offered, list) else []


def _offers_tools(answer: Answer) -> bool:
    return member(answer.result.get("capabilities"), "tools") not in (None, False)


def _may_be_sse(refusal: Answer) -> bool:
    return refusal.is_endpoint_stream or refusal.status in (400, 404, 405, 406, 415, 501)
