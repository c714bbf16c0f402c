"""Runs mappings, and fetches what they ask for.

A mapping runs until it asks for something that has not been fetched. Then it is stopped, what all stopped mappings
have asked for is fetched in bulk, and each is run again from its start.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from assets.storage.catalogue import Phase
from assets.storage.compare.lookups import FetchRequired, LookupKey, Lookups
from assets.storage.compare.shard import ShardComparison
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import Finding
from assets.storage.progress import Ticker
from assets.storage.state.state import State, TableState
from resources.clock import SECOND
from resources.errors import StoreError
from resources.services import Services
from resources.stores.base import Fetched

_BYTES_PER_READ = 128 * 2**20  # A body is held until its mapping has all else that it asks for.


class MappingPass(ABC):
    def __init__(self, services: Services, state: State, lookups: Lookups, started_at: int) -> None:
        self._services, self._state, self.started_at = services, state, started_at
        self.lookups, self.listing = lookups, lookups.listing
        self.objects_read: Counter[str] = Counter()  # By store.
        self._waiting: dict[LookupKey, list[tuple[ShardComparison, TrackedUnit]]] = defaultdict(list)
        self._ticker = Ticker(services.progress, "Read {:,} objects")

    @abstractmethod
    def _examined(self, shard: ShardComparison, unit: TrackedUnit, findings: list[Finding]) -> None: ...

    def count_reads(self, by_store: Mapping[str, int]) -> None:
        """Those that another process has made for this pass."""
        self.objects_read.update(by_store)
        self._ticker.show(self.objects_read.total())

    def _learn(self, questions: Sequence[LookupKey]) -> None:
        self.lookups.learn(questions)

    def _pending_after(self, known: TableState, waits: bool) -> int | None:
        """With `waits`, the app is given time for its second write in dual-write."""
        wait = self._services.settings.storage.pending_seconds * SECOND
        return self.started_at - wait if waits and known.phase is Phase.DUAL_WRITE else None

    def _advance(self, shard: ShardComparison, unit: TrackedUnit) -> None:
        try:
            findings = shard.examine(unit)
        except FetchRequired as required:
            unit.awaited = len(required.questions)
            for question in required.questions:
                self._waiting[question].append((shard, unit))
        else:
            self._examined(shard, unit, findings)

    def _answered(self, shard: ShardComparison, unit: TrackedUnit) -> None:
        unit.awaited -= 1
        if unit.objects and not unit.awaited:
            self._advance(shard, unit)

    def _fetch_what_is_required(self) -> None:
        if questions := [question for question in self._waiting if question[0] not in ("body", "head")]:
            self._learn(questions)
            for shard, unit in [waiter for question in questions for waiter in self._waiting.pop(question)]:
                self._answered(shard, unit)
            return
        kind, name, _ = next(reversed(self._waiting))
        waiting = {key: self._waiting.pop((kind, name, key)) for key in self._next_keys(kind, name)}

        def on_read(key: str, outcome: Fetched | StoreError | None) -> None:
            self.objects_read[name] = count = self.objects_read[name] + 1
            if not count % 100:
                self._ticker.show(self.objects_read.total())
            for shard, unit in waiting.pop(key):
                unit.receive(key, outcome, has_body=kind == "body")
                self._answered(shard, unit)

        store = self._services.store(name)
        (store.read_many if kind == "body" else store.describe_many)(list(waiting), on_read)

    def _next_keys(self, kind: str, store: str) -> list[str]:
        """The latest requests first: those come from mappings that already hold a body."""
        keys, size, objects = [], 0, self.listing.of[store].objects
        for key in (question[2] for question in reversed(self._waiting) if question[:2] == (kind, store)):
            keys.append(key)
            size += listed.size if (listed := objects.get(key)) else 0
            if size > _BYTES_PER_READ:
                break
        return keys[::-1]
