"""What every store offers. Keys are opaque: nothing decodes or normalises them, or relies on their order.

R2 itself takes keys that are equal under Unicode NFC for one object, and lists the spelling that was uploaded last.
So a key that no listing shows may still be there: `stat` and `read_many` answer as the store does.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from email.utils import mktime_tz, parsedate_tz
from hashlib import sha256
from typing import NamedTuple

from resources.digest import digest
from resources.errors import EdgekeeperError, NotWrittenError, ObjectTooLargeError, StoreError
from resources.stores.metadata import NO_METADATA, Metadata

MAX_OBJECT_BYTES = 32 * 2**20
MAX_BYTES_IN_FLIGHT = 2 * MAX_OBJECT_BYTES  # Of bodies that one `read_many` has begun to read and not yet handed over.


def too_large() -> ObjectTooLargeError:
    return ObjectTooLargeError(f"an object is larger than the limit of {MAX_OBJECT_BYTES >> 20} MiB")


class Traits(NamedTuple):
    """What a store can do. Rules ask these, and never its type."""

    has_versions: bool = True  # A listing tells that an object has changed, and gives its size.
    has_times: bool = True  # A listing tells when.
    has_folders: bool = True  # It can list one level of keys, up to a slash.
    has_expiry: bool = False  # A listing tells when a key will go by itself.
    takes_conditions: bool = False  # `replace` cannot overwrite what another has just written.
    settling_ms: int = 0  # How long until a write shows in every read and listing.
    bills_listings: bool = False  # Each page of a listing is one of R2's Class A operations.
    is_local: bool = False  # Reading it is work for this machine, and no waiting for another.
    is_metered: bool = False  # Its requests come out of the budget that D1's do.


class Listed(NamedTuple):
    key: str
    size: int  # Zero if the store has no versions.
    uploaded: int  # Epoch milliseconds. Only a listing is that exact. Zero if the store has no times.
    version: str  # Changes whenever the content does. Empty if the store has no versions.
    metadata: Metadata | None = None  # None if the listing does not say.

    @property
    def expires_at(self) -> int | None:
        """Epoch milliseconds."""
        return self.metadata.expiration * 1000 if self.metadata and self.metadata.expiration else None

    @property
    def is_folder_marker(self) -> bool:
        """What a console makes for "new folder". A store that lists metadata is KV, which has none."""
        return not self.size and self.metadata is None and self.key.endswith("/")


class Fetched(NamedTuple):
    body: bytes
    etag: str  # Without quotes, from the same read as the body.
    version: str
    metadata: Metadata | None = None  # From the same read too, if that gives it.
    last_modified: str = ""  # An HTTP date, from a store in which new metadata leaves the version as it was.
    size: int | None = None  # Where the body was left out.
    uploaded: int = 0  # Epoch milliseconds, if the read gives them.

    def listed(self, key: str) -> Listed:
        """As a listing would show it, but perhaps with its time in whole seconds, or with none."""
        modified = parsedate_tz(self.last_modified)
        uploaded = self.uploaded or (mktime_tz(modified) * 1000 if modified else 0)
        return Listed(key, len(self.body) if self.size is None else self.size, uploaded, self.version)


class Content(NamedTuple):
    body: bytes
    metadata: Metadata


class ObjectWrite(NamedTuple):
    """None stands for an absent object."""

    key: str
    before: Content | None  # As it was read.
    after: Content | None
    etag: str  # Of `before`.


def content_of(fetched: Fetched | None) -> Content | None:
    return fetched and Content(fetched.body, fetched.metadata or NO_METADATA)


def content_digest(content: Content | None) -> str:
    if content is None:
        return ""
    described = [content.metadata.custom or None, content.metadata.http, content.metadata.expiration]
    return digest([sha256(content.body).hexdigest(), json.dumps(described, sort_keys=True)])


def changed_meanwhile() -> NotWrittenError:
    return NotWrittenError("its object changed meanwhile")


OnPage = Callable[[list[Listed]], None]
Level = tuple[list[str], list[Listed]]  # The longer prefixes, and the objects.
OnRead = Callable[[str, Fetched | StoreError | None], None]


class Store(ABC):
    """Instances may be shared between threads. Callbacks run in the caller's thread, and must not use the store."""

    identity: str
    traits = Traits()
    writes_at_once = 1

    @abstractmethod
    def scan(self, prefixes: Iterable[str], on_page: OnPage) -> None:
        """List all that is under the prefixes, in parallel. If it returns, the listing was complete."""

    @abstractmethod
    def scan_level(self, prefix: str, on_page: OnPage) -> list[str]:
        """List the objects directly under a prefix that is empty or ends in a slash. Returns the longer prefixes."""

    @abstractmethod
    def read_many(self, keys: Collection[str], on_read: OnRead) -> None:
        """Read in parallel. Each key gets its content, None if it is absent, or the error that it met.

        An object above `MAX_OBJECT_BYTES` gets `ObjectTooLargeError`, and is not downloaded.
        """

    def describe_many(self, keys: Collection[str], on_read: OnRead) -> None:
        """`read_many` for the metadata alone: the bodies may be left empty, and no object is too large."""
        self.read_many(keys, on_read)

    @abstractmethod
    def etag(self, listed: Listed) -> str:
        """A listed object's ETag, without quotes."""

    @abstractmethod
    def put(self, key: str, body: bytes, metadata: Metadata = NO_METADATA) -> str:
        """Store an object, with no metadata but this, and return its ETag. Backfill, reconcile and checks never do."""

    @abstractmethod
    def delete(self, keys: Sequence[str]) -> None:
        """Remove objects, 1,000 to a request. An absent key is no error."""

    def replace(self, write: ObjectWrite) -> str:
        """Writes or deletes an object that is still as it was read. Returns its ETag, or nothing once it has gone."""
        if content_of(self.get(write.key)) != write.before:
            raise changed_meanwhile()
        if write.after:
            return self.put(write.key, *write.after)
        self.delete([write.key])
        return ""

    def write_many(self, writes: Sequence[ObjectWrite]) -> list[str | EdgekeeperError]:
        """What `replace` returned or raised for each. Once one has an unknown end, no further one is begun."""
        faults: list[EdgekeeperError] = []

        def attempt(write: ObjectWrite) -> str | EdgekeeperError:
            try:
                return NotWrittenError(str(faults[0])) if faults else self.replace(write)
            except EdgekeeperError as error:
                faults.extend([] if isinstance(error, NotWrittenError) else [error])
                return error

        if self.writes_at_once == 1:
            return list(map(attempt, writes))
        with ThreadPoolExecutor(self.writes_at_once) as pool:
            return list(pool.map(attempt, writes))

    def honours_conditions(self) -> bool:
        """Tries it, since an S3 server may ignore them."""
        return self.traits.takes_conditions

    @abstractmethod
    def close(self) -> None: ...

    def listing(self, *prefixes: str) -> list[Listed]:
        found: list[Listed] = []
        self.scan(prefixes, found.extend)
        return found

    def any_object(self, prefix: str) -> Listed | None:
        """One that is under the prefix. A metered store stops at the first page that has any."""
        return next(iter(self.listing(prefix)), None)

    def scan_beside_levels(self, prefixes: Iterable[str], on_page: OnPage, parents: Iterable[str]) -> dict[str, Level]:
        """`scan`, and the `children` of each parent. Where requests take time, both at once."""
        levels = {parent: self.children(parent) for parent in parents}
        self.scan(prefixes, on_page)
        return levels

    def children(self, prefix: str) -> Level:
        objects: list[Listed] = []
        return self.scan_level(prefix, objects.extend), objects

    def stat(self, keys: Collection[str]) -> dict[str, Listed]:
        """Those of the keys that exist, without reading them."""
        wanted = set(keys)
        return {listed.key: listed for listed in self.listing(*wanted) if listed.key in wanted}

    def get(self, key: str) -> Fetched | None:
        return _one(self.read_many, key)

    def describe(self, key: str) -> Fetched | None:
        return _one(self.describe_many, key)


def _one(fetch: Callable[[Collection[str], OnRead], None], key: str) -> Fetched | None:
    outcomes: dict[str, Fetched | StoreError | None] = {}
    fetch([key], outcomes.__setitem__)
    if isinstance(outcome := outcomes[key], StoreError):
        raise outcome
    return outcome
