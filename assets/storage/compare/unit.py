"""A unit on its way through the engine. It notes what its mapping looked at, which is what its outcome depends on."""

from collections.abc import Mapping
from typing import Any

from assets.storage.agreement import short_digest
from assets.storage.catalogue import Invalid, Phase, Search, Table, Unit
from assets.storage.compare.lookups import FetchRequired, LookupKey, Lookups
from resources.errors import StoreError
from resources.stores.base import MAX_OBJECT_BYTES, Fetched, Listed, too_large
from resources.stores.metadata import Metadata


class TrackedUnit(Unit):
    __slots__ = (
        "_made_from",
        "_objects",
        "_parts",
        "_version",
        "asked",
        "awaited",
        "bodies",
        "changed_since_listing",
        "heads",
        "is_cacheable",
        "is_mapped",
        "lookups",
        "shard",
        "table",
    )

    def __init__(
        self, lookups: Lookups, table: Table, shard: str, parts: dict[str, str], objects: list[Listed]
    ) -> None:
        self.lookups, self.table, self.shard, self._parts, self._objects = lookups, table, shard, parts, objects
        self.asked: dict[LookupKey, Any] = {}
        self._made_from, self._version = objects, ""
        self.awaited = 0  # Answers that it is waiting for.
        self.bodies: dict[str, Fetched | StoreError] = {}
        self.heads: dict[str, Fetched | StoreError] = {}  # Objects of which only the metadata was fetched.
        self.is_mapped = False  # The cache has missed, so it need not be asked again.
        self.is_cacheable = True
        self.changed_since_listing = False

    @property
    def parts(self) -> Mapping[str, str]:
        return self._parts

    @property
    def objects(self) -> list[Listed]:
        return self._objects

    def receive(self, key: str, outcome: Fetched | StoreError | None, *, has_body: bool) -> None:
        listed = self.lookups.listing.objects.get(key)
        if outcome is None:
            self.lookups.listing.objects.pop(key, None)
            self._objects = [own for own in self._objects if own.key != key]
        else:
            (self.bodies if has_body else self.heads)[key] = outcome
        if not isinstance(outcome, StoreError) and not (outcome and listed and outcome.version == listed.version):
            self.changed_since_listing, self.is_cacheable = True, False

    def ask(self, *question: Any) -> Any:
        self.asked[question] = answer = self.lookups.answer(question)
        return answer

    def mark_mapped(self) -> None:
        """Call when the mapping has given its rows: what it has looked at so far is what they are made from."""
        self._version = ""
        self._made_from = [*self._objects, *(answer for answer in self.asked.values() if isinstance(answer, Listed))]

    def version(self) -> str:
        self._version = self._version or short_digest([listed.version for listed in self._made_from])
        return self._version

    def last_upload(self) -> int:
        consulted = (answer for answer in self.asked.values() if isinstance(answer, Listed))
        return max(listed.uploaded for listed in (*self._objects, *consulted))

    def find(self, key: str) -> Listed | None:
        for source in (*self.table.also_reads, *self.table.sources):
            if source.pattern.fullmatch(key):
                listed: Listed | None = self.ask("object", key)
                return listed
        return None

    def read(self, listed: Listed | None = None) -> Fetched:
        listed = listed or self._objects[0]
        if listed.size > MAX_OBJECT_BYTES:
            raise Invalid(str(too_large()))
        if (body := self.bodies.get(listed.key)) is None:
            raise FetchRequired(("body", listed.key))
        if isinstance(body, StoreError):
            raise body
        return body

    def describe(self, listed: Listed | None = None) -> Metadata:
        listed = listed or self._objects[0]
        if listed.metadata is not None:
            return listed.metadata
        if (fetched := self.bodies.get(listed.key) or self.heads.get(listed.key)) is None:
            raise FetchRequired(("head", listed.key))
        if isinstance(fetched, StoreError):
            raise fetched
        return fetched.metadata

    def etag(self) -> str:
        first = self._objects[0]
        return self.read().etag if first.key in self.bodies else self.lookups.services.bucket.etag(first)

    def rows(self, table: str, column: str, value: Any) -> list[dict[str, Any]]:
        schema = self.lookups.catalogue.table(table)
        return [schema.named(row) for row in self.ask("rows", table, column, schema.column[column].store(value))]

    def search(self, search: Search, term: str) -> list[str]:
        self.ask("everywhere", search.source.prefix, search.source.pattern.pattern)
        if isinstance(index := self.lookups.answer(("index", search)), StoreError):
            raise index
        return list(index.get(term, ()))

    def has_passed(self, time: int) -> bool:
        return bool(self.ask("passed", time))

    def phase(self, table: str) -> Phase:
        return Phase(self.ask("phase", table))

    def in_parity(self, table: str) -> bool:
        return bool(self.ask("parity", table))
