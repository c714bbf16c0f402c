"""Compares the units that some object keys name, with no listing, and reading only their rows.

A row is judged to have lost its source only if its key names that source, and no other object has been seen to make
such a row. Whatever else a key may have changed is left `unanswered`, for a comparison of the whole shard.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from assets.storage.agreement import Place
from assets.storage.catalogue import Catalogue, Kind, Outcome, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.cache import NoCache, UnitFindings
from assets.storage.compare.fetching import MappingPass
from assets.storage.compare.key_lookups import KeyedLookups, KeyedUnit, ListingRequired
from assets.storage.compare.key_scope import KeyScope, NamedUnit
from assets.storage.compare.lookups import FetchRequired, LookupKey
from assets.storage.compare.settling import ShardSettling, needs_sightings
from assets.storage.compare.shard import SECOND_WRITE, ShardComparison
from assets.storage.compare.stored import ChosenRows, is_cheap_to_find
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import CHANGED_MEANWHILE, Comparison, Finding, ShardFindings
from assets.storage.state.agreements import StoredAgreement, read_agreements
from assets.storage.state.sightings import read_sightings_at
from assets.storage.state.state import State, TableState
from resources.errors import StoreError
from resources.services import Services
from resources.stores.base import Listed

FOR_A_FULL_RUN = "only a comparison of the whole shard can decide it"


class _KeyedShard(ShardComparison):
    """Holds the rows of some units. Any other that a mapping makes is fetched when it is asked for."""

    def __init__(self, known: TableState, name: str, now: int, pending_after: int | None) -> None:
        super().__init__(known, name, [], {}, NoCache(), now, pending_after)
        self.named: list[NamedUnit] = []
        self.tracked: dict[NamedUnit, KeyedUnit] = {}  # Those that have objects.
        self.rows_of: dict[NamedUnit, list[Key]] = {}  # Of those whose key gives all rows that they can have made.
        self.loaded: set[Key] = set()  # The rows that are known, if only to be absent, and their agreements.
        self.read_late: set[TrackedUnit] = set()  # Their objects were read before their rows.
        self.errors: dict[TrackedUnit, StoreError] = {}
        self.is_unanswered = False
        self._findings: dict[TrackedUnit, list[Finding]] = {}

    @property
    def trusts_keys(self) -> bool:
        verdict = self.known.verdicts.get(self.name)
        return bool(verdict and verdict.coverage and not verdict.coverage.has_shared_rows) and not self.has_shared_rows

    def take_rows(self, rows: Iterable[Record]) -> None:
        self._take_rows([row for row in rows if self.table.shard_of(row) == self.name])

    def load_agreements(self, keys: Collection[Key], stored: Mapping[Place, StoredAgreement]) -> None:
        self.loaded.update(keys)
        for digest in map(self._fit.key_digest, keys):
            if agreement := stored.get((self.name, digest)):
                self._agreements[digest] = agreement

    def examine(self, unit: TrackedUnit) -> list[Finding]:
        self._findings[unit] = findings = super().examine(unit)
        return findings

    def in_doubt(self) -> list[NamedUnit]:
        """The units that need a second look: a row of theirs may go, or was read after them."""
        return [named for named in self.named if self.tracked.get(named) in self.read_late or self._unmade(named)]

    def keys_behind(self, named: NamedUnit) -> list[str]:
        asked = self.tracked[named].asked if named in self.tracked else ()
        return [*named.keys, *(question[2] for question in asked if question[0] == "object")]

    def withdraw(self, named: NamedUnit) -> None:
        """Nothing is concluded about a unit that has changed since the first look."""
        self._forget([*self.rows_of.get(named, ()), *self._keys_made(named)])
        self._rowless.append(Finding(Outcome.PENDING, self.name, named.keys[0], reason=CHANGED_MEANWHILE))

    def conclude(self, lookups: KeyedLookups, changed_at: Mapping[str, int]) -> ShardFindings:
        self.has_shared_rows |= any(not self._is_sole_source(named) for named in self.tracked)
        sole = [named for named in self.rows_of if self.trusts_keys and self._is_sole_source(named)]
        by_row = {key: named for named in sole for key in self.rows_of[named]}
        undecided = self.loaded - self._made.keys() - by_row.keys()
        self.is_unanswered |= not undecided.isdisjoint(self.stored)
        self._forget(undecided)
        result, by_object = self.finish(lookups.listing), {key: named for named in self.named for key in named.keys}
        if needs_sightings(self.known):
            self._apply_settling(result, self.loaded - undecided)
        result.by_unit = {named.keys: [] for named in self.named}
        for found in result.others:
            named = by_object[found.source] if found.source else by_row[self._fit.identity(found.key or ())]
            result.by_unit[named.keys].append(found)
            self._hold_back(found, max(changed_at.get(key, 0) for key in named.keys))
        result.is_unanswered = self.is_unanswered
        return result

    def _apply_settling(self, result: ShardFindings, decided: Collection[Key]) -> None:
        places = [(self.name, self._fit.key_digest(key)) for key in decided]
        earlier = read_sightings_at(self.known.services.ops, self.known.id, places)
        settling = ShardSettling(self.known, {key: each for (_, key), each in earlier.items()}, (), self._now)
        for unit, findings in self._findings.items():
            settling.note(unit.objects, findings)
        settling.review(result, self.stored)

    def _is_sole_source(self, named: NamedUnit) -> bool:
        """Under a key that ignores case, a row in another spelling came from another object."""
        rows = (self.table.named(self.stored[key]) for key in self.rows_of.get(named, ()) if key in self.stored)
        is_spelled_alike = not self._fit.has_collated_key or all(named.given.items() <= row.items() for row in rows)
        return named.is_sole_source and is_spelled_alike

    def _hold_back(self, finding: Finding, changed_at: int) -> None:
        is_delete = bool(finding.change and finding.change.after is None and not finding.change.is_expiry)
        if is_delete and finding.source and finding.outcome is Outcome.EXTRA:  # Its account has gone.
            self.is_unanswered, reason = True, FOR_A_FULL_RUN
        elif finding.outcome in (Outcome.EXTRA, Outcome.CONFLICT) and changed_at > (self._pending_after or changed_at):
            reason = SECOND_WRITE  # An object that has gone has no upload time to show how recent that is.
        else:
            return
        finding.outcome, finding.reason, finding.change, finding.conflict = Outcome.PENDING, reason, None, None

    def _unmade(self, named: NamedUnit) -> list[Key]:
        return [key for key in self.rows_of.get(named, ()) if key in self.stored and key not in self._made]

    def _keys_made(self, named: NamedUnit) -> list[Key]:
        findings = self._findings.get(self.tracked[named], ()) if named in self.tracked else ()
        return [self._fit.identity(found.key) for found in findings if found.key]

    def _forget(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self.stored.pop(key, None)
            self._made.pop(key, None)
            self._agreements.pop(self._fit.key_digest(key), None)

    def _map(self, unit: TrackedUnit) -> UnitFindings:
        try:
            return super()._map(unit)
        except ListingRequired:
            self.is_unanswered = True
            return UnitFindings(
                [Finding(Outcome.PENDING, self.name, unit.objects[0].key, reason=FOR_A_FULL_RUN)], True, 0
            )

    def _compare_rows(self, unit: TrackedUnit) -> UnitFindings:
        if unit in self.errors:
            raise self.errors[unit]
        return super()._compare_rows(unit)

    def _stored_row(self, key: Key) -> Record | None:
        if (identity := self._fit.identity(key)) not in self.loaded:
            raise FetchRequired(("stored", self.table.name, self.name, identity))
        return self.stored.get(identity)


class KeyedPass(MappingPass):
    """Like `ComparisonPass`, it reads rows before their sources. Tables that it compares together share one request."""

    lookups: KeyedLookups

    def __init__(
        self,
        services: Services,
        catalogue: Catalogue,
        state: State,
        scope: KeyScope,
        changed_at: Mapping[str, int] = {},
        fingerprints: dict[tuple[str, Key], str] | None = None,
    ) -> None:
        """`fingerprints` gets those of the rows that are read, which saves a write from reading them again."""
        self._scope, self._changed_at = scope, changed_at
        self._rows = ChosenRows(services, state, fingerprints)
        self._shards: dict[tuple[str, str], _KeyedShard] = {}
        super().__init__(services, state, KeyedLookups(services, catalogue, state, scope.stores), services.now())

    def compare(self, tables: Collection[Table], *, waits: bool = True) -> list[Comparison]:
        self.lookups.forget()
        self._shards = {}
        for table in tables:
            for named in self._scope.units.get(table, ()):
                self._shard(table, named.shard, waits).named.append(named)
            for name in self._scope.unanswered.get(table, ()):
                self._shard(table, name, waits).is_unanswered = True
        shards = list(self._shards.values())
        self._read_named_rows(shards)
        self._look(shards)
        for shard in shards:
            for named in shard.named:
                self._begin(shard, named)
        while self._waiting:
            self._fetch_what_is_required()
        self._look_again(shards)
        comparisons = {table: Comparison(table, self.started_at, is_partial=True) for table in tables}
        for shard in shards:
            comparisons[shard.table].shards[shard.name] = result = shard.conclude(self.lookups, self._changed_at)
            result.is_unanswered &= self._scope.tells_unanswered
        return list(comparisons.values())

    def _shard(self, table: Table, name: str, waits: bool) -> _KeyedShard:
        if (table.name, name) not in self._shards:
            known = self._state[table]
            self._shards[table.name, name] = _KeyedShard(
                known, name, self.started_at, self._pending_after(known, waits)
            )
        return self._shards[table.name, name]

    def _read_named_rows(self, shards: Sequence[_KeyedShard]) -> None:
        wanted: dict[tuple[Table, tuple[str, ...]], dict[Key, list[tuple[_KeyedShard, NamedUnit]]]] = {}
        exact: dict[_KeyedShard, list[Key]] = defaultdict(list)
        for shard in shards:
            for named in shard.named:
                columns, fit = tuple(named.given), shard.known.fit
                values = tuple(fit.comparable(name, value) for name, value in named.given.items())
                if len(columns) == len(shard.table.key):
                    exact[shard].append(values)
                elif not (named.is_sole_source and is_cheap_to_find(shard.known, columns)):
                    shard.is_unanswered = True
                    continue
                shard.rows_of[named] = [values] if len(columns) == len(shard.table.key) else []
                wanted.setdefault((shard.table, columns), {}).setdefault(values, []).append((shard, named))
        self._read_agreements(exact)
        found: dict[_KeyedShard, dict[int, Record]] = defaultdict(dict)
        for (table, columns), rows in self._rows.read({place: list(units) for place, units in wanted.items()}):
            fit, positions = self._state[table].fit, [table.names.index(name) for name in columns]
            for row in rows:
                values = tuple(fit.comparable(table.names[at], row[at]) for at in positions)
                for shard, named in wanted[table, columns].get(values, ()):
                    shard.rows_of[named] += [fit.identity(table.key_of(row))] * (len(columns) < len(table.key))
                    found[shard][id(row)] = row
        for shard, own in found.items():
            shard.take_rows(own.values())
        self._read_agreements({shard: shard.stored.keys() - shard.loaded for shard in found})

    def _read_agreements(self, keys: Mapping[_KeyedShard, Collection[Key]]) -> None:
        by_table = defaultdict(list)
        for shard in keys:
            by_table[shard.known].append(shard)
        for known, shards in by_table.items():
            places = [(shard.name, known.fit.key_digest(key)) for shard in shards for key in keys[shard]]
            stored = read_agreements(self._services.ops, known.id, places if known.table.kind is Kind.MOVED else [])
            for shard in shards:
                shard.load_agreements(keys[shard], stored)

    def _look(self, shards: Sequence[_KeyedShard]) -> None:
        """An object that is sure to be read is read at once. Any other may be a blob or a secret."""
        for with_bodies in (True, False):
            for store, objects in self.lookups.named.items():
                alike = [s for s in shards if (s.table.store, s.table.reads_every_object) == (store, with_bodies)]
                objects.look((key for s in alike for named in s.named for key in named.keys), with_bodies=with_bodies)

    def _begin(self, shard: _KeyedShard, named: NamedUnit) -> None:
        seen = self.lookups.named[shard.table.store]
        failed = [key for key in named.keys if key in seen.errors]
        objects = [
            *(Listed(key, 0, 0, "") for key in failed),
            *(seen.objects[k] for k in named.keys if k in seen.objects),
        ]
        if objects:
            shard.tracked[named] = unit = KeyedUnit(self.lookups, shard.table, named, objects)
            if failed:
                shard.errors[unit] = seen.errors[failed[0]]
            unit.bodies |= {key: seen.bodies[key] for key in named.keys if key in seen.bodies}
            unit.heads |= {key: seen.heads[key] for key in named.keys if key in seen.heads}
            self.objects_read[shard.table.store] += len(unit.bodies)
            self._advance(shard, unit)

    def _examined(self, shard: ShardComparison, unit: TrackedUnit, findings: list[Finding]) -> None:
        unit.bodies.clear()  # The unit is kept for the second look.

    def _learn(self, questions: Sequence[LookupKey]) -> None:
        asked, unread = defaultdict(list), defaultdict[tuple[Table, tuple[str, ...]], list[Key]](list)
        for question in [question for question in questions if question[0] == "stored"]:
            shard, key = self._shards[question[1:3]], question[3]
            asked[shard].append(key)
            units = [unit for _, unit in self._waiting[question] if not _is_covered(shard, unit, key)]
            shard.read_late.update(units)
            unread[shard.table, tuple(shard.table.key)] += [key] if units else []
        self._read_agreements(asked)
        for (table, _), rows in self._rows.read(unread):
            identity = self._state[table].fit.identity
            for shard in [shard for shard in asked if shard.table is table]:
                new = set(asked[shard])
                shard.take_rows(row for row in rows if identity(table.key_of(row)) in new)
        super()._learn([question for question in questions if question[0] != "stored"])

    def _look_again(self, shards: Sequence[_KeyedShard]) -> None:
        for store, objects in self.lookups.named.items():
            doubted = [
                (s, named, s.keys_behind(named)) for s in shards if s.table.store == store for named in s.in_doubt()
            ]
            changed = objects.changed({key for *_, keys in doubted for key in keys if key not in objects.errors})
            for shard, named, keys in doubted:
                if not changed.isdisjoint(keys):
                    shard.withdraw(named)


def _is_covered(shard: _KeyedShard, unit: TrackedUnit, key: Key) -> bool:
    """Whether the row would have been read with the unit's others, if it were there."""
    assert isinstance(unit, KeyedUnit)
    row, fit = dict(zip(shard.table.key, key, strict=True)), shard.known.fit
    given = unit.named.given
    return unit.named in shard.rows_of and all(row[name] == fit.comparable(name, given[name]) for name in given)
