"""One listing of each store, sorted into the tables and shards that need it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress, filterfalse, product
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, TypeVar

from assets.storage.catalogue import SHARDS, ByLeadingHex, Catalogue, Invalid, Prefix, Source, Table
from assets.storage.catalogue.sharding import OTHER, WHOLE, leading_hex
from assets.storage.compare.members import Members, PackedMembers
from assets.storage.progress import Ticker
from resources.services import Services
from resources.settings import BUCKET
from resources.stores.base import Level, Listed

UNDECLARED = "/"  # Stands for the objects under no prefix of the catalogue.

Scope = Mapping[Table, Sequence[str]]
"""The shards of each table that a run covers."""

_Place = tuple[str, str]  # A prefix and a shard.
_Group = TypeVar("_Group")
_key_of = attrgetter("key")


class _Reader(NamedTuple):
    table: Table
    source: Source
    is_own: bool  # One of `sources`, and not of `also_reads`.


def namespace_path(store: str) -> str:
    """Stands among the bucket's prefixes for a whole namespace."""
    return f"/{store}"


class Listing:
    def __init__(
        self,
        services: Services,
        catalogue: Catalogue,
        scope: Scope,
        counted: Mapping[str, Collection[str]] = {},
        on_large: Callable[[Table, int], None] = lambda table, rows: None,
    ) -> None:
        """`counted` names further prefixes, with their shards, that are listed only to be counted."""
        self.members = Members(services.settings.storage.large_table, on_large)
        self.services, self.catalogue, self.started_at = services, catalogue, services.now()
        self.expired: dict[tuple[str, str], list[Listed]] = defaultdict(list)  # They would be members.
        self.of: dict[str, StoreListing] = {}
        whole = {name for name in catalogue.namespaces if namespace_path(name) in counted}
        prefixes = {path: shards for path, shards in counted.items() if path not in map(namespace_path, whole)}
        for name in dict.fromkeys([*([BUCKET] if prefixes else []), *(table.store for table in scope), *whole]):
            tables = {table: shards for table, shards in scope.items() if table.store == name}
            if services.store(name).traits.has_folders:
                self.of[name] = _BucketListing(self, name, tables, prefixes)
            else:
                self.of[name] = _NamespaceListing(self, name, tables, is_whole=name in whole)
            self.of[name].finish()

    def digest(self, table: Table, shard: str) -> str:
        return self.members.digest(table, shard)

    def is_large(self, table: Table) -> bool:
        return self.members.is_large(table)

    def receive_members(self, table: Table, shard: str, members: PackedMembers) -> None:
        """In place of listing them."""
        self.of.setdefault(table.store, StoreListing(self, table.store, {})).has_packed = True
        self.members.receive(table, shard, members)

    def take_members(self, table: Table, shard: str) -> Collection[Listed]:
        members, store = self.members.take(table, shard), self.of[table.store]
        store.objects |= members if store.has_packed else {}
        return members.values()

    def release(self) -> None:
        """Once the members that were taken have been compared."""
        for store in self.of.values():
            store.release()

    def objects_in(self, store: str) -> Iterator[Listed]:
        """With those that wait packed. One may come twice, and its later version is then the last."""
        tables = [table for table in self.catalogue.tables if table.store == store]
        waiting = [self.members.unpacked(table, shard) for table in tables for shard in table.shards()]
        return chain(*waiting, self.of[store].objects.values())

    def unclaimed_beside(self, table: Table, shard: str) -> tuple[int, str]:
        """How many, and one of their keys. Each is told of in one shard of the table."""
        listing = self.of[table.store]
        found = sorted(set(listing.places_beside(table, shard)) & listing.unclaimed.keys())
        example = self.catalogue.mask_object_key(listing.unclaimed_examples[found[0]]) if found else ""
        return sum(listing.unclaimed[place] for place in found), example

    def scopes(self) -> list[str]:
        """The accounts that have any object."""
        if not self.catalogue.accounts or self.catalogue.accounts.prefix is None:
            return []
        prefix, bucket = self.catalogue.accounts.prefix, self.of.get(BUCKET)
        return (bucket.level(prefix) if bucket else self.services.bucket.children(prefix))[0]


