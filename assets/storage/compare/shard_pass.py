"""Compares whole shards whose rows have been read and whose objects have been listed."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from assets.storage.catalogue import Table
from assets.storage.catalogue.schema import Record
from assets.storage.compare.cache import ShardCache
from assets.storage.compare.fetching import MappingPass
from assets.storage.compare.lookups import Lookups
from assets.storage.compare.settling import ShardSettling, needs_sightings
from assets.storage.compare.shard import ShardComparison
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import Finding, ShardFindings
from assets.storage.state.agreements import AgreementRows, StoredAgreement
from assets.storage.state.sightings import Sighting
from assets.storage.state.state import State
from resources.services import Services
from resources.stores.base import MAX_OBJECT_BYTES, Listed


class StoredShard(NamedTuple):
    """What the databases hold about one shard of a table, and how it is to be compared."""

    table: str
    name: str
    rows: list[Record]
    agreements: AgreementRows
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

    def compare_shards(self, shards: Iterable[Alike]) -> Iterator[ByShard]:
        """In waves, each of enough objects to keep every connection busy."""
        size = 0
        for alike in shards:
            size += sum(map(self._begin, alike))
            if size > self._services.settings.storage.large_table:
                yield self._finish()
                size = 0
        yield self._finish()

    def _begin(self, stored: StoredShard) -> int:
        """Returns how many rows and objects it has."""
        known, name, now = self._state.tables[stored.table], stored.name, self.started_at
        cache = ShardCache(known, name, stored.salt, is_trusted=stored.is_cached)
        by_key = {key: StoredAgreement(agreed, intent) for key, agreed, intent in stored.agreements}
        shard = ShardComparison(known, name, stored.rows, by_key, cache, now, stored.pending_after)
        self._caches[shard] = cache
        if needs_sightings(known):
            self._settling[shard] = ShardSettling(
                known, stored.sightings, self.listing.expired[stored.table, name], now
            )
        members = self.listing.take_members(known.table, name)
        self._examine(shard, _units(self.lookups, known.table, name, members))
        return len(stored.rows) + len(members)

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

    def _examined(self, shard: ShardComparison, unit: TrackedUnit, findings: list[Finding]) -> None:
        self._reads[shard] += len(unit.bodies)
        if settling := self._settling.get(shard):
            settling.note(unit.objects, findings)

    def _finish(self) -> ByShard:
        while self._waiting:
            self._fetch_what_is_required()
        found = {}
        for shard in list(self._caches):
            found[shard.table.name, shard.name] = result = shard.finish(self.listing)
            result.coverage.read = self._reads.pop(shard, 0)
            if settling := self._settling.pop(shard, None):
                settling.review(result, shard.stored)
            self._caches.pop(shard).save(result, None if settling else shard.once_settled())
        self.listing.release()
        return found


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
