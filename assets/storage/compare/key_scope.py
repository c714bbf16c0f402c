"""From some object keys to the units that they may have changed, and to what their keys say of those units' rows."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any

from assets.storage.catalogue import Invalid, Source, Table
from assets.storage.compare.listing import Scope, shard_by_key
from assets.storage.findings import is_named_by
from assets.storage.state.state import State, TableState
from resources.stores.pairs import KEYS_PER_PAGE

_ALWAYS_WORTH_IT = 3  # Units.

Keys = Mapping[str, Collection[str]]
"""Object keys, by store."""


@dataclass(eq=False, slots=True)
class NamedUnit:
    """A unit that may or may not have objects."""

    parts: dict[str, str]
    shard: str
    keys: tuple[str, ...]  # All that it could have.
    given: dict[str, Any]  # The values in the table's key that follow from its parts.
    is_sole_source: bool  # Of every row with those values, as far as its own key tells.


@dataclass
class KeyScope:
    stores: Collection[str]
    units: dict[Table, list[NamedUnit]] = field(default_factory=lambda: defaultdict(list))
    # The shards in which a key may have changed rows that it does not name.
    unanswered: dict[Table, set[str]] = field(default_factory=lambda: defaultdict(set))
    tells_unanswered: bool = True

    def within(self, shards: Scope) -> "KeyScope":
        units = {table: [unit for unit in self.units[table] if unit.shard in shards[table]] for table in shards}
        unanswered = {table: self.unanswered[table] & {*shards[table]} for table in shards}
        return replace(self, units=units, unanswered=unanswered)


def is_read_by(table: Table, key: str) -> bool:
    return any(source.pattern.fullmatch(key) for source in (*table.sources, *table.also_reads))


def key_scope(state: State, tables: Collection[Table], keys: Keys, *, tells_unanswered: bool = True) -> KeyScope:
    scope = KeyScope({table.store for table in tables}, tells_unanswered=tells_unanswered)
    for table in tables:
        named: dict[tuple[str, ...], dict[str, str]] = {}
        for source in (*table.sources, *table.also_reads):
            for found in filter(None, map(source.pattern.fullmatch, keys.get(table.store, ()))):
                if _names_one_unit(table, source):
                    parts = {name: found[name] for name in table.sources[0].parts}
                    named[tuple(parts.values())] = parts
                else:
                    shard = shard_by_key(table, found.groupdict(), is_own=False)
                    scope.unanswered[table].update(table.shards() if shard is None else [shard])
        is_worth_it = not state[table].traits.is_metered or len(named) <= _most_metered(state[table])
        for parts in named.values():
            shard = str(shard_by_key(table, parts, is_own=True))
            if is_worth_it and (unit := _unit(state[table], parts, shard)):
                scope.units[table].append(unit)
            else:
                scope.unanswered[table].add(shard)
    return scope


def key_naming(known: TableState, row: Mapping[str, Any]) -> str | None:
    """A key of the unit that makes a row, if the values of the row's key are that unit's parts, or a key of it."""
    table, texts = known.table, [str(value) for value in row.values()]
    names = table.sources[0].parts
    guesses = [dict(zip(names, chosen, strict=True)) for chosen in permutations(texts, len(names))]
    guesses += [table.parts_of(text) for text in texts if any(each.pattern.fullmatch(text) for each in table.sources)]
    comparable = {(name, known.fit.comparable(name, value)) for name, value in row.items()}
    for parts in guesses:
        if not any(source.keys_with(parts) for source in table.sources):
            continue
        unit = _unit(known, parts, str(shard_by_key(table, parts, is_own=True)))
        given = {(name, known.fit.comparable(name, value)) for name, value in unit.given.items()} if unit else set()
        if unit and unit.keys and unit.is_sole_source and given <= comparable:
            return unit.keys[0]
    return None


def _most_metered(known: TableState) -> int:
    """Each key takes a request of its own to list, where a comparison of the shard takes one for a page of them."""
    return max(_ALWAYS_WORTH_IT, known.parity.source_count // KEYS_PER_PAGE)


def _names_one_unit(table: Table, source: Source) -> bool:
    """An object that a mapping consults belongs to the unit whose parts its key has too."""
    return set(table.sources[0].parts) <= set(source.parts)


def _unit(known: TableState, parts: dict[str, str], shard: str) -> NamedUnit | None:
    """None if it takes a listing to compare it."""
    table, possible = known.table, [source.keys_with(parts) for source in known.table.sources]
    if None in possible or known.adoption(shard):
        return None
    keys = tuple(sorted({key for each in possible for key in each or () if table.parts_of(key) == parts}))
    given = _given(table, parts)
    depends_on_each = all(_given(table, parts | {name: f"{part}1"}) != given for name, part in parts.items())
    return NamedUnit(parts, shard, keys, given, depends_on_each and is_named_by(parts, given.values()))


def _given(table: Table, parts: Mapping[str, str]) -> dict[str, Any]:
    try:
        values = table.known(parts)
    except Invalid:
        return {}
    return {name: values[name] for name in table.key if values.get(name) is not None}
