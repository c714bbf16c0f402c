"""A unit on its way through the engine. It notes what its mapping looked at, which is what its outcome depends on."""

from collections.abc import Mapping
from typing import Any

from assets.storage.catalogue import Invalid, Phase, Search, Table, Unit
from assets.storage.engine.facts import MAX_OBJECT_BYTES, Facts, Need, Question
from resources.bucket.base import Fetched, Listed
from resources.errors import BucketError


class Inquiry(Unit):
    __slots__ = (
        "_objects",
        "_parts",
        "asked",
        "awaited",
        "bodies",
        "facts",
        "is_cacheable",
        "is_judged",
        "is_shifting",
        "shard",
        "table",
    )

    def __init__(self, facts: Facts, table: Table, shard: str, parts: dict[str, str], objects: list[Listed]) -> None:
        self.facts, self.table, self.shard, self._parts, self._objects = facts, table, shard, parts, objects
        self.asked: dict[Question, Any] = {}
        self.awaited = 0  # Answers that it is waiting for.
        self.bodies: dict[str, Fetched | BucketError] = {}
        self.is_judged = False  # The cache has missed, so it need not be asked again.
        self.is_cacheable = True
        self.is_shifting = False  # An object changed between the listing and its read.

    @property
    def parts(self) -> Mapping[str, str]:
        return self._parts

    @property
    def objects(self) -> list[Listed]:
        return self._objects

    def receive(self, key: str, outcome: Fetched | BucketError | None) -> None:
        listed = self.facts.listing.objects.get(key)
        if outcome is None:
            self.facts.listing.objects.pop(key, None)
            self._objects = [own for own in self._objects if own.key != key]
        else:
            self.bodies[key] = outcome
        if not isinstance(outcome, BucketError) and not (outcome and listed and outcome.version == listed.version):
            self.is_shifting, self.is_cacheable = True, False

    def ask(self, *question: Any) -> Any:
        self.asked[question] = answer = self.facts.answer(question)
        return answer

    def last_upload(self) -> int:
        consulted = (answer for answer in self.asked.values() if isinstance(answer, Listed))
        return max(listed.uploaded for listed in (*self._objects, *consulted))

    def find(self, key: str) -> Listed | None:
        for source in (*self.table.consults, *self.table.sources):
            if source.pattern.fullmatch(key):
                listed: Listed | None = self.ask("object", key)
                return listed
        return None

    def read(self, listed: Listed | None = None) -> Fetched:
        listed = listed or self._objects[0]
        if listed.size > MAX_OBJECT_BYTES:
            raise Invalid(f"an object is larger than the limit of {MAX_OBJECT_BYTES >> 20} MiB")
        if (body := self.bodies.get(listed.key)) is None:
            raise Need(("body", listed.key))
        if isinstance(body, BucketError):
            raise body
        return body

    def etag(self) -> str:
        first = self._objects[0]
        return self.read().etag if first.key in self.bodies else self.facts.services.bucket.etag(first)

    def rows(self, table: str, column: str, value: Any) -> list[dict[str, Any]]:
        schema = self.facts.catalogue.table(table)
        return [schema.named(row) for row in self.ask("rows", table, column, schema.column[column].store(value))]

    def search(self, search: Search, term: str) -> list[str]:
        self.ask("everywhere", search.source.prefix, search.source.pattern.pattern)
        if isinstance(index := self.facts.answer(("index", search)), BucketError):
            raise index
        return list(index.get(term, ()))

    def phase(self, table: str) -> Phase:
        return Phase(self.ask("phase", table))

    def in_parity(self, table: str) -> bool:
        return bool(self.ask("parity", table))
