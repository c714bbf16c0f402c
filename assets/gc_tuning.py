"""Python's garbage collector, for work that builds up many lasting objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = (50_000, 10, 500)
_OBJECTS_OF_IMPORTS = 500_000  # Rather more than Dagster and a small run make.


def collect_seldom() -> None:
    """Imports and listings make millions of objects and few cycles, which a full collection would only walk again."""
    gc.set_threshold(*_SELDOM)


def skip_the_imports() -> None:
    """The first collection comes late, and no collection walks what is there by then. After it, collect seldom."""

    def before_the_first(phase: str, details: object) -> None:
        gc.callbacks.remove(before_the_first)
        gc.freeze()
        collect_seldom()

    gc.callbacks.append(before_the_first)
    gc.set_threshold(_OBJECTS_OF_IMPORTS, *_SELDOM[1:])


@contextmanager
def few_full_collections() -> Iterator[None]:
    if (thresholds := gc.get_threshold())[0] == _OBJECTS_OF_IMPORTS:  # It is about to, and must not go back.
        yield
        return
    collect_seldom()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
