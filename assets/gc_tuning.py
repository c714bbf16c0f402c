"""Python's garbage collector, for work that builds up many lasting objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def few_full_collections() -> Iterator[None]:
    """Imports and listings make millions of objects and few cycles, which a full collection would only walk again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(2000, 10, 500)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
