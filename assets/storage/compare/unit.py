"""A unit on its way through the engine. It notes what its mapping looked at, which is what its outcome depends on."""

from collections.abc import Mapping
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from assets.storage.catalogue import Invalid, Phase, Search, Table, Unit
from assets.storage.compare.lookups import FetchRequired, LookupKey, Lookups
from resources.clock import SECOND
from resources.digest import short_digest
from resources.errors import StoreError
from resources.stores.base import MAX_OBJECT_BYTES, Fetched, Listed, too_large
from resources.stores.metadata import NO_METADATA, Metadata


class TrackedUnit(Unit):
    __slots__ = (
        "_described",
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
        self._described: dict[str, Metadata] | None = None  # The metadata that the mapping has looked at.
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
        listing = self.lookups.listing.of[self.table.store]
        listed = listing.objects.get(key)
        if outcome is None:
            listing.objects.pop(key, None)
            self._objects = [own for own in self._objects if own.key != key]
        else:
            (self.bodies if has_body else self.heads)[key] = outcome
        if not listing.store.traits.has_versions:
            self.is_cacheable = False
        elif not isinstance(outcome, StoreError) and not (outcome and listed and outcome.version == listed.version):
            self.changed_since_listing, self.is_cacheable = True, False

    def ask(self, *question: Any) -> Any:
        self.asked[question] = answer = self.lookups.answer(question)
        return answer

    def mark_mapped(self) -> None:
        """Call when the mapping has given its rows: what it has looked at so far is what they are made from."""
        self._version = ""
        self._made_from = self._with_consulted()

    def version(self) -> str:
        """Of all that its rows were made from. It tells an edit from a change of the mapping."""
        if not self._version:
            versions = [listed.version or self._version_read(listed) for listed in self._made_from]
            self._version = short_digest([versions, self._described] if self._described else versions, 4)
        return self._version

    def _version_read(self, listed: Listed) -> str:
        return read.version if isinstance(read := self.bodies.get(listed.key), Fetched) else ""

    def last_upload(self) -> int:
        return max([listed.uploaded for listed in self._with_consulted()])

    def _with_consulted(self) -> list[Listed]:
        if not self.asked:
            return self._objects
        return [*self._objects, *(answer for answer in self.asked.values() if isinstance(answer, Listed))]

    def find(self, key: str) -> Listed | None:
        for source in (*self.table.also_reads, *self.table.sources):
            if source.pattern.fullmatch(key):
                listed: Listed | None = self.ask("object", self.table.store, key)
                return listed
        return None

    def read(self, listed: Listed | None = None) -> Fetched:
        listed = listed or self._objects[0]
        if listed.size > MAX_OBJECT_BYTES:
            raise Invalid(str(too_large()))
        if (body := self.bodies.get(listed.key)) is None:
            raise FetchRequired(("body", self.table.store, listed.key))
        if isinstance(body, StoreError):
            raise body
        return body

    def describe(self, listed: Listed | None = None) -> Metadata:
        listed = listed or self._objects[0]
        found, fetched = listed.metadata, self.bodies.get(listed.key) or self.heads.get(listed.key)
        if found is None:
            if fetched is None:
                raise FetchRequired(("head", self.table.store, listed.key))
            if isinstance(fetched, StoreError):
                raise fetched
            found = fetched.metadata or NO_METADATA
            self._check_time(listed, fetched)
        elif isinstance(fetched, Fetched) and fetched.metadata:  # It belongs with the body; the listing is older.
            found = replace(found, custom=fetched.metadata.custom)
        self._described = (self._described or {}) | {listed.key: found}
        return found

    def _check_time(self, listed: Listed, fetched: Fetched) -> None:
        """Only the upload time shows new metadata, and some S3 servers list that in whole seconds."""
        modified = parsedate_tz(fetched.last_modified)
        if modified and mktime_tz(modified) * SECOND > listed.uploaded + SECOND:
            self.changed_since_listing, self.is_cacheable = True, False
        elif listed.uploaded > self.lookups.listing.started_at - 2 * SECOND:
            self.is_cacheable = False

    def etag(self) -> str:
        first, store = self._objects[0], self.lookups.services.store(self.table.store)
        return self.read().etag if first.key in self.bodies or not first.version else store.etag(first)

    def rows(self, table: str, column: str, value: Any) -> list[dict[str, Any]]:
        schema = self.lookups.catalogue.table(table)
        return [schema.named(row) for row in self.ask("rows", table, column, schema.column[column].store(value))]

    def search(self, search: Search, term: str) -> list[str]:
        self.is_cacheable &= self.lookups.services.store(self.table.store).traits.has_versions
        self.ask("everywhere", self.table.store, search.source.start, search.source.pattern.pattern)
        if isinstance(index := self.lookups.answer(("index", self.table.store, search)), StoreError):
            raise index
        return list(index.get(term, ()))

    def has_passed(self, time: int) -> bool:
        return bool(self.ask("passed", time))

    def phase(self, table: str) -> Phase:
        return Phase(self.ask("phase", table))

    def in_parity(self, table: str) -> bool:
        return bool(self.ask("parity", table))
