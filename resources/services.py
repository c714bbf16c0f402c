"""The outside world as one plain object, for logic that does not know Dagster. Everything opens on first use."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import sqlalchemy as sa

from resources.clock import Clock, wall_clock
from resources.database.base import Database
from resources.database.databases import Databases
from resources.settings import BUCKET, Settings
from resources.stores.base import Store
from resources.stores.by_name import Stores

if TYPE_CHECKING:
    from resources.signing.signer import Signer

__all__ = ["Databases", "Services", "Signing", "Stores"]

_DATABASE_CLOCK = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)"


class Signing:
    """The key file or the signing service. A client belongs to one event loop, so each user opens its own."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def open(self) -> "Signer":
        from resources.signing.signer import open_signer

        return open_signer(self._settings)


class Services:
    """Tests hand in their own stores, databases and clock; the rest follows from the settings."""

    def __init__(
        self,
        settings: Settings,
        *,
        bucket: Store | None = None,
        stores: Mapping[str, Store] | None = None,
        databases: Mapping[str, Database] | None = None,
        clock: Clock | None = None,
        progress: Callable[[str], None] = lambda line: None,
    ) -> None:
        self.settings = settings
        self.now = clock or wall_clock
        self.progress = progress  # Where long work says how far it is.
        self.databases = Databases(settings, self.now, progress, databases)
        given = {**(stores or {}), **({BUCKET: bucket} if bucket else {})}
        self._stores: Stores | None = Stores(settings, self.now, progress, given)
        self._signer: Signing | None = Signing(settings)

    @classmethod
    def using(cls, databases: Databases, stores: Stores | None = None, signer: Signing | None = None) -> Self:
        """From an op's resources. What it did not ask for it cannot use, so the UI's Resources page stays true."""
        services = cls(databases.settings, clock=databases.clock, progress=databases.progress)
        services.databases, services._stores, services._signer = databases, stores, signer
        return services

    @property
    def stores(self) -> Stores:
        assert self._stores, "This op or sensor must take the resource `stores`."
        return self._stores

    @property
    def signer(self) -> Signing:
        assert self._signer, "This op or sensor must take the resource `signer`."
        return self._signer

    @property
    def follows_from_settings(self) -> bool:
        """Whether another process would open the same with these settings."""
        return self.now is wall_clock and not (self.databases.given or self.stores.given)

    @property
    def bucket(self) -> Store:
        return self.store(BUCKET)

    def store(self, name: str) -> Store:
        """The bucket, or a namespace under `kv`."""
        return self.stores.get(name)

    def database(self, name: str, *, for_probes: bool = False) -> Database:
        """A database as it is. With `for_probes`, its requests may use the reserved part of the budget."""
        return self.databases.get(name, for_probes=for_probes)

    @property
    def ops(self) -> Database:
        """The `ops` database, created and migrated, which costs one request."""
        return self.databases.migrated_ops()

    @property
    def probe_ops(self) -> Database:
        """The same for probes, which must not wait behind a backfill for their requests."""
        return self.databases.migrated_ops(for_probes=True)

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
        self.databases.close()
        if self._stores:
            self._stores.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
