"""The outside world as one object, which is also the Dagster resource `services`.

It has no Dagster configuration, so no credential can reach a run's record. Everything opens on first use.
"""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Self

import sqlalchemy as sa

from resources.bucket.address import open_bucket
from resources.bucket.base import Bucket
from resources.clock import Clock, wall_clock
from resources.database.address import OPS, open_database
from resources.database.base import Database
from resources.database.sqlite import SqliteDatabase
from resources.ops.schema import migrate
from resources.settings import Settings

_DATABASE_CLOCK = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)"


class Services:
    """Tests hand in their own bucket, databases and clock; the rest follows from the settings."""

    def __init__(
        self,
        settings: Settings,
        *,
        bucket: Bucket | None = None,
        databases: Mapping[str, Database] | None = None,
        clock: Clock | None = None,
        progress: Callable[[str], None] = lambda line: None,
    ) -> None:
        self.settings = settings
        self.now = clock or wall_clock
        self.progress = progress  # Where long work says how far it is.
        self._buckets = [bucket] if bucket else []  # Containers, so that copies share what any of them opens.
        self._migrated: set[str] = set()
        self._given = dict(databases or {})
        self._opened: dict[tuple[str, bool], Database] = {}

    @property
    def bucket(self) -> Bucket:
        if not self._buckets:
            self._buckets.append(open_bucket(self.settings, self.now))
        return self._buckets[0]

    def database(self, name: str, *, for_probes: bool = False) -> Database:
        """A database as it is. With `for_probes`, its requests may use the reserved part of the budget."""
        if name in self._given:
            return self._given[name]
        if (name, for_probes) not in self._opened:
            self._opened[name, for_probes] = open_database(self.settings, name, for_probes=for_probes)
        return self._opened[name, for_probes]

    @property
    def ops(self) -> Database:
        """The `ops` database, created and migrated, which costs one request."""
        return self._ready(self.database(OPS))

    @property
    def probe_ops(self) -> Database:
        """The same for probes, which must not wait behind a backfill for their requests."""
        return self._ready(self.database(OPS, for_probes=True))

    def reporting_to(self, log: Callable[[str], None]) -> Self:
        """The same connections, with progress going to a run's log as well."""

        def progress(line: str) -> None:
            self.progress(line)
            log(line)

        reporting = copy(self)
        reporting.progress = progress
        return reporting

    def database_now(self) -> sa.ColumnElement[Any]:
        """Epoch milliseconds by the database's own clock, on which all workers agree."""
        return sa.literal_column(_DATABASE_CLOCK) if self.now is wall_clock else sa.literal(self.now())

    def close(self) -> None:
        for database in self._opened.values():
            database.close()
        for bucket in self._buckets:
            bucket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ready(self, ops: Database) -> Database:
        if ops.identity not in self._migrated:
            if isinstance(ops, SqliteDatabase):
                ops.create()
            migrate(ops)
            self._migrated.add(ops.identity)
        return ops
