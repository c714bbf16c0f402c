"""Progress lines, no more often than a person would read them."""

import time
from collections.abc import Callable

_EVERY_SECONDS = 2


class Ticker:
    def __init__(self, report: Callable[[str], None], template: str) -> None:
        self._report, self._template = report, template
        self._next = time.monotonic() + _EVERY_SECONDS

    def show(self, *figures: int) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + _EVERY_SECONDS
            self._report(self._template.format(*figures))
