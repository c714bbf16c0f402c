"""Signed GET and HEAD requests to an S3 server, hundreds at once.

boto3's client spends about a millisecond of CPU on each request. aiohttp on uvloop takes a tenth of that and, unlike
object-store libraries, leaves keys exactly as they are.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import aiohttp
import tenacity
import uvloop
import yarl

from resources.errors import TransientStoreError
from resources.stores.base import MAX_BYTES_IN_FLIGHT, MAX_OBJECT_BYTES, too_large
from resources.stores.s3_signer import S3Keys, S3Signer

Item = TypeVar("Item")
_ReadBody = Callable[[aiohttp.ClientResponse], Awaitable[bytes]]

_ATTEMPTS = 6
_FEWEST_IN_FLIGHT = 4
_BUFFER_BYTES = 64 * 2**10  # Of each connection. A body this small has arrived with its headers.


class S3Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_transformed(self) -> bool:
        return self.headers.get("ETag", "").startswith("W/")

    @property
    def code(self) -> str:
        found = re.search(rb"<Code>(\w{1,60})</Code>", self.body)
        return found[1].decode() if found else f"HTTP {self.status}"


def _path(key: str) -> str:
    """A server resolves `.` and `..` in a path, unless the slashes are escaped."""
    return quote(key, safe="/" if {".", ".."}.isdisjoint(key.split("/")) else "")


class _ByteAllowance:
    """A body that does not fit yet stays with the server, which TCP holds back."""

    def __init__(self) -> None:
        self._free, self._freed = MAX_BYTES_IN_FLIGHT, asyncio.Event()

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        while size > self._free:
            self._freed.clear()
            await self._freed.wait()
        self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._freed.set()


class S3Reader:
    """An event loop and its connections, for one thread at a time."""

    def __init__(self, bucket_url: str, keys: S3Keys, concurrency: int, proxy: str | None) -> None:
        self._bucket, self._proxy = yarl.URL(bucket_url), proxy
        self._allowance = _ByteAllowance()
        self._signer = S3Signer(keys, self._bucket.host_port_subcomponent or "")
        self._concurrency = self._in_flight = concurrency
        self._loop = uvloop.new_event_loop()
        self._session = self._loop.run_until_complete(self._open())

    def each(self, items: Iterable[Item], work: Callable[[Item], Awaitable[None]]) -> None:
        """Do the work for every item, with fewer at once whenever the server pushes back."""
        items = list(items)
        remaining = iter(items)
        self._in_flight = self._concurrency

        async def worker(number: int) -> None:
            for item in remaining:
                await work(item)
                while number >= self._in_flight and remaining.__length_hint__():  # type: ignore[attr-defined]
                    await asyncio.sleep(0.1)

        workers = [self._loop.create_task(worker(number)) for number in range(min(self._concurrency, len(items)))]
        if not workers:
            return
        try:
            self._loop.run_until_complete(asyncio.gather(*workers))
        finally:
            for task in workers:
                task.cancel()
            self._loop.run_until_complete(asyncio.gather(*workers, return_exceptions=True))

    async def get(self, key: str) -> S3Reply:
        return await self._as_stored("GET", key, self._object_body)

    async def head(self, key: str) -> S3Reply:
        return await self._as_stored("HEAD", key, aiohttp.ClientResponse.read)

    async def list_page(self, query: Mapping[str, str]) -> S3Reply:
        escaped = urlencode(sorted(query.items()), quote_via=quote)
        return await self._send("GET", yarl.URL(f"{self._bucket}?{escaped}", encoded=True), aiohttp.ClientResponse.read)

    def close(self) -> None:
        self._loop.run_until_complete(self._session.close())
        self._loop.close()

    async def _as_stored(self, method: str, key: str, read_body: _ReadBody) -> S3Reply:
        """R2 inflates a gzipped object for a client that does not accept gzip, and may compress for one that does.

        A weak ETag shows that it has done either.
        """
        url = self._bucket.with_path(f"{self._bucket.raw_path}/{_path(key)}", encoded=True)
        reply = await self._send(method, url, read_body)
        if reply.is_transformed:
            again = await self._send(method, url, read_body, accepted="gzip")
            return reply if again.is_transformed else again
        return reply

    async def _object_body(self, response: aiohttp.ClientResponse) -> bytes:
        expected = MAX_OBJECT_BYTES if response.content_length is None else response.content_length
        if expected <= _BUFFER_BYTES:
            return await response.read()
        if expected > MAX_OBJECT_BYTES:
            raise too_large()
        async with self._allowance.holding(expected):
            chunks, size = [], 0
            async for chunk in response.content.iter_any():
                chunks.append(chunk)
                if (size := size + len(chunk)) > MAX_OBJECT_BYTES:
                    raise too_large()
            return b"".join(chunks)

    async def _send(self, method: str, url: yarl.URL, read_body: _ReadBody, accepted: str = "identity") -> S3Reply:
        try:
            return await self._try(method, url, read_body, accepted)
        except TransientStoreError:  # Retrying has a cost that a first try need not pay.
            await asyncio.sleep(0.1)
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientStoreError),
            wait=tenacity.wait_exponential_jitter(multiplier=0.2, jitter=0.2),
            stop=tenacity.stop_after_attempt(_ATTEMPTS - 1),
            reraise=True,
        )
        reply: S3Reply = await retrying(self._try, method, url, read_body, accepted)
        return reply

    async def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            read_bufsize=_BUFFER_BYTES,
            proxy=self._proxy,
            timeout=aiohttp.ClientTimeout(sock_connect=15, sock_read=60),
        )

    async def _try(self, method: str, url: yarl.URL, read_body: _ReadBody, accepted: str) -> S3Reply:
        headers = self._signer.headers(method, url.raw_path, url.raw_query_string, int(time.time()))
        headers["Accept-Encoding"] = accepted
        try:
            async with self._session.request(method, url, headers=headers, allow_redirects=False) as response:
                reply = S3Reply(response.status, response.headers, await read_body(response))
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__  # The error's own text can hold the key.
        else:
            if reply.status < 500 and reply.status != 429:
                self._in_flight = min(self._concurrency, self._in_flight + 1)
                return reply
            cause = reply.code
        self._in_flight = max(min(_FEWEST_IN_FLIGHT, self._concurrency), self._in_flight // 2)
        raise TransientStoreError(cause)
