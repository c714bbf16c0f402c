"""Compares tables with their objects, reading only what the cache cannot vouch for."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from assets.storage.catalogue import Catalogue, Table
from assets.storage.engine.facts import Facts, Need, Question
from assets.storage.engine.findings import Comparison
from assets.storage.engine.inquiry import Inquiry
from assets.storage.engine.listing import Listing, Scope
from assets.storage.engine.progress import Ticker
from assets.storage.engine.shard import Shard
from assets.storage.engine.stored import StoredRows
from assets.storage.records.state import State
from resources.bucket.base import Fetched
from resources.errors import BucketError
from resources.services import Services

_ROWS_PER_WAVE = 50_000  # Objects and rows in hand at once: enough to keep every connection busy.


class Look:
    """One look at both sides. Rows are read before their sources, so a row is never newer than what it is judged by."""

    def __init__(
        self,
        services: Services,
        catalogue: Catalogue,
        state: State,
        scope: Scope,
        counted: Mapping[str, Collection[str]] = {},
    ) -> None:
        self._services, self._scope = services, scope
        self.started_at = services.now()
        self._stored = StoredRows(services, scope)
        self.listing = Listing(services, catalogue, scope, counted)
        self.facts = Facts(services, catalogue, state, self.listing)
        self.objects_read = 0
        self._waiting: dict[Question, list[tuple[Shard, Inquiry]]] = defaultdict(list)
        self._ticker = Ticker(services.progress, "Read {:,} objects")

    def compare(self, tables: Collection[Table], *, cached: bool) -> list[Comparison]:
        """Each table can be compared once."""
        self.facts.forget_rows()
        comparisons = {table: Comparison(table, self.started_at) for table in tables}
        # Tables that are made from the same objects go into the same wave, so that each object is read once.
        groups = defaultdict(list)
        for table in tables:
            for name in self._scope[table]:
                groups[name, table.sources[0].prefix].append(table)
        wave: list[Shard] = []
        for (name, _), alike in sorted(groups.items()):
            for table in alike:
                stored = self._stored.take(table, name)
                wave.append(shard := Shard(self.facts, table, name, stored, self.started_at, cached=cached))
                for unit in _units(self.facts, table, name):
                    self._advance(shard, unit)
            if sum(started.size for started in wave) > _ROWS_PER_WAVE:
                self._finish(wave, comparisons)
        self._finish(wave, comparisons)
        return list(comparisons.values())

    def _finish(self, wave: list[Shard], comparisons: dict[Table, Comparison]) -> None:
        while self._waiting:
            self._fetch_what_is_needed()
        for shard in wave:
            listing = self.listing.digest(shard.table, shard.name)
            comparisons[shard.table].add(shard.name, listing, len(shard.stored), list(shard.finish()))
        wave.clear()

    def _advance(self, shard: Shard, unit: Inquiry) -> None:
        try:
            shard.examine(unit)
        except Need as need:
            unit.awaited = len(need.questions)
            for question in need.questions:
                self._waiting[question].append((shard, unit))

    def _answered(self, shard: Shard, unit: Inquiry) -> None:
        unit.awaited -= 1
        if unit.objects and not unit.awaited:
            self._advance(shard, unit)

    def _fetch_what_is_needed(self) -> None:
        if questions := [question for question in self._waiting if question[0] != "body"]:
            self.facts.learn(questions)
            for shard, unit in [waiter for question in questions for waiter in self._waiting.pop(question)]:
                self._answered(shard, unit)
            return
        waiting, self._waiting = self._waiting, defaultdict(list)

        def on_read(key: str, outcome: Fetched | BucketError | None) -> None:
            self.objects_read += 1
            self._ticker.show(self.objects_read)
            for shard, unit in waiting.pop(("body", key)):
                unit.receive(key, outcome)
                self._answered(shard, unit)

        self._services.bucket.read_many([key for _, key in waiting], on_read)


def _units(facts: Facts, table: Table, shard: str) -> Iterator[Inquiry]:
    units: dict[tuple[str, ...], Inquiry] = {}
    for listed in sorted(facts.listing.members.pop((table.name, shard))):
        parts = table.parts_of(listed.key)
        if table.owner in parts:  # An account's name is held once, however many rows it has.
            parts[table.owner] = sys.intern(parts[table.owner])
        if (name := tuple(parts.values())) in units:
            units[name].objects.append(listed)
        else:
            units[name] = Inquiry(facts, table, shard, parts, [listed])
    return iter(units.values())
