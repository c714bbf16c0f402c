"""Compares tables with their objects, reading only what the cache cannot vouch for.

A mapping runs until it asks for something that has not been fetched. Then it is stopped, what all stopped mappings
have asked for is fetched in bulk, and each is run again from its start.
"""

import sys
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

from assets.storage.catalogue import Catalogue, Kind, Phase, Table
from assets.storage.compare.cache import ShardCache, cache_salt
from assets.storage.compare.listing import Listing, Scope
from assets.storage.compare.lookups import FetchRequired, LookupKey, Lookups
from assets.storage.compare.settling import ShardSettling, needs_sightings
from assets.storage.compare.shard import ShardComparison
from assets.storage.compare.stored import StoredRows
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import Comparison, Finding, ShardFindings
from assets.storage.progress import Ticker
from assets.storage.state.agreements import AgreementPages, StoredAgreement
from assets.storage.state.sightings import read_sightings
from assets.storage.state.state import State, TableState
from resources.clock import SECOND
from resources.errors import StoreError
from resources.services import Services
from resources.stores.base import MAX_OBJECT_BYTES, Fetched, Listed

_ROWS_PER_WAVE = 50_000  # Objects and rows in hand at once: enough to keep every connection busy.
_BYTES_PER_READ = 128 * 2**20  # A body is held until its mapping has all else that it asks for.


class MappingPass(ABC):
    """Runs mappings, and fetches what they ask for."""

    def __init__(self, services: Services, state: State, lookups: Lookups, started_at: int) -> None:
        self._services, self._state, self.started_at = services, state, started_at
        self.lookups, self.listing = lookups, lookups.listing
        self.objects_read: Counter[str] = Counter()  # By store.
        self._waiting: dict[LookupKey, list[tuple[ShardComparison, TrackedUnit]]] = defaultdict(list)
        self._ticker = Ticker(services.progress, "Read {:,} objects")

    @abstractmethod
    def compare(self, tables: Collection[Table], *, cached: bool, waits: bool = True) -> list[Comparison]:
        """Each table can be compared once. With `waits`, the app is given time for its second write in dual-write."""

    @abstractmethod
    def _examined(self, shard: ShardComparison, unit: TrackedUnit, findings: list[Finding]) -> None: ...

    def _learn(self, questions: Sequence[LookupKey]) -> None:
        self.lookups.learn(questions)

    def _pending_after(self, known: TableState, waits: bool) -> int | None:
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


