"""Finding the response to one JSON-RPC request in whatever a server sends."""

import codecs
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from resources import javascript
from resources.mcp.headers import AuthChallenge, parse_challenges
from resources.mcp.reasons import CheckAborted, Reason, TransportCode
from resources.mcp.reply import HttpReply
from resources.mcp.sse import EventParser, ServerSentEvent

Message = dict[str, Any]
RequestHandler = Callable[[Message], Awaitable[None]]

MAX_EVENTS = 5_000
_EARLY_PARSES = 3
_REFUSING_STATUSES = {402: TransportCode.PAYMENT_REQUIRED, 403: TransportCode.FORBIDDEN, 451: TransportCode.FORBIDDEN}


@dataclass(frozen=True, slots=True)
class RpcResponse:
    """What came back for one request."""

    status: int
    message: Mapping[str, Any] | None = None
    challenges: list[AuthChallenge] = field(default_factory=list)
    is_endpoint_stream: bool = False
    """The server opened an HTTP+SSE session instead of answering."""

    @classmethod
    def without_body(cls, reply: HttpReply) -> "RpcResponse":
        header = reply.headers.get("www-authenticate", "") if reply.status == 401 else ""
        return cls(reply.status, challenges=parse_challenges(header))

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def needs_credentials(self) -> bool:
        return self.status == 401

    @property
    def is_refusal(self) -> bool:
        """The server will not talk to us, which says nothing of how it treats those whom it admits."""
        return self.needs_credentials or self.status in _REFUSING_STATUSES

    @property
    def result(self) -> dict[str, Any]:
        """Empty unless the request succeeded."""
        result = javascript.member(self.message, "result")
        return result if self.is_success and isinstance(result, dict) else {}

    @property
    def error(self) -> Any:
        return javascript.member(self.message, "error")

    @property
    def error_code(self) -> int | None:
        code = javascript.member(self.error, "code")
        return int(code) if javascript.is_number(code) and abs(code) < 2**31 else None

    @property
    def failure_reason(self) -> Reason:
        """Why this is not the result that was asked for."""
        if self.needs_credentials:
            return Reason(TransportCode.CREDENTIAL_REQUIRED)
        if self.is_refusal:
            return Reason(_REFUSING_STATUSES[self.status], {"status": self.status})
        if self.error_code is not None:
            return Reason(TransportCode.RPC_ERROR, {"code": self.error_code, "status": self.status})
        if not self.is_success:
            return Reason(TransportCode.HTTP_ERROR, {"status": self.status})
        return Reason(TransportCode.NOT_JSONRPC if self.message is None else TransportCode.RESULT_MALFORMED)


def parse_json(data: bytes) -> Any:
    """The value, or None if `data` is not JSON."""
    try:
        return javascript.parse(data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        if isinstance(error.__context__, RecursionError):
            raise CheckAborted(TransportCode.OUT_OF_BYTES, limit="depth") from None
        return None


def find_response(document: Any, request_id: int) -> Message | None:
    """The response in a message or a batch. Only one request is ever open, so an error with any id is its answer."""
    messages = document if isinstance(document, list) else [document]
    responses = [message for message in messages if isinstance(message, dict) and "method" not in message]
    for response in responses:
        if response.get("id") in (request_id, str(request_id)) and ("result" in response or "error" in response):
            return response
    return next((response for response in responses if response.get("error") and "jsonrpc" in response), None)


async def response_in_event(event: ServerSentEvent, request_id: int, on_request: RequestHandler) -> Message | None:
    """The event may instead hold a request of the server's, which may wait for an answer before it gives its own."""
    document = parse_json(event.data)
    if isinstance(document, dict) and "method" in document and isinstance(document.get("id"), str | int | float):
        await on_request(document)
    return find_response(document, request_id)


class EventStream:
    def __init__(self, reply: HttpReply, start: bytes = b"") -> None:
        self.parser = EventParser()
        self._reply = reply
        self._ready = deque(self.parser.feed(start) if start else ())
        self._has_ended = False
        self._count = 0

    async def next(self) -> ServerSentEvent | None:
        while not self._ready and not self._has_ended:
            chunk = await self._reply.read()
            self._has_ended = not chunk
            self._ready.extend(self.parser.feed(chunk))
        self._count += 1
        if self._count > MAX_EVENTS:
            raise CheckAborted(TransportCode.OUT_OF_BYTES, limit="events")
        return self._ready.popleft() if self._ready else None


class StreamEnded(CheckAborted):
    """An event stream ended before the response. It can be resumed if it carried an event id."""

    def __init__(self, parser: EventParser) -> None:
        super().__init__(TransportCode.REPLY_BROKEN)
        self.last_id = parser.last_id
        self.retry_seconds = parser.retry_seconds


async def read_answer(reply: HttpReply, request_id: int, on_request: RequestHandler) -> RpcResponse:
    """Read as far as the response and no further. The body decides its format, as Content-Type is often wrong."""
    if reply.status == 401:
        return RpcResponse.without_body(reply)
    start = await _first_bytes(reply)
    if start.startswith((b"{", b"[")):
        return RpcResponse(reply.status, find_response(await _read_json(reply, start), request_id))
    if start.startswith(b"<"):
        return RpcResponse(reply.status)

    events = EventStream(reply, start)
    try:
        while event := await events.next():
            if event.type == "endpoint":
                return RpcResponse(reply.status, is_endpoint_stream=True)
            if response := await response_in_event(event, request_id, on_request):
                return RpcResponse(reply.status, response)
    except CheckAborted as aborted:
        if aborted.reason.key != TransportCode.REPLY_BROKEN:
            raise
        raise StreamEnded(events.parser) from aborted
    if reply.is_success and "text/event-stream" in reply.headers.get("content-type", "").lower():
        raise StreamEnded(events.parser)
    return RpcResponse(reply.status)


async def _first_bytes(reply: HttpReply) -> bytes:
    """The body from its first character that is not white space or a byte-order mark."""
    start = b""
    while codecs.BOM_UTF8.startswith(start) and (chunk := await reply.read()):
        start = (start + chunk).removeprefix(codecs.BOM_UTF8).lstrip()
    return start


async def _read_json(reply: HttpReply, start: bytes) -> Any:
    body, chunk = bytearray(start), start
    # A body of unstated length may never be closed, so try it when it looks whole; but not often, as tries are costly.
    tries = 0 if "content-length" in reply.headers else _EARLY_PARSES
    while chunk:
        if tries and chunk.rstrip().endswith((b"}", b"]")):
            tries -= 1
            if (document := parse_json(bytes(body))) is not None:
                return document
        chunk = await reply.read()
        body += chunk
    return parse_json(bytes(body))