class StoreListing:
    """What has been seen of one store."""

    def __init__(self, whole: Listing, name: str, scope: Scope) -> None:
        self.store = whole.services.store(name)
        self._packed_from = whole.services.settings.storage.large_table
        self.objects: dict[str, Listed] = {}  # Only those that some table may look at.
        self.pages = 0  # Each took a request.
        self.counts: Counter[_Place] = Counter()
        self.sizes: Counter[_Place] = Counter()
        self.unclaimed: Counter[_Place] = Counter()  # What may hold state, and no table reads or ignores.
        self.unclaimed_examples: dict[_Place, str] = {}
        self._name, self._catalogue, self._now = name, whole.catalogue, whole.started_at
        self._members, self._expired = whole.members, whole.expired
        self._tables, self.has_packed = list(scope), False
        self._may_pack = self.store.traits.has_folders and all(table.reads_only_itself for table in scope)
        self._children: dict[str, Level] = {}
        self._ticker = Ticker(whole.services.progress, "Listed {:,} objects")
        self._readers: dict[str, list[_Reader]] = defaultdict(list)
        for table in scope:
            for source in (*table.sources, *table.also_reads):
                self._readers[source.prefix].append(_Reader(table, source, source in table.sources))

    def places_beside(self, table: Table, shard: str) -> list[_Place]:
        return []

    def _by_place(self, path: str, objects: list[Listed]) -> Mapping[_Place, list[Listed]]:
        """Of objects whose keys all begin with this first folder."""
        return {(path, WHOLE): objects}

    def _may_hold_state(self, key: str) -> bool:
        return True

    def _is_complete(self, start: str) -> bool:
        """Whether all keys that begin so have been listed."""
        return False

    def everywhere(self, start: str, pattern: str) -> list[Listed]:
        """The matching objects of all shards, for which a run over some of them has to list again."""
        matches = re.compile(pattern, re.DOTALL).fullmatch
        found = self.objects.values() if self._is_complete(start) else self.store.listing(start)
        return [listed for listed in found if matches(listed.key) and not self._has_expired(listed)]

    def level(self, path: str) -> Level:
        if path not in self._children:
            self._children[path] = self.store.children(path)
        return self._children[path]

    def finish(self) -> None:
        if self.has_packed:
            self._pack()

    def _pack(self) -> None:
        for table in self._tables:
            for shard in table.shards():
                self._members.pack(table, shard)
        self.has_packed = True
        self.objects.clear()

    def release(self) -> None:
        if self.has_packed:
            self.objects.clear()

    def _has_expired(self, listed: Listed) -> bool:
        return (expires_at := listed.expires_at) is not None and expires_at <= self._now

    def _take(self, page: Iterable[Listed]) -> None:
        self.pages += 1
        # Pages are no snapshot, and can overlap.
        fresh = {o.key: o for o in page if o.key not in self.objects and (o.size or not o.is_folder_marker)}
        for path, under in _grouped(fresh.values(), [key[: key.find("/") + 1] for key in fresh]).items():
            readers = [*self._readers.get(path, []), *(self._readers.get("", []) if path else [])]
            if expired := [listed for listed in under if listed.metadata and self._has_expired(listed)]:
                self._take_expired(expired, readers)
                under[:] = filterfalse(self._has_expired, under)
            for reader in readers:
                self._sort_into_shards(under, reader)
            for place, objects in self._by_place(path, under).items():
                self._count(place, objects)
        self._ticker.show(self.counts.total())
        if self._may_pack and len(self.objects) > self._packed_from:
            self._pack()

    def _sort_into_shards(self, objects: list[Listed], reader: _Reader) -> None:
        table, source, is_own = reader
        matches = list(map(source.pattern.fullmatch, map(_key_of, objects)))
        if not (objects := list(compress(objects, matches))):
            return
        self.objects.update(zip(map(_key_of, objects), objects, strict=True))
        if is_own and (by := table.sharding) and by.part:
            shards: Iterable[str | None] = map(by.of, map(itemgetter(by.part), filter(None, matches)))
        else:
            shards = (shard_by_key(table, found.groupdict(), is_own=is_own) for found in matches if found)
        for shard, members in _grouped(objects, shards).items():
            if shard is not None:
                self._members.add(table, shard, members, is_own=is_own)
        self._members.report_if_large(table)

    def _count(self, place: _Place, objects: list[Listed]) -> None:
        self.counts[place] += len(objects)
        self.sizes[place] += sum([listed.size for listed in objects])
        unread = filter(self._may_hold_state, filterfalse(self.objects.__contains__, map(_key_of, objects)))
        if unclaimed := [key for key in unread if not self._catalogue.is_claimed(self._name, key)]:
            self.unclaimed[place] += len(unclaimed)
            self.unclaimed_examples[place] = min(*unclaimed, self.unclaimed_examples.get(place, unclaimed[0]))

    def _take_expired(self, objects: Iterable[Listed], readers: Iterable[_Reader]) -> None:
        for listed, (table, source, is_own) in product(objects, readers):
            if is_own and (found := source.pattern.fullmatch(listed.key)):
                shard = shard_by_key(table, found.groupdict(), is_own=is_own) or WHOLE
                self._expired[table.name, shard].append(listed)


