"""What a KV namespace and a file of its pairs have in common."""

import base64
from collections.abc import Mapping
from hashlib import md5
from typing import Any

from resources.errors import StoreError
from resources.stores.base import Fetched, Listed, OnPage, Store, Traits
from resources.stores.metadata import NO_METADATA, Metadata

KEYS_PER_PAGE, KEYS_PER_READ = 1000, 100  # The most that one request to KV takes.


class PairStore(Store):
    traits = Traits(has_times=False, has_folders=False, has_expiry=True)

    def scan_level(self, prefix: str, on_page: OnPage) -> list[str]:
        """It costs a listing of all that is under the prefix."""
        folders: set[str] = set()

        def take(page: list[Listed]) -> None:
            ends = [listed.key.find("/", len(prefix)) + 1 for listed in page]
            folders.update(listed.key[:end] for listed, end in zip(page, ends, strict=True) if end)
            on_page([listed for listed, end in zip(page, ends, strict=True) if not end])

        self.scan([prefix], take)
        return sorted(folders)

    def etag(self, listed: Listed) -> str:
        """KV has none, so it is the value's MD5, as R2's is."""
        if not (found := self.get(listed.key)):
            raise StoreError("the key has just been deleted")
        return found.etag


def fetched(value: bytes, metadata: Metadata | None) -> Fetched:
    etag = md5(value).hexdigest()
    return Fetched(value, etag, etag, metadata)


def metadata_of(entry: Mapping[str, Any]) -> Metadata:
    """From a key in a listing, or a value in a bulk read."""
    custom, expiration = entry.get("metadata"), entry.get("expiration")
    if custom is None and not expiration:
        return NO_METADATA
    return Metadata(custom, NO_METADATA.http, int(expiration) if expiration else None)


def pair_of(key: str, value: bytes, metadata: Metadata) -> dict[str, Any]:
    """As a bulk write takes it."""
    try:
        pair: dict[str, Any] = {"key": key, "value": value.decode()}
    except UnicodeDecodeError:
        pair = {"key": key, "value": base64.b64encode(value).decode(), "base64": True}
    rest = {"metadata": metadata.custom, "expiration": metadata.expiration}
    return pair | {name: given for name, given in rest.items() if given is not None}
