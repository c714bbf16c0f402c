"""What a mapping is given and what it gives back.

A mapping is a pure function from a `Unit` to rows. It may be called several times for one unit: the engine stops it
at the first thing that has yet to be fetched, fetches in bulk, and calls it again.
"""

import gzip
import io
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Any

from assets.storage.catalogue.source import Source
from resources import javascript
from resources.stores.base import MAX_OBJECT_BYTES, Fetched, Listed
from resources.stores.metadata import Metadata

MAX_ROWS_PER_UNIT = 100_000
TOO_MANY_ROWS = f"more than the limit of {MAX_ROWS_PER_UNIT:,} rows from one object"
MAX_JSON_CONTAINERS = 2_000_000


class Phase(StrEnum):
    NONE = "none"
    R2_ONLY = "r2-only"
    DUAL_WRITE = "dual-write"
    SWITCHING = "switching"
    CUT_OVER = "cut-over"

    @property
    def is_read_from_d1(self) -> bool:
        """Whether the app may be reading and writing rows."""
        return self not in (Phase.NONE, Phase.R2_ONLY)


class Outcome(StrEnum):
    SAME = "same"
    MISSING = "missing"
    DIFFERENT = "different"
    EXTRA = "extra"
    EXPECTED = "expected"
    PENDING = "pending"
    INVALID = "invalid"
    CONFLICT = "conflict"
    UNREADABLE = "unreadable"
    STRANDED = "stranded"


class _Unsourced(Enum):
    WRITE_TIME = "the time of writing"


WRITE_TIME = _Unsourced.WRITE_TIME
"""A column value that stands for the time at which the row is written. It is never compared."""


class Invalid(Exception):
    """The source cannot be mapped; its rows stay as they are. The message is shown, so it holds no value.

    Raise it for a whole unit, or yield it in place of one row, so that the unit's other rows go ahead. With
    `row`, the values of that row's key, the row is named, and the unit's other rows can still be deleted.
    """

    def __init__(self, reason: str, row: "Values | None" = None) -> None:
        super().__init__(reason)
        self.row = row


def is_gzip(body: bytes) -> bool:
    """No text starts with these bytes. A name or a Content-Encoding says less, as R2 may have inflated the body."""
    return body.startswith(b"\x1f\x8b")


def inflated(body: bytes) -> bytes:
    """Up to twice: `wrangler dev` compresses again what is stored with Content-Encoding: gzip."""
    return _inflated_once(_inflated_once(body)) if is_gzip(body) else body


def _inflated_once(body: bytes) -> bytes:
    if not is_gzip(body):
        return body
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_OBJECT_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Invalid("its gzip data is damaged or cut short") from None
    if len(content) > MAX_OBJECT_BYTES:
        raise Invalid(f"it inflates to more than the limit of {MAX_OBJECT_BYTES >> 20} MiB")
    return content


def parsable(body: bytes) -> bytes:
    """Each array or object takes about 100 bytes once parsed, so a small body can stand for gigabytes."""
    body = inflated(body)
    if len(body) > MAX_JSON_CONTAINERS and body.count(b"[") + body.count(b"{") > MAX_JSON_CONTAINERS:
        raise Invalid(f"more than the limit of {MAX_JSON_CONTAINERS:,} arrays and objects in one document")
    return body


@dataclass(frozen=True)
class Note:
    """Why a source makes no row, or why a row is not written."""

    reason: str
    outcome: Outcome = Outcome.EXPECTED


Values = Mapping[str, Any]


@dataclass(slots=True)
class Row:
    """A row with more to say than its values, for which a plain dict will do."""

    values: Values
    owner: str | None = None  # The account, if no column names it.
    remark: str | None = None  # Makes the outcome `expected` instead of `same`.
    # Asked before the row is written, with the stored row or None. A note prevents the write; values amend it.
    before_write: Callable[[Values | None], Note | Values | None] | None = None
    is_expired: bool = False  # It is not made. A stored one is deleted, and the brake does not count that.


@dataclass(frozen=True, eq=False)
class Search:
    """An index over every object of a source. `terms` gives what one object's body is to be found by."""

    name: str
    source: Source
    terms: Callable[[bytes], Iterable[str]]


class Unit(ABC):
    """The objects whose keys have the same parts, and a window on everything else that their rows depend on."""

    __slots__ = ()

    @property
    @abstractmethod
    def parts(self) -> Mapping[str, str]: ...

    @property
    @abstractmethod
    def objects(self) -> list[Listed]:
        """At least one."""

    @abstractmethod
    def find(self, key: str) -> Listed | None:
        """A key that matches neither the table's `sources` nor its `also_reads` is never found, and so never read."""

    @abstractmethod
    def read(self, listed: Listed | None = None) -> Fetched:
        """By default the unit's first object."""

    @abstractmethod
    def describe(self, listed: Listed | None = None) -> Metadata:
        """All that the store keeps beside an object's content, which is not fetched. After `read` it costs nothing."""

    @abstractmethod
    def etag(self) -> str:
        """The first object's ETag, without fetching it from an S3 bucket."""

    @abstractmethod
    def rows(self, table: str, column: str, value: Any) -> list[dict[str, Any]]:
        """The stored rows of a table of the catalogue that have this value in this column."""

    @abstractmethod
    def search(self, search: Search, term: str) -> list[str]:
        """The keys, in any shard, of the objects with this term: once for each time that they have it."""

    @abstractmethod
    def phase(self, table: str) -> Phase: ...

    @abstractmethod
    def in_parity(self, table: str) -> bool:
        """Whether a table was last found at parity, with nothing pending and no conflict."""

    def metadata(self, listed: Listed | None = None) -> Any:
        """KV's metadata, or R2's custom metadata. An empty dict if there is none."""
        custom = self.describe(listed).custom
        return {} if custom is None else custom

    def http(self, listed: Listed | None = None) -> Mapping[str, str]:
        """R2's HTTP metadata, such as `content_type` and `content_encoding`."""
        return self.describe(listed).http

    def expiration(self, listed: Listed | None = None) -> int | None:
        """When a KV key goes by itself, in epoch seconds."""
        return self.describe(listed).expiration

    @abstractmethod
    def has_passed(self, time: int) -> bool:
        """Whether a time, in epoch milliseconds, has come. The unit is mapped again when the answer changes."""

    def json(self, listed: Listed | None = None) -> Any:
        """An object's body, parsed as JavaScript would."""
        try:
            return javascript.parse(parsable(self.read(listed).body))
        except ValueError as error:
            raise Invalid(f"not valid JSON ({error})") from None


Derive = Callable[[Unit], Iterable[Values | Row | Note | Invalid]]
