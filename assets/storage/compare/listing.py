"""One parallel listing of the bucket, sorted into the tables and shards that need it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from assets.storage.catalogue import SHARDS, ByLeadingHex, Catalogue, Invalid, Prefix, Source, Table
from assets.storage.catalogue.sharding import OTHER, WHOLE, leading_hex
from assets.storage.progress import Ticker
from resources.services import Services
from resources.stores.base import Level, Listed

UNDECLARED = "/"  # Stands for the objects under no prefix of the catalogue.

Scope = Mapping[Table, Sequence[str]]
"""The shards of each table that a run covers."""


class _Reader(NamedTuple):
    table: Table
    source: Source
    is_own: bool  # One of `sources`, and not of `also_reads`.


class Listing:
    def __init__(
        self, services: Services, catalogue: Catalogue, scope: Scope, counted: Mapping[str, Collection[str]] = {}
    ) -> None:
        """`counted` names further prefixes, with their shards, that are listed only to be counted."""
        self.objects: dict[str, Listed] = {}  # Only those that some table may look at.
        self.members: dict[tuple[str, str], list[Listed]] = defaultdict(list)  # By table and shard.
        self.counts: Counter[tuple[str, str]] = Counter()  # By prefix and shard.
        self.sizes: Counter[tuple[str, str]] = Counter()
        self.unclaimed: Counter[tuple[str, str]] = Counter()  # JSON objects that no table reads or ignores.
        self.unclaimed_examples: dict[tuple[str, str], str] = {}
        self._digests: Counter[tuple[str, str]] = Counter()
        self._bucket, self._catalogue = services.bucket, catalogue
        self._prefixes = catalogue.all_prefixes
        self._children: dict[str, Level] = {}
        self._ticker = Ticker(services.progress, "Listed {:,} objects")
        self._readers: dict[str, list[_Reader]] = defaultdict(list)
        self._covered = defaultdict(set, {path: set(shards) for path, shards in counted.items()})
        for table, shards in scope.items():
            for source in (*table.sources, *table.also_reads):
                self._readers[source.prefix].append(_Reader(table, source, source in table.sources))
                follows = _follows(table, source, self._prefixes[source.prefix])
                self._covered[source.prefix].update(shards if follows else SHARDS)
        if "" in self._covered:
            self._bucket.scan([""], self._take)
        else:
            self._scan_covered()

    def digest(self, table: Table, shard: str) -> str:
        return f"{self._digests[table.name, shard] % 2**64:x}"

    def unclaimed_beside(self, table: Table, shard: str) -> tuple[int, str]:
        """How many, and one of their keys. Each is told of in one shard of the table."""
        places = []
        for source in table.sources:
            if _follows(table, source, self._prefixes[source.prefix]):
                places.append((source.prefix, shard))
            elif shard == table.shards()[-1]:
                places += [place for place in self.unclaimed if place[0] == source.prefix]
        found = sorted(set(places) & self.unclaimed.keys())
        example = self._catalogue.mask_object_key(self.unclaimed_examples[found[0]]) if found else ""
        return sum(self.unclaimed[place] for place in found), example

    def scopes(self) -> list[str]:
        """The accounts that have any object."""
        return self._level(self._catalogue.accounts.prefix)[0] if self._catalogue.accounts else []

    def everywhere(self, prefix: str, pattern: str) -> list[Listed]:
        """The matching objects of all shards, for which a run over some of them has to list again."""
        is_complete = self._covered[prefix] >= set(SHARDS)
        matches = re.compile(pattern, re.DOTALL).fullmatch
        return [o for o in (self.objects.values() if is_complete else self._bucket.listing(prefix)) if matches(o.key)]

    def _scan_covered(self) -> None:
        """Listings come in no order, so shard `other` and the undeclared prefixes are found from the level above."""
        paths, parents = [], []
        for path, shards in self._covered.items():
            if path == UNDECLARED:
                parents.append("")
            elif lead := self._prefixes[path].lead:
                paths += [lead + shard for shard in sorted(shards - {OTHER})]
                parents += [path] if OTHER in shards else []
            else:
                paths.append(path)
        self._children = self._bucket.scan_beside_levels(paths, self._take, parents)
        rest = []
        for parent, (folders, objects) in self._children.items():
            self._take(listed for listed in objects if self._is_left_over(parent, listed.key))
            rest += [folder for folder in folders if self._is_left_over(parent, folder)]
        if rest:
            self._bucket.scan(rest, self._take)

    def _is_left_over(self, parent: str, key: str) -> bool:
        return leading_hex(key, str(self._prefixes[parent].lead)) == OTHER if parent else key not in self._prefixes

    def _level(self, path: str) -> Level:
        if path not in self._children:
            self._children[path] = self._bucket.children(path)
        return self._children[path]

    def _take(self, page: Iterable[Listed]) -> None:
        anywhere = self._readers.get("", [])
        for listed in page:
            key = listed.key
            if key in self.objects:  # Pages are no snapshot, and can overlap.
                continue
            path = key[: key.find("/") + 1]
            prefix = self._prefixes.get(path) or self._prefixes.get("")
            place = (
                (prefix.path, leading_hex(key, prefix.lead) if prefix.lead else WHOLE)
                if prefix
                else (UNDECLARED, WHOLE)
            )
            self.counts[place] += 1
            self.sizes[place] += listed.size
            weight = 0
            for table, source, is_own in self._readers.get(path, []) + anywhere if path else anywhere:
                if found := source.pattern.fullmatch(key):
                    weight = weight or int.from_bytes(blake2b(ascii((*listed,)).encode(), digest_size=8).digest())
                    self.objects[key] = listed
                    if (shard := self._shard(table, found, is_own)) is not None:
                        self._digests[table.name, shard] += weight
                        if is_own:
                            self.members[table.name, shard].append(listed)
            if not weight and key.endswith(".json") and not self._catalogue.is_claimed(key):
                self.unclaimed[place] += 1
                self.unclaimed_examples[place] = min(key, self.unclaimed_examples.get(place, key))
        self._ticker.show(self.counts.total())

    def _shard(self, table: Table, found: re.Match[str], is_own: bool) -> str | None:
        """None for a consulted object that belongs to no one shard."""
        if table.sharding is None:
            return WHOLE
        column = table.sharding.column
        try:
            if is_own and table.from_key:
                return _shard_of(table, table.from_key(found.groupdict())[column])
            return _shard_of(table, found[column]) if column in found.re.groupindex else None
        except Invalid:
            return OTHER


def _follows(table: Table, source: Source, prefix: Prefix) -> bool:
    """Whether a shard of the table needs only the same shard of the prefix."""
    sharding = table.sharding
    return isinstance(sharding, ByLeadingHex) and sharding.lead == prefix.lead and sharding.column in source.parts


@lru_cache(maxsize=256)  # An account's keys come one after another.
def _shard_of(table: Table, value: Any) -> str:
    return table.sharding.of(table.column[table.sharding.column].store(value)) if table.sharding else WHOLE
