"""Plain values as bytes, in which rows and listings wait at a fraction of their size."""

import marshal
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

_WITHOUT_REFERENCES = 2  # Later versions are slower, and give equal values other bytes if some objects are shared.


def packed(value: Any) -> bytes:
    """Raises ValueError for anything but None, numbers, text, bytes, and tuples, lists and dicts of them."""
    return marshal.dumps(value, _WITHOUT_REFERENCES)


def unpacked(pages: Iterable[bytes]) -> Iterator[Any]:
    """The items of packed lists."""
    return chain.from_iterable(map(marshal.loads, pages))
