"""An incremental parser for server-sent events. The result does not depend on where chunks end."""

import codecs
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ServerSentEvent:
    type: str
    data: bytes


class EventParser:
    def __init__(self) -> None:
        self.last_id: str | None = None
        self.retry_seconds = 0.0
        self._line = bytearray()
        self._after_carriage_return = False
        self._is_first_line = True
        self._type = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[ServerSentEvent]:
        """The events that `chunk` completes. An empty chunk ends the stream, and with it an unfinished event."""
        chunk = chunk or b"\n\n\n"
        lines = chunk.removeprefix(b"\n") if self._after_carriage_return else chunk
        self._after_carriage_return = chunk.endswith(b"\r")
        events = []
        for part in lines.splitlines(keepends=True):
            self._line += part
            if part.endswith((b"\n", b"\r")):
                line = bytes(self._line).rstrip(b"\r\n")
                self._line.clear()
                if event := self._take(line):
                    events.append(event)
        return events

    def _take(self, line: bytes) -> ServerSentEvent | None:
        if self._is_first_line:
            line, self._is_first_line = line.removeprefix(codecs.BOM_UTF8), False
        if not line:
            event = ServerSentEvent(self._type.decode(errors="replace") or "message", b"\n".join(self._data))
            self._type, self._data = b"", []
            return event if event.data else None
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data.append(value)
        elif name == b"event":
            self._type = value.strip()
        elif name == b"id" and b"\0" not in value:
            self.last_id = value.strip().decode("latin-1") or None
        elif name == b"retry" and value.isdigit():
            self.retry_seconds = float(value) / 1000
        return None
