"""Signed GET requests to an S3 server, hundreds at once.

boto3's client spends about a millisecond of CPU on each request. This path keeps botocore's signer and sends with
aiohttp, which costs a fifth of that and, unlike object-store libraries, leaves keys exactly as they are.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import aiohttp
import tenacity
import yarl
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from resources.errors import BucketError

Item = TypeVar("Item")

_ATTEMPTS = 6
_FEWEST_IN_FLIGHT = 4


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def code(self) -> str:
        found = re.search(rb"<Code>(\w{1,60})</Code>", self.body)
        return found[1].decode() if found else f"HTTP {self.status}"


class _PassingError(BucketError):
    pass


def _path(key: str) -> str:
    """A server resolves `.` and `..` in a path, unless the slashes are escaped."""
    return quote(key, safe="/" if {".", ".."}.isdisjoint(key.split("/")) else "")


class S3Reader:
    """An event loop and its connections, for one thread at a time."""

    def __init__(self, bucket_url: str, credentials: Credentials, concurrency: int) -> None:
        self._url = bucket_url
        self._signer = S3SigV4Auth(credentials, "s3", "auto")
        self._concurrency = self._in_flight = concurrency
        self._loop = asyncio.new_event_loop()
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

    async def get(self, key: str = "", query: Mapping[str, str] | None = None) -> Reply:
        url = f"{self._url}?{urlencode(query, quote_via=quote)}" if query else f"{self._url}/{_path(key)}"
        try:
            return await self._try(url)
        except _PassingError:  # Retrying has a cost that a first try need not pay.
            await asyncio.sleep(0.1)
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(_PassingError),
            wait=tenacity.wait_exponential_jitter(multiplier=0.2, jitter=0.2),
            stop=tenacity.stop_after_attempt(_ATTEMPTS - 1),
            reraise=True,
        )
        reply: Reply = await retrying(self._try, url)
        return reply

    def close(self) -> None:
        self._loop.run_until_complete(self._session.close())
        self._loop.close()

    async def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"Accept-Encoding": "identity"},  # A compressed reply has a weak ETag.
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(sock_connect=15, sock_read=60),
        )

    async def _try(self, url: str) -> Reply:
        request = AWSRequest("GET", url)
        self._signer.add_auth(request)
        address = yarl.URL(url, encoded=True)
        try:
            async with self._session.get(address, headers=request.headers.items(), allow_redirects=False) as response:
                reply = Reply(response.status, response.headers, await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__  # The error's own text can hold the key.
        else:
            if reply.status < 500 and reply.status != 429:
                self._in_flight = min(self._concurrency, self._in_flight + 1)
                return reply
            cause = reply.code
        self._in_flight = max(min(_FEWEST_IN_FLIGHT, self._concurrency), self._in_flight // 2)
        raise _PassingError(cause)
