"""Compares whole shards whose rows have been read and whose objects have been listed."""

import heapq
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from operator import attrgetter
from typing import NamedTuple

from assets.storage.catalogue import Table
from assets.storage.compare.cache import ShardCache
from assets.storage.compare.fetching import MappingPass
from assets.storage.compare.lookups import Lookups
from assets.storage.compare.settling import ShardSettling, needs_sightings
from assets.storage.compare.shard import ShardComparison
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import Finding, ShardFindings
from assets.storage.packing import Pages, unpacked
from assets.storage.state.agreements import StoredAgreement
from assets.storage.state.sightings import Sighting
from assets.storage.state.state import State
from resources.services import Services
from resources.stores.base import MAX_OBJECT_BYTES, Listed


class StoredShard(NamedTuple):
    """What the databases hold about one shard of a table, and how it is to be compared."""

    table: str
    name: str
    rows: Pages
    agreements: Pages
    sightings: Mapping[str, Sighting]
    salt: str
    is_cached: bool
    pending_after: int | None


Alike = list[StoredShard]
"""One shard of the tables that are made from the same objects. Compared together, each object is read once."""

ByShard = dict[tuple[str, str], ShardFindings]
"""By table and shard."""


class ShardPass(MappingPass):
    def __init__(self, services: Services, state: State, lookups: Lookups, started_at: int) -> None:
        super().__init__(services, state, lookups, started_at)
        self._settling: dict[ShardComparison, ShardSettling] = {}
        self._reads: dict[ShardComparison, int] = defaultdict(int)
        self._caches: dict[ShardComparison, ShardCache] = {}
        self._wave_size, self._in_hand = services.settings.storage.large_table, 0  # Rows and objects.

    def compare_shards(self, shards: Iterable[Alike]) -> Iterator[ByShard]:
        """In waves, each of enough objects to keep every connection busy."""
        for alike in shards:
            units = [self._begin(stored) for stored in alike]
            for shard, unit in heapq.merge(*units, key=lambda each: each[1].objects[0].key):
                self._examine(shard, unit)
            if self._in_hand > self._wave_size:
                yield self._finish()
        yield self._finish()

    def _begin(self, stored: StoredShard) -> Iterator[tuple[ShardComparison, TrackedUnit]]:
        known, name, now = self._state.tables[stored.table], stored.name, self.started_at
        cache = ShardCache(known, name, stored.salt, is_trusted=stored.is_cached)
        by_key = {key: StoredAgreement(agreed, intent) for key, agreed, intent in unpacked(stored.agreements)}
        shard = ShardComparison(known, name, list(unpacked(stored.rows)), by_key, cache, now, stored.pending_after)
        self._caches[shard] = cache
        if needs_sightings(known):
            expired = self.listing.expired[stored.table, name]
            self._settling[shard] = ShardSettling(known, stored.sightings, expired, now)
        members = self.listing.take_members(known.table, name)
        self._in_hand += len(shard.stored) + known.table.expected_rows(members)
        return zip(repeat(shard), _units(self.lookups, known.table, name, members))

    def _examine(self, shard: ShardComparison, unit: TrackedUnit) -> None:
        table, first = shard.table, unit.objects[0]
        question = "body", table.store, first.key
        if len(self._waiting) >= self._wave_size and question not in self._waiting:
            self._fetch_all()  # One shard can have many waves' worth, and a unit that waits takes 1 KB.
        # A mapping that is sure to ask for its object is not run just to hear that.
        if table.reads_every_object and first.key not in self._caches[shard].entries and first.size <= MAX_OBJECT_BYTES:
            unit.awaited, unit.is_mapped = 1, True
            self._waiting[question].append((shard, unit))
        else:
            self._advance(shard, unit)

    def _fetch_all(self) -> None:
        while self._waiting:
            self._fetch_what_is_required()

    def _examined(self, shard: ShardComparison, unit: TrackedUnit, findings: list[Finding]) -> None:
        self._reads[shard] += len(unit.bodies)
        if settling := self._settling.get(shard):
            settling.note(unit.objects, findings)

    def _finish(self) -> ByShard:
        self._fetch_all()
        found, self._in_hand = {}, 0
        for shard in list(self._caches):
            found[shard.table.name, shard.name] = result = shard.finish(self.listing)
            result.coverage.read = self._reads.pop(shard, 0)
            if settling := self._settling.pop(shard, None):
                settling.review(result, shard.stored)
            self._caches.pop(shard).save(result, None if settling else shard.once_settled())
        self.listing.release()
        return found


def _units(lookups: Lookups, table: Table, shard: str, members: Iterable[Listed]) -> Iterator[TrackedUnit]:
    """In the order of their first keys."""
    by_parts: dict[tuple[str, ...], list[Listed]] = defaultdict(list)
    for listed in sorted(members, key=attrgetter("key")):
        by_parts[tuple(table.parts_of(listed.key).values())].append(listed)
    waiting = list(by_parts.items())[::-1]
    by_parts.clear()
    while waiting:
        values, objects = waiting.pop()
        parts = dict(zip(table.sources[0].parts, values, strict=True))
        if table.owner in parts:  # An account's name is held once, however many rows it has.
            parts[table.owner] = sys.intern(parts[table.owner])
        yield TrackedUnit(lookups, table, shard, parts, objects)
