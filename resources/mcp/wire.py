"""Finding the response to one JSON-RPC request in whatever a server sends."""

import codecs
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from resources import javascript
from resources.mcp.headers import Challenge, parse_challenges
from resources.mcp.reasons import Halt, Reason, Why
from resources.mcp.reply import Reply
from resources.mcp.sse import Event, EventParser

Message = dict[str, Any]

MAX_EVENTS = 5_000
_EARLY_PARSES = 3


@dataclass(frozen=True, slots=True)
class Answer:
    """What came back for one request."""

    status: int
    message: Mapping[str, Any] | None = None
    challenges: list[Challenge] = field(default_factory=list)
    is_endpoint_stream: bool = False
    """The server opened an HTTP+SSE session instead of answering."""

    @classmethod
    def without_body(cls, reply: Reply) -> "Answer":
        header = reply.headers.get("www-authenticate", "") if reply.status == 401 else ""
        return cls(reply.status, challenges=parse_challenges(header))

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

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
    def complaint(self) -> Reason:
        """Why this is not the result that was asked for."""
        if self.status == 401:
            return Reason(Why.CREDENTIAL_REQUIRED if self.challenges else Why.CHALLENGE_MALFORMED)
        if self.error_code is not None:
            return Reason(Why.RPC_ERROR, {"code": self.error_code, "status": self.status})
        if not self.is_success:
            return Reason(Why.HTTP_ERROR, {"status": self.status})
        return Reason(Why.NOT_JSONRPC if self.message is None else Why.RESULT_MALFORMED)


def parse_json(data: bytes) -> Any:
    """The value, or None if `data` is not JSON."""
    try:
        return javascript.parse(data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        if isinstance(error.__context__, RecursionError):
            raise Halt(Why.OUT_OF_BYTES, limit="depth") from None
        return None


def find_response(document: Any, request_id: int) -> Message | None:
    """The response in a message or a batch. Only one request is ever open, so an error with any id is its answer."""
    messages = document if isinstance(document, list) else [document]
    responses = [message for message in messages if isinstance(message, dict) and "method" not in message]
    for response in responses:
        if response.get("id") in (request_id, str(request_id)) and ("result" in response or "error" in response):
            return response
    return next((response for response in responses if response.get("error") and "jsonrpc" in response), None)


class EventStream:
    def __init__(self, reply: Reply, start: bytes = b"") -> None:
        self.parser = EventParser()
        self._reply = reply
        self._ready = deque(self.parser.feed(start) if start else ())
        self._has_ended = False
        self._count = 0

    async def next(self) -> Event | None:
        while not self._ready and not self._has_ended:
            chunk = await self._reply.read()
            self._has_ended = not chunk
            self._ready.extend(self.parser.feed(chunk))
        self._count += 1
        if self._count > MAX_EVENTS:
            raise Halt(Why.OUT_OF_BYTES, limit="events")
        return self._ready.popleft() if self._ready else None


class StreamEnded(Halt):
    """An event stream ended before the response. It can be resumed if it carried an event id."""

    def __init__(self, parser: EventParser) -> None:
        super().__init__(Why.REPLY_BROKEN)
        self.last_id = parser.last_id
        self.retry_seconds = parser.retry_seconds


async def read_answer(reply: Reply, request_id: int) -> Answer:
    """Read as far as the response and no further. The body decides its format, as Content-Type is often wrong."""
    if reply.status == 401:
        return Answer.without_body(reply)
    start = await _first_bytes(reply)
    if start.startswith((b"{", b"[")):
        return Answer(reply.status, find_response(await _read_json(reply, start), request_id))
    if start.startswith(b"<"):
        return Answer(reply.status)

    events = EventStream(reply, start)
    try:
        while event := await events.next():
            if event.type == "endpoint":
                return Answer(reply.status, is_endpoint_stream=True)
            if response := find_response(parse_json(event.data), request_id):
                return Answer(reply.status, response)
    except Halt as halt:
        if halt.reason.key != Why.REPLY_BROKEN:
            raise
        raise StreamEnded(events.parser) from halt
    if reply.is_success and "text/event-stream" in reply.headers.get("content-type", "").lower():
        raise StreamEnded(events.parser)
    return Answer(reply.status)


async def _first_bytes(reply: Reply) -> bytes:
    """The body from its first character that is not white space or a byte-order mark."""
    start = b""
    while codecs.BOM_UTF8.startswith(start) and (chunk := await reply.read()):
        start = (start + chunk).removeprefix(codecs.BOM_UTF8).lstrip()
    return start


async def _read_json(reply: Reply, start: bytes) -> Any:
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
