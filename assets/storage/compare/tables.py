"""Compares tables with their objects, reading only what the cache cannot vouch for."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial
from itertools import chain

from assets.storage.catalogue import Catalogue, Kind, Table
from assets.storage.compare.cache import ShardCache, cache_salt
from assets.storage.compare.listing import Listing, Scope
from assets.storage.compare.lookups import Lookups
from assets.storage.compare.settling import needs_sightings
from assets.storage.compare.shard_pass import Alike, ByShard, ShardPass, StoredShard
from assets.storage.compare.stored import StoredRows
from assets.storage.compare.workers import ShardWorkers, can_hand_over, is_worth_handing_over
from assets.storage.findings import Comparison
from assets.storage.state.agreements import AgreementPages
from assets.storage.state.sightings import read_sightings
from assets.storage.state.state import State
from resources.services import Services

_FEW_SHARDS = 4


class ComparisonPass(ShardPass):
    """Reads each side once. Rows come before their sources, so that a row is never newer than what it is judged by.

    Each table can be compared once.
    """

    def __init__(
        self,
        services: Services,
        catalogue: Catalogue,
        state: State,
        scope: Scope,
        workers: ShardWorkers,
        counted: Mapping[str, Collection[str]] = {},
        *,
        cached: bool,
    ) -> None:
        self._scope, self._workers, self._is_cached, started_at = scope, workers, cached, services.now()
        self._state, self._salt = state, cache(partial(cache_salt, state))
        moved = {state[table].id: shards for table, shards in scope.items() if table.kind is Kind.MOVED}
        self._agreements = AgreementPages(services.ops, moved)
        sighted = {state[table].id: shards for table, shards in scope.items() if needs_sightings(state[table])}
        self._sightings = read_sightings(services.ops, sighted)
        self._stored = StoredRows(services, state, scope)
        self._for_workers = {table for table in scope if self._is_for_workers(table)}
        listing = Listing(services, catalogue, scope, counted, on_large=self._start_workers)
        super().__init__(services, state, Lookups(services, catalogue, state, listing), started_at)

    def compare(self, tables: Collection[Table], *, waits: bool = True) -> list[Comparison]:
        comparisons = {table: Comparison(table, self.started_at) for table in tables}
        for found in self.compare_in_parts(tables, waits=waits):
            for each in found:
                comparisons[each.table].shards |= each.shards
        for comparison in comparisons.values():
            comparison.shards = dict(sorted(comparison.shards.items()))
        return list(comparisons.values())

    def compare_in_parts(self, tables: Collection[Table], *, waits: bool = True) -> Iterator[list[Comparison]]:
        """Each part has some whole shards of each table. Workers compare the next while the caller deals with it."""
        self.lookups.forget_rows()
        found: ByShard = {}
        unanswered = self._not_recalled(tables, found, waits=waits)
        large = list(filter(self.listing.is_large, tables))
        if large and self._for_workers.issuperset(tables) and all(map(self.listing.members.is_spread, large)):
            waves = self._workers.compare_shards(self, unanswered)
        else:
            waves = self.compare_shards(unanswered)
        waiting = sorted({name for table in tables for name in self._scope[table]})
        for wave in chain(waves, [{}]):  # The last shards may all have been recalled.
            found |= wave
            wave.clear()
            unfinished = {name for t in tables for name in self._scope[t] if (t.name, name) not in found}
            if done := [name for name in waiting if name not in unfinished]:
                waiting = [name for name in waiting if name in unfinished]
                yield [self._comparison(table, done, found) for table in tables]

    def _not_recalled(self, tables: Collection[Table], recalled: ByShard, *, waits: bool) -> Iterator[Alike]:
        """In the order of the shards. One for which the cache answers as a whole goes into `recalled` instead."""
        groups = defaultdict(list)
        for table in tables:
            for name in self._scope[table]:
                groups[name, table.store, table.sources[0].prefix].append(table)
        for (name, *_), group in sorted(groups.items()):
            if alike := [stored for table in group if (stored := self._recall(table, name, recalled, waits=waits))]:
                yield alike

    def _recall(self, table: Table, name: str, recalled: ByShard, *, waits: bool) -> StoredShard | None:
        known, shard_cache = self._state[table], self._cache(table, name)
        rows, agreements = self._stored.take(table, name), self._agreements.take(known.id, name)
        if whole := shard_cache.recall_whole(self.listing.digest(table, name), rows, agreements):
            recalled[table.name, name], whole.coverage.read = whole, 0
            return None
        sightings, pending_after = self._sightings.pop((known.id, name), {}), self._pending_after(known, waits)
        salt, is_cached = self._salt(known), shard_cache.is_trusted
        return StoredShard(table.name, name, rows, agreements, sightings, salt, is_cached, pending_after)

    def _comparison(self, table: Table, names: Collection[str], found: ByShard) -> Comparison:
        """With what only the whole listing knows."""
        shards = {name: found.pop((table.name, name)) for name in names if name in self._scope[table]}
        for name, shard in shards.items():
            shard.coverage.unclaimed, shard.coverage.unclaimed_example = self.listing.unclaimed_beside(table, name)
            shard.coverage.pages = self.listing.of[table.store].pages
        return Comparison(table, self.started_at, shards)

    def _cache(self, table: Table, name: str) -> ShardCache:
        known = self._state[table]
        return ShardCache(known, name, self._salt(known), is_trusted=self._is_cached and not known.adoption(name))

    def _is_for_workers(self, table: Table) -> bool:
        """Where the cache answers for most of it, they would take longer to start than the work that they save."""
        if not (can_hand_over(known := self._state[table]) and is_worth_handing_over(known)):
            return False
        unread = [not self._stored.has_rows(table, n) or self._cache(table, n).is_empty for n in self._scope[table]]
        return sum(unread) > _FEW_SHARDS

    def _start_workers(self, table: Table, rows: int) -> None:
        """They load their code while the listing goes on."""
        if table not in self._for_workers:
            return
        if self._workers.has_room_for_two(rows) or not any(self._stored.has_rows(table, n) for n in self._scope[table]):
            self._workers.start(rows)
        else:  # One worker gains time only while the run has many rows to write.
            self._for_workers.remove(table)
            self._workers.close()
