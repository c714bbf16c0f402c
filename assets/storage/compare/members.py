"""The listed objects from which each shard of each table is made."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from assets.storage.catalogue import Table
from assets.storage.packing import PackedRows, Pages, packed, unpacked
from resources.stores.base import Listed

_Shard = tuple[Table, str]


class PackedMembers(NamedTuple):
    """One shard's, for another process."""

    pages: Pages
    weight: int


class Members:
    def __init__(self, large_table: int, on_large: Callable[[Table, int], None]) -> None:
        """`on_large` is told how many rows a large table is expected to have, whenever that grows."""
        self._large_table, self._on_large = large_table, on_large
        self._listed: dict[_Shard, list[Listed]] = defaultdict(list)
        self._packed = PackedRows()
        self._weights: Counter[_Shard] = Counter()
        self._expected_rows: dict[Table, Counter[str]] = defaultdict(Counter)  # By shard.

    def add(self, table: Table, shard: str, objects: list[Listed], *, is_own: bool) -> None:
        """Objects that a mapping only consults are no members, but are part of the digest."""
        self._weights[table, shard] += _weight(objects)
        if is_own:
            self._listed[table, shard] += objects
            self._expected_rows[table][shard] += table.expected_rows(objects)

    def digest(self, table: Table, shard: str) -> str:
        return f"{self._weights[table, shard] % 2**64:x}"

    def is_large(self, table: Table) -> bool:
        return self._expected_rows[table].total() > self._large_table

    def report_if_large(self, table: Table) -> None:
        if self.is_large(table):
            self._on_large(table, self._expected_rows[table].total())

    def is_spread(self, table: Table) -> bool:
        """Whether no one shard has much of the table."""
        rows = self._expected_rows[table]
        return max(rows.values(), default=0) * 3 <= rows.total()

    def pack(self, table: Table, shard: str) -> None:
        """A million objects take 400 MB as they are."""
        if objects := self._listed.pop((table, shard), None):
            self._packed.add((table, shard), list(map(tuple, objects)))

    def take(self, table: Table, shard: str) -> dict[str, Listed]:
        """By key. Those that are packed stay here too."""
        objects = chain(self.unpacked(table, shard), self._listed.pop((table, shard), ()))
        return {listed.key: listed for listed in objects}

    def unpacked(self, table: Table, shard: str) -> Iterator[Listed]:
        return map(Listed._make, unpacked(self._packed.pages.get((table, shard), ())))

    def hand_over(self, table: Table, shard: str) -> PackedMembers:
        self.pack(table, shard)
        return PackedMembers(self._packed.pages[table, shard], self._weights[table, shard])

    def receive(self, table: Table, shard: str, members: PackedMembers) -> None:
        self._packed.pages[table, shard], self._weights[table, shard] = members


def _weight(objects: Iterable[Listed]) -> int:
    """A sum over the objects, so that a shard's digest is the same in whatever order and pages they come."""
    described = [packed((key, size, time, version, meta and str(meta))) for key, size, time, version, meta in objects]
    return sum(map(xxh3_64_intdigest, described))