class _NamespaceListing(StoreListing):
    """Each request comes out of the budget, so only the keys that begin as a source does are listed."""

    def __init__(self, whole: Listing, name: str, scope: Scope, *, is_whole: bool) -> None:
        super().__init__(whole, name, scope)
        starts = {reader.source.start for readers in self._readers.values() for reader in readers}
        self._starts = sorted({*starts, ""}, key=len, reverse=True)
        starts |= {""} if is_whole else set()
        self._listed = tuple(start for start in sorted(starts) if not start.startswith(tuple(starts - {start})))
        self.store.scan(self._listed, self._take)

    def places_beside(self, table: Table, shard: str) -> list[_Place]:
        starts = tuple(source.start for source in table.sources if source.parts)
        return [place for place in self.unclaimed if place[0].startswith(starts) and shard == table.shards()[-1]]

    def _by_place(self, path: str, objects: list[Listed]) -> Mapping[_Place, list[Listed]]:
        return _grouped(objects, [(next(filter(each.key.startswith, self._starts)), WHOLE) for each in objects])

    def _is_complete(self, start: str) -> bool:
        return start.startswith(self._listed)


class _BucketListing(StoreListing):
    def __init__(self, whole: Listing, name: str, scope: Scope, counted: Mapping[str, Collection[str]]) -> None:
        super().__init__(whole, name, scope)
        self._prefixes = whole.catalogue.all_prefixes
        self._covered = defaultdict(set, {path: set(shards) for path, shards in counted.items()})
        for table, shards in scope.items():
            for source in (*table.sources, *table.also_reads):
                follows = _follows(table, source, self._prefixes[source.prefix])
                self._covered[source.prefix].update(shards if follows else SHARDS)
        if "" in self._covered:
            self.store.scan([""], self._take)
        else:
            self._scan_covered()

    def places_beside(self, table: Table, shard: str) -> list[_Place]:
        places = []
        for source in table.sources:
            if _follows(table, source, self._prefixes[source.prefix]):
                places.append((source.prefix, shard))
            elif shard == table.shards()[-1]:
                places += [place for place in self.unclaimed if place[0] == source.prefix]
        return places

    def _by_place(self, path: str, objects: list[Listed]) -> Mapping[_Place, list[Listed]]:
        prefix = self._prefixes.get(path) or self._prefixes.get("")
        if not (prefix and prefix.lead):
            return {(prefix.path if prefix else UNDECLARED, WHOLE): objects}
        return _grouped(objects, [(prefix.path, leading_hex(listed.key, prefix.lead)) for listed in objects])

    def _may_hold_state(self, key: str) -> bool:
        return key.endswith(".json")

    def _is_complete(self, start: str) -> bool:
        return self._covered[start[: start.find("/") + 1]] >= set(SHARDS)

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
        self._children = self.store.scan_beside_levels(paths, self._take, parents)
        rest = []
        for parent, (folders, objects) in self._children.items():
            self._take(listed for listed in objects if self._is_left_over(parent, listed.key))
            rest += [folder for folder in folders if self._is_left_over(parent, folder)]
        if rest:
            self.store.scan(rest, self._take)

    def _is_left_over(self, parent: str, key: str) -> bool:
        return leading_hex(key, str(self._prefixes[parent].lead)) == OTHER if parent else key not in self._prefixes


def _grouped(objects: Iterable[Listed], groups: Iterable[_Group]) -> dict[_Group, list[Listed]]:
    grouped = defaultdict(list)
    for listed, group in zip(objects, groups, strict=True):
        grouped[group].append(listed)
    return grouped


def shard_by_key(table: Table, parts: Mapping[str, str], *, is_own: bool) -> str | None:
    """None for a consulted object that belongs to no one shard."""
    if table.sharding is None:
        return WHOLE
    column = table.sharding.column
    try:
        if is_own and table.from_key:
            return _shard_of(table, table.from_key(parts)[column])
        return _shard_of(table, parts[column]) if column in parts else None
    except Invalid:
        return OTHER


def _follows(table: Table, source: Source, prefix: Prefix) -> bool:
    """Whether a shard of the table needs only the same shard of the prefix."""
    sharding = table.sharding
    return isinstance(sharding, ByLeadingHex) and sharding.lead == prefix.lead and sharding.column in source.parts


@lru_cache(maxsize=256)  # An account's keys come one after another.
def _shard_of(table: Table, value: Any) -> str:
    return table.sharding.of(table.column[table.sharding.column].store(value)) if table.sharding else WHOLE