class ComparisonPass(MappingPass):
    """Reads each side once. Rows come before their sources, so that a row is never newer than what it is judged by."""

    def __init__(
        self,
        services: Services,
        catalogue: Catalogue,
        state: State,
        scope: Scope,
        counted: Mapping[str, Collection[str]] = {},
    ) -> None:
        self._scope, started_at = scope, services.now()
        moved = {state[table].id: shards for table, shards in scope.items() if table.kind is Kind.MOVED}
        self._agreements = AgreementPages(services.ops, moved)
        sighted = {state[table].id: shards for table, shards in scope.items() if needs_sightings(state[table])}
        self._sightings = read_sightings(services.ops, sighted)
        self._settling: dict[ShardComparison, ShardSettling] = {}
        self._reads: dict[ShardComparison, int] = defaultdict(int)
        self._caches: dict[ShardComparison, ShardCache] = {}
        self._stored = StoredRows(services, state, scope)
        self._salt = cache(partial(cache_salt, state))
        listing = Listing(services, catalogue, scope, counted)
        super().__init__(services, state, Lookups(services, catalogue, state, listing), started_at)

    def compare(
        self, tables: Collection[Table], *, cached: bool, waits: bool = True, shards: Collection[str] | None = None
    ) -> list[Comparison]:
        self.lookups.forget_rows()
        comparisons = {table: Comparison(table, self.started_at) for table in tables}
        # Tables that are made from the same objects go into the same wave, so that each object is read once.
        groups = defaultdict(list)
        for table in tables:
            for name in [name for name in self._scope[table] if shards is None or name in shards]:
                groups[name, table.store, table.sources[0].prefix].append(table)
        wave, size = [], 0
        for (name, *_), alike in sorted(groups.items()):
            for table in alike:
                if isinstance(shard := self._begin(table, name, cached=cached, waits=waits), ShardFindings):
                    comparisons[table].shards[name] = shard
                    continue
                wave.append(shard)
                size += len(shard.stored) + len(members := self.listing.take_members(table, name))
                self._examine(shard, _units(self.lookups, table, name, members))
            if size > _ROWS_PER_WAVE:
                self._finish(wave, comparisons)
                size = 0
        self._finish(wave, comparisons)
        for comparison in comparisons.values():
            comparison.shards = dict(sorted(comparison.shards.items()))
        return list(comparisons.values())

    def _examine(self, shard: ShardComparison, units: Iterable[TrackedUnit]) -> None:
        """A mapping that is sure to ask for its object is not run just to hear that."""
        table, remembered = shard.table, self._caches[shard].entries
        for unit in units:
            first = unit.objects[0]
            if table.reads_every_object and first.key not in remembered and first.size <= MAX_OBJECT_BYTES:
                unit.awaited, unit.is_mapped = 1, True
                self._waiting["body", table.store, first.key].append((shard, unit))
            else:
                self._advance(shard, unit)

    def _begin(self, table: Table, name: str, *, cached: bool, waits: bool) -> ShardComparison | ShardFindings:
        """The findings at once, if the cache answers for the whole shard."""
        known, now = self._state[table], self.started_at
        shard_cache = ShardCache(known, name, self._salt(known), is_trusted=cached and not known.adoption(name))
        stored, agreements = self._stored.take(table, name), self._agreements.take(known.id, name)
        if whole := shard_cache.recall_whole(self.listing.digest(table, name), stored, agreements):
            whole.coverage.unclaimed, whole.coverage.unclaimed_example = self.listing.unclaimed_beside(table, name)
            whole.coverage.read, whole.coverage.pages = 0, self.listing.of[table.store].pages
            return whole
        by_key = {key: StoredAgreement(agreed, intent) for key, agreed, intent in agreements}
        shard = ShardComparison(known, name, stored, by_key, shard_cache, now, self._pending_after(known, waits))
        self._caches[shard] = shard_cache
        if needs_sightings(known):
            earlier, expired = self._sightings.pop((known.id, name), {}), self.listing.expired[table.name, name]
            self._settling[shard] = ShardSettling(known, earlier, expired, now)
        return shard

    def _examined(self, shard: ShardComparison, unit: TrackedUnit, findings: list[Finding]) -> None:
        self._reads[shard] += len(unit.bodies)
        if settling := self._settling.get(shard):
            settling.note(unit.objects, findings)

    def _finish(self, wave: list[ShardComparison], comparisons: dict[Table, Comparison]) -> None:
        while self._waiting:
            self._fetch_what_is_required()
        for shard in wave:
            comparisons[shard.table].shards[shard.name] = result = shard.finish(self.listing)
            result.coverage.read = self._reads.pop(shard, 0)
            result.coverage.pages = self.listing.of[shard.table.store].pages
            if settling := self._settling.pop(shard, None):
                settling.review(result, shard.stored)
            self._caches.pop(shard).save(result, None if settling else shard.once_settled())
        wave.clear()
        self.listing.release()


def _units(lookups: Lookups, table: Table, shard: str, members: Iterable[Listed]) -> Iterator[TrackedUnit]:
    units: dict[tuple[str, ...], TrackedUnit] = {}
    for listed in sorted(members):
        parts = table.parts_of(listed.key)
        if table.owner in parts:  # An account's name is held once, however many rows it has.
            parts[table.owner] = sys.intern(parts[table.owner])
        if (name := tuple(parts.values())) in units:
            units[name].objects.append(listed)
        else:
            units[name] = TrackedUnit(lookups, table, shard, parts, [listed])
    return iter(units.values())
