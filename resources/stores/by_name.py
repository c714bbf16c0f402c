"""The app's stores by name, each opened on first use."""

from collections.abc import Callable, Mapping

from resources.clock import Clock, wall_clock
from resources.settings import BUCKET, Settings
from resources.stores.address import open_store
from resources.stores.base import Store


class Stores:
    def __init__(
        self,
        settings: Settings,
        clock: Clock = wall_clock,
        progress: Callable[[str], None] = lambda line: None,
        given: Mapping[str, Store] | None = None,
    ) -> None:
        self._settings, self._clock, self._progress = settings, clock, progress
        self.given, self._opened = dict(given or {}), dict(given or {})

    def get(self, name: str) -> Store:
        if name not in self._opened:
            self._opened[name] = open_store(self._settings, name, self._clock, self._progress)
        return self._opened[name]

    @property
    def identity(self) -> str:
        """Of the app as a whole, for what `ops` records about no one table."""
        return self.get(min(self._settings.kv, default=BUCKET) if not self._settings.bucket else BUCKET).identity

    def close(self) -> None:
        for store in self._opened.values():
            store.close()
