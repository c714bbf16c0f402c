"""Python's garbage collector, for work that builds up many lasting objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """Imports and listings make millions of objects and few cycles, which a full collection would only walk again."""
    gc.set_threshold(2000, 10, 500)


@contextmanager
def few_full_collections() -> Iterator[None]:
    thresholds = gc.get_threshold()
    collect_seldom()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
