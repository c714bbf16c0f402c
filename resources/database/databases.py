"""The databases by name, each opened on first use."""

from collections.abc import Callable, Mapping

from resources.clock import Clock, wall_clock
from resources.database.address import OPS, open_database
from resources.database.base import Database
from resources.database.sqlite import SqliteDatabase
from resources.ops.schema import migrate
from resources.settings import Settings


class Databases:
    def __init__(
        self,
        settings: Settings,
        clock: Clock = wall_clock,
        progress: Callable[[str], None] = lambda line: None,
        given: Mapping[str, Database] | None = None,
    ) -> None:
        self.settings, self.clock, self.progress = settings, clock, progress
        self.given = dict(given or {})
        self._opened: dict[tuple[str, bool], Database] = {}
        self._migrated: set[str] = set()

    def get(self, name: str, *, for_probes: bool = False) -> Database:
        if name in self.given:
            return self.given[name]
        if (name, for_probes) not in self._opened:
            self._opened[name, for_probes] = open_database(
                self.settings, name, for_probes=for_probes, progress=self.progress
            )
        return self._opened[name, for_probes]

    def migrated_ops(self, *, for_probes: bool = False) -> Database:
        ops = self.get(OPS, for_probes=for_probes)
        if ops.identity not in self._migrated:
            if isinstance(ops, SqliteDatabase):
                ops.create()
            migrate(ops)
            self._migrated.add(ops.identity)
        return ops

    def close(self) -> None:
        for database in self._opened.values():
            database.close()
