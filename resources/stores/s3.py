"""R2, or any S3 server."""

import weakref
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass
from uuid import uuid4

import tenacity
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConnectTimeoutError,
    EndpointConnectionError,
    ParamValidationError,
)

from resources.errors import (
    EdgekeeperError,
    NotWrittenError,
    ObjectRefusedError,
    ObjectTooLargeError,
    StoreError,
    UsageError,
)
from resources.settings import setting_name
from resources.stores.base import (
    Content,
    Fetched,
    Level,
    Listed,
    ObjectWrite,
    OnPage,
    OnRead,
    Store,
    Traits,
    changed_meanwhile,
)
from resources.stores.metadata import NO_METADATA, Metadata, encoded, from_headers
from resources.stores.s3_listing import MOST_CHAINS, ListingPage, PrefixListing, parse_page, unquoted
from resources.stores.s3_reader import S3Reader, S3Reply
from resources.stores.s3_signer import S3Keys

KEYS_PER_DELETE = 1000
_FAILURES_IN_A_ROW = 100  # After this many the bucket is down, and waiting on each object in turn helps nobody.
_BAD_CREDENTIALS = {
    "InvalidAccessKeyId",
    "SignatureDoesNotMatch",
    "AccessDenied",
    "Unauthorized",
    "HTTP 401",
    "HTTP 403",
}


