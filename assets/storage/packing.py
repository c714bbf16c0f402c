"""Plain values as bytes, in which rows and listings wait at a fraction of their size."""

import marshal
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

_WITHOUT_REFERENCES = 2  # Later versions are slower, and give equal values other bytes if some objects are shared.
_COMPRESSED_FROM = 24 * 2**20  # Bytes. Compressing halves them, and takes a second for a million rows.

Pages = list[bytes]


def packed(value: Any) -> bytes:
    """Raises ValueError for anything but None, numbers, text, bytes, and tuples, lists and dicts of them."""
    return marshal.dumps(value, _WITHOUT_REFERENCES)


def compressed(rows: Sequence[tuple[Any, ...]], level: int = 1) -> bytes:
    """A page for `unpacked`."""
    return zlib.compress(packed(rows), level)


def unpacked(pages: Iterable[bytes]) -> Iterator[tuple[Any, ...]]:
    return chain.from_iterable(map(marshal.loads, map(zlib.decompress, pages)))


class PackedRows:
    """Tuples that wait for their turn, by any name."""

    def __init__(self) -> None:
        self.pages: dict[Hashable, Pages] = defaultdict(list)
        self._size = 0

    def add(self, name: Hashable, rows: list[tuple[Any, ...]]) -> None:
        self.pages[name].append(page := compressed(rows, level=int(self._size > _COMPRESSED_FROM)))
        self._size += len(page)

    def take(self, name: Hashable) -> Pages:
        return self.pages.pop(name, [])
