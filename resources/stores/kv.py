"""A Workers KV namespace through its REST API: Cloudflare's own, `wrangler dev`'s or a proxy's."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from hashlib import md5
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx
import tenacity

from resources.cloudflare import Endpoint
from resources.errors import EdgekeeperError, StoreError, TransientStoreError, UsageError
from resources.http import client_for
from resources.settings import setting_name
from resources.stores.base import Fetched, Listed, ObjectWrite, OnPage, OnRead
from resources.stores.metadata import NO_METADATA, Metadata
from resources.stores.pairs import KEYS_PER_PAGE, KEYS_PER_READ, PairStore, fetched, metadata_of, pair_of

_KEYS_PER_WRITE = 10_000
_ATTEMPTS = 6
_AT_ONCE = 8  # Requests. A reply can be 25 MB.
_NO_SUCH_KEY = 10009
_BAD_TOKEN, _BAD_ADDRESS = {6003, 9106}, {7003, 10011, 10013}

Item = TypeVar("Item")


class _TooMuchError(StoreError):
    """The reply would be above KV's limit."""


class _NeedsOwnRead(NamedTuple):
    """A bulk read cannot carry this value."""

    metadata: Metadata | None


class KvNamespace(PairStore):
    first_retry_seconds = 0.25

    def __init__(
        self, name: str, endpoint: Endpoint, *, timeout: float, settling_ms: int, progress: Callable[[str], None]
    ) -> None:
        self._progress = progress
        self.name, self._budget, url, token = name, endpoint.budget, endpoint.url, endpoint.token
        self.identity = f"kv://{url.rpartition('/')[2]}" if token else str(httpx.URL(url).copy_with(userinfo=b""))
        self.traits = PairStore.traits._replace(has_versions=False, settling_ms=settling_ms, is_metered=True)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._client = client_for(url, base_url=url, headers=headers, timeout=timeout)

    def scan(self, prefixes: Iterable[str], on_page: OnPage) -> None:
        for prefix in prefixes:
            for page in self._pages(prefix):
                on_page(page)

    def any_object(self, prefix: str) -> Listed | None:
        return next((page[0] for page in self._pages(prefix) if page), None)

    def _pages(self, prefix: str) -> Iterator[list[Listed]]:
        """Deleted keys take up room, so a page can be short or empty. Only a missing cursor ends the listing."""
        query, cursors = {"limit": str(KEYS_PER_PAGE)} | ({"prefix": prefix} if prefix else {}), set[str]()
        while True:
            with self._explained("listed"):
                reply = self._call("GET", "keys", params=query).json()
                page = [Listed(key["name"], 0, 0, "", metadata_of(key)) for key in reply["result"]]
                if (cursor := reply["result_info"].get("cursor")) in cursors:
                    raise StoreError("the server repeats a page")
            yield page
            if not cursor:
                return
            cursors.add(cursor)
            query["cursor"] = cursor

    def read_many(self, keys: Collection[str], on_read: OnRead) -> None:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for wave in _in_groups(_in_groups(list(keys), KEYS_PER_READ), _AT_ONCE):
                replies, alone = list(pool.map(self._read_together, wave)), []
                for batch, outcomes in zip(wave, replies, strict=True):
                    for key in batch:
                        if isinstance(outcome := outcomes[key], _NeedsOwnRead):
                            alone.append((key, outcome.metadata))
                        else:
                            on_read(key, outcome)
                for some in _in_groups(alone, _AT_ONCE):
                    for (key, _), read in zip(some, pool.map(lambda pair: self._read_alone(*pair), some), strict=True):
                        on_read(key, read)

    def put(self, key: str, body: bytes, metadata: Metadata = NO_METADATA) -> str:
        self._write("PUT", "bulk", [pair_of(key, body, metadata)], lambda pair: pair["key"])
        return md5(body).hexdigest()

    def write_many(self, writes: Sequence[ObjectWrite]) -> list[str | EdgekeeperError]:
        """With no conditions, in two requests."""
        pairs = [pair_of(write.key, *write.after) for write in writes if write.after]
        try:
            if pairs:
                self._write("PUT", "bulk", pairs, lambda pair: pair["key"])
            self.delete([write.key for write in writes if not write.after])
        except EdgekeeperError as error:
            return [error] * len(writes)
        return [md5(write.after.body).hexdigest() if write.after else "" for write in writes]

    def delete(self, keys: Sequence[str]) -> None:
        for some in _in_groups(keys, _KEYS_PER_WRITE):
            self._write("POST", "bulk/delete", list(some), str)

    def close(self) -> None:
        self._client.close()

    def _read_together(self, keys: Sequence[str]) -> dict[str, Fetched | _NeedsOwnRead | None]:
        """As text, since KV's own parsing of JSON rounds large integers. If it fails, KV is down for all keys."""
        with self._explained("read"):
            try:
                reply = self._call("POST", "bulk/get", json={"keys": keys, "type": "text", "withMetadata": True})
                values = reply.json()["result"]["values"]  # It leaves out a key named `__proto__`.
                return {key: _entry(values[key]) if key in values else _NeedsOwnRead(None) for key in keys}
            except _TooMuchError:
                if len(keys) == 1:
                    return {keys[0]: _NeedsOwnRead(None)}
        return self._read_together(keys[: len(keys) // 2]) | self._read_together(keys[len(keys) // 2 :])

    def _read_alone(self, key: str, metadata: Metadata | None) -> Fetched | StoreError | None:
        try:
            reply = self._call("GET", f"values/{quote(key, safe='')}")
        except StoreError as error:
            return error
        return None if reply.status_code == 404 else fetched(reply.content, metadata)

    def _write(self, method: str, path: str, items: list[Item], key_of: Callable[[Item], str]) -> None:
        def send() -> None:
            result = self._request(method, path, json=items).json()["result"] or {}
            failed = set(result.get("unsuccessful_keys") or ())
            items[:] = [item for item in items if key_of(item) in failed]
            if items:
                raise TransientStoreError(f"it did not take {len(items):,} of the keys")

        with self._explained("written"):
            self._retrying()(send)

    def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._retrying()(self._request, method, path, **options)

    def _retrying(self) -> tenacity.Retrying:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientStoreError),
            wait=tenacity.wait_exponential_jitter(multiplier=self.first_retry_seconds, jitter=self.first_retry_seconds),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            reraise=True,
        )

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Errors are told by their codes alone, because their text can hold a key."""
        self._budget.spend(self._progress)
        try:
            response = self._client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise TransientStoreError(type(error).__name__) from None
        self._budget.obey(response.headers)
        status = response.status_code
        if response.is_success:
            return response
        codes = _error_codes(response)
        if status == 404 and path.startswith("values/") and _NO_SUCH_KEY in codes:
            return response
        cause = f"HTTP {status}" + "".join(f", code {code}" for code in codes)
        if status == 413:
            raise _TooMuchError(cause)
        if status in (401, 403) or (status == 400 and codes & _BAD_TOKEN):
            permission = "Read" if method == "GET" or path == "bulk/get" else "Edit"
            advice = f"Check CLOUDFLARE_API_TOKEN, and give it the Workers KV Storage {permission} permission."
            raise UsageError(f"Namespace {self.name} refused the token ({cause}). {advice}")
        if not path.startswith("values/") and (status == 404 or codes & _BAD_ADDRESS):
            setting = setting_name(f"kv.{self.name}")
            raise UsageError(f"Namespace {self.name} does not exist at {self.identity} ({cause}). Check {setting}.")
        raise (TransientStoreError if status in (408, 429) or status >= 500 else StoreError)(cause)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        said = f"Namespace {self.name} could not be {verb} at {self.identity}"
        try:
            yield
        except StoreError as error:
            raise StoreError(f"{said}: {error}.") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise StoreError(f"{said}: the reply is not KV's.") from None


def _entry(entry: dict[str, Any] | None) -> Fetched | _NeedsOwnRead | None:
    if entry is None or entry["value"] is None:
        return None
    if "\ufffd" in entry["value"]:  # KV puts that in place of bytes that are not UTF-8.
        return _NeedsOwnRead(metadata_of(entry))
    return fetched(entry["value"].encode(), metadata_of(entry))


def _error_codes(response: httpx.Response) -> set[int]:
    try:
        return {int(error["code"]) for error in response.json()["errors"]}
    except (ValueError, LookupError, TypeError):
        return set()


def _in_groups(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