class S3Bucket(Store):
    traits = Traits(bills_listings=True, takes_conditions=True)
    writes_at_once = 32

    def __init__(self, name: str, *, endpoint: str, key_id: str, secret: str, concurrency: int = 256) -> None:
        self.name = name
        self._endpoint = endpoint.rstrip("/")
        self.identity = f"{self._endpoint}/{name}"
        self._keys = S3Keys(key_id, secret)
        self._concurrency = concurrency
        self._proxy = _proxy_for(self._endpoint)
        self._idle: list[S3Reader] = []
        weakref.finalize(self, _close_all, self._idle)

    def scan(self, prefixes: Iterable[str], on_page: OnPage) -> None:
        self._list_all(prefixes, on_page, {})

    def scan_level(self, prefix: str, on_page: OnPage) -> list[str]:
        return self._list_all((), on_page, {prefix: on_page})[prefix]

    def scan_beside_levels(self, prefixes: Iterable[str], on_page: OnPage, parents: Iterable[str]) -> dict[str, Level]:
        objects: dict[str, list[Listed]] = {parent: [] for parent in parents}
        folders = self._list_all(prefixes, on_page, {parent: found.extend for parent, found in objects.items()})
        return {parent: (folders[parent], found) for parent, found in objects.items()}

    def read_many(self, keys: Collection[str], on_read: OnRead) -> None:
        self._fetch_many(keys, on_read, S3Reader.get)

    def describe_many(self, keys: Collection[str], on_read: OnRead) -> None:
        self._fetch_many(keys, on_read, _head)

    def _fetch_many(
        self, keys: Collection[str], on_read: OnRead, send: Callable[[S3Reader, str], Awaitable[S3Reply]]
    ) -> None:
        failures = 0

        async def read(key: str) -> None:
            nonlocal failures
            outcome: Fetched | StoreError | None
            try:
                outcome = _fetched(await send(reader, key))
            except StoreError as error:
                outcome = error
            has_failed = isinstance(outcome, StoreError) and not isinstance(outcome, ObjectTooLargeError)
            failures = failures + 1 if has_failed else 0
            if failures >= _FAILURES_IN_A_ROW:
                raise self._failure("read", str(outcome))
            on_read(key, outcome)

        with self._reader() as reader:
            reader.each(keys, read)

    def stat(self, keys: Collection[str]) -> dict[str, Listed]:
        found = super().stat(keys)

        async def ask_by_name(key: str) -> None:
            reply = await reader.head(key)
            if reply.status == 200:
                found[key] = _described(key, reply)
            elif reply.status != 404:
                raise self._failure("read", reply.code)

        with self._reader() as reader:  # R2 may list these under another spelling.
            reader.each({key for key in keys if key not in found and not key.isascii()}, ask_by_name)
        return found

    def etag(self, listed: Listed) -> str:
        return listed.version

    def put(self, key: str, body: bytes, metadata: Metadata = NO_METADATA) -> str:
        return unquoted(self._write("put_object", **_put_arguments(key, Content(body, metadata)))["ETag"])

    def replace(self, write: ObjectWrite) -> str:
        """R2 cannot delete on a condition, and an ETag misses a change of metadata. Those are looked at just before."""
        if write.before and (not write.after or write.before.metadata.custom):
            try:
                found = self.describe(write.key)
            except StoreError as error:
                raise NotWrittenError(str(error)) from None
            custom = found and (found.metadata or NO_METADATA).custom
            if not found or (found.etag, custom) != (write.etag, write.before.metadata.custom):
                raise changed_meanwhile()
        if not write.after:
            self._write_once("delete_object", Key=write.key)
            return ""
        condition = {"IfMatch": f'"{write.etag}"'} if write.before else {"IfNoneMatch": "*"}
        return unquoted(self._write_once("put_object", **_put_arguments(write.key, write.after), **condition)["ETag"])

    def honours_conditions(self) -> bool:
        key, empty = f"edgekeeper-preflight/{uuid4()}", Content(b"", NO_METADATA)
        try:
            self.replace(ObjectWrite(key, empty, empty, "0" * 32))
        except NotWrittenError as error:
            if str(error) != str(changed_meanwhile()):
                raise
            return True
        self.delete([key])
        return False

    def delete(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), KEYS_PER_DELETE):
            objects = [{"Key": key} for key in keys[start : start + KEYS_PER_DELETE]]
            if errors := self._write("delete_objects", Delete={"Objects": objects, "Quiet": True}).get("Errors"):
                raise self._failure("written", errors[0]["Code"])

    def close(self) -> None:
        _close_all(self._idle)

    def _list_all(self, prefixes: Iterable[str], on_page: OnPage, levels: dict[str, OnPage]) -> dict[str, list[str]]:
        async def fetch(query: Mapping[str, str]) -> ListingPage:
            reply = await reader.list_page({**query, "list-type": "2", "encoding-type": "url"})
            if reply.status != 200:
                raise StoreError(reply.code)
            return parse_page(reply.body)

        async def run(listing: PrefixListing) -> None:
            try:
                await listing.run(lambda: min(MOST_CHAINS, self._concurrency) // len(unfinished))
            except StoreError as error:
                raise self._failure("listed", str(error)) from None
            unfinished.remove(listing)

        tops = {top: PrefixListing(fetch, {"prefix": top, "delimiter": "/"}, levels[top]) for top in levels}
        listings = [*tops.values(), *(PrefixListing(fetch, {"prefix": prefix}, on_page) for prefix in prefixes)]
        unfinished = set(listings)
        with self._reader() as reader:
            reader.each(listings, run)
        return {top: sorted(listing.folders) for top, listing in tops.items()}

    @contextmanager
    def _reader(self) -> Iterator[S3Reader]:
        try:
            reader = self._idle.pop()
        except IndexError:
            reader = S3Reader(self.identity, self._keys, self._concurrency, self._proxy)
        try:
            yield reader
        finally:
            self._idle.append(reader)

    def _write(self, operation: str, **arguments: Any) -> Any:
        try:
            return getattr(self._client, operation)(Bucket=self.name, **arguments)
        except (ClientError, BotoCoreError) as error:
            raise self._failure("written", _cause(error)[0]) from None

    def _write_once(self, operation: str, **arguments: Any) -> Any:
        """Repeated only if it surely failed: after a lost reply, a second try could undo the app's next write."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_turned_away),
            wait=tenacity.wait_exponential_jitter(multiplier=0.25, jitter=0.25),
            stop=tenacity.stop_after_attempt(5),
            reraise=True,
        )
        try:
            return retrying(getattr(self._single_try_client, operation), Bucket=self.name, **arguments)
        except (ClientError, BotoCoreError) as error:
            cause, status = _cause(error)
            if status in (409, 412) or cause == "NoSuchKey":
                raise changed_meanwhile() from None
            failure = self._failure("written", cause)
            if isinstance(failure, UsageError) or not (_is_turned_away(error) or 400 <= status < 500):
                raise failure from None
            raise (NotWrittenError if _is_turned_away(error) else ObjectRefusedError)(str(failure)) from None

    @cached_property
    def _client(self) -> Any:
        return self._new_client(attempts=6)

    @cached_property
    def _single_try_client(self) -> Any:
        return self._new_client(attempts=1)

    def _new_client(self, attempts: int) -> Any:
        import boto3
        from botocore.config import Config

        config = Config(
            s3={"addressing_style": "path"},
            retries={"mode": "standard", "total_max_attempts": attempts},
            max_pool_connections=32,
            proxies=dict.fromkeys(("http", "https"), self._proxy) if self._proxy else {},
            # R2 has answered boto3's default checksums as it does bad credentials.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        session = boto3.Session(*self._keys, region_name="auto")
        return session.client("s3", endpoint_url=self._endpoint, config=config)

    def _failure(self, verb: str, cause: str) -> EdgekeeperError:
        said = f"Bucket {self.name} could not be {verb} at {self._endpoint}: {cause}."
        if cause == "NoSuchBucket":
            return UsageError(f"{said} It does not exist: check {setting_name('bucket')}.")
        if cause in _BAD_CREDENTIALS:
            return UsageError(f"{said} Check EDGEKEEPER_R2__ACCESS_KEY_ID, its secret and its permissions.")
        return StoreError(said)


def _put_arguments(key: str, content: Content) -> dict[str, Any]:
    custom = {name: encoded(value) for name, value in (content.metadata.custom or {}).items()}
    http = {name.title().replace("_", ""): value for name, value in content.metadata.http.items()}
    return {"Key": key, "Body": content.body, "Metadata": custom, **http}


def _cause(error: BaseException) -> tuple[str, int]:
    """With the reply's status, or 0 if none came."""
    if not isinstance(error, ClientError):
        return type(error).__name__, 400 if isinstance(error, ParamValidationError) else 0
    return error.response["Error"]["Code"], error.response["ResponseMetadata"]["HTTPStatusCode"]


def _is_turned_away(error: BaseException) -> bool:
    return isinstance(error, EndpointConnectionError | ConnectTimeoutError) or _cause(error)[1] in (429, 503)


def _proxy_for(endpoint: str) -> str | None:
    """Worked out once. aiohttp's own `trust_env` would read the variables and .netrc in a thread for each request."""
    address, proxies = urlsplit(endpoint), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _described(key: str, head: S3Reply) -> Listed:
    uploaded = int(parsedate_to_datetime(head.headers["Last-Modified"]).timestamp()) * 1000
    return Listed(key, int(head.headers["Content-Length"]), uploaded, unquoted(head.headers["ETag"]))


async def _head(reader: S3Reader, key: str) -> S3Reply:
    """A reply to HEAD has no body to say why it failed, and so cannot prove an absence."""
    reply = await reader.head(key)
    return reply if reply.status == 200 else await reader.get(key)


def _fetched(reply: S3Reply) -> Fetched | None:
    if reply.status == 200:
        etag = unquoted(reply.headers.get("ETag", ""))
        metadata, modified = from_headers(reply.headers.items()), reply.headers.get("Last-Modified", "")
        size = None if reply.body else int(reply.headers.get("Content-Length", 0))
        return Fetched(reply.body, etag, etag, metadata, modified, size)
    if reply.code == "NoSuchKey":  # Any other 404 is a missing bucket or a proxy's, and no proof of absence.
        return None
    raise StoreError(reply.code)


def _close_all(readers: list[S3Reader]) -> None:
    while readers:
        readers.pop().close()
