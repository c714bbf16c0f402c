"""Reading a reply's body within the check's budget, however it is chunked or compressed."""

import zlib
from contextlib import suppress

import anyio
import httpx

from resources.mcp.budget import ProbeBudget
from resources.mcp.reasons import CheckAborted, TransportCode

DRAIN_SECONDS = 0.05

_PIECES_PER_CHUNK = 10
_SEPARATORS = b",[{\r\n"
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_INFLATE_STEP = 2**18


class RemainingBudget:
    """What is left of a check's bytes and pieces."""

    def __init__(self, budget: ProbeBudget) -> None:
        self._bytes = budget.body_bytes
        self._pieces = budget.pieces

    def spend(self, chunk: bytes, wire_size: int) -> None:
        self._bytes -= max(len(chunk), wire_size)
        self._pieces -= _PIECES_PER_CHUNK + len(chunk) - len(chunk.translate(None, _SEPARATORS))
        if self._bytes < 0 or self._pieces < 0:
            raise CheckAborted(TransportCode.OUT_OF_BYTES, limit="bytes" if self._bytes < 0 else "pieces")


class HttpReply:
    def __init__(self, url: httpx.URL, response: httpx.Response, remaining: RemainingBudget) -> None:
        self.url = url
        self.status = response.status_code
        self.headers = httpx.Headers(response.headers.raw, encoding="latin-1")
        self._response = response
        self._remaining = remaining
        # httpx would inflate a whole chunk at once, with no limit on the result.
        self._chunks = response.aiter_raw()
        compressed = self.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate")
        self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB) if compressed else None
        self._inflater_is_full = False

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    async def read(self) -> bytes:
        """The next part of the body, or nothing at its end."""
        try:
            return await (self._inflate(self._inflater) if self._inflater else self._read_plain())
        except (httpx.TransportError, OSError, zlib.error) as error:
            raise CheckAborted(TransportCode.REPLY_BROKEN) from error

    async def read_all(self) -> bytes:
        body = bytearray()
        while chunk := await self.read():
            body += chunk
        return bytes(body)

    async def drain(self) -> None:
        """Wait a moment for the body's end, which saves the next request a new connection and TLS handshake."""
        if not self._response.is_closed:
            with anyio.move_on_after(DRAIN_SECONDS), suppress(httpx.TransportError, OSError):
                for _ in range(3):
                    await anext(self._chunks, None)

    async def close(self) -> None:
        await self._response.aclose()

    async def _read_plain(self) -> bytes:
        chunk = await anext(self._chunks, b"")
        self._remaining.spend(chunk, len(chunk))
        return chunk

    async def _inflate(self, inflater: "zlib._Decompress") -> bytes:
        while not inflater.eof:
            received = b""
            if self._inflater_is_full:
                await anyio.lowlevel.checkpoint()
            elif not (received := await anext(self._chunks, b"")):
                break
            chunk = inflater.decompress(inflater.unconsumed_tail + received, _INFLATE_STEP)
            self._inflater_is_full = len(chunk) == _INFLATE_STEP
            self._remaining.spend(chunk, len(received))
            if chunk:
                return chunk
        return b""
