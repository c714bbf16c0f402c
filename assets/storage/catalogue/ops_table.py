"""A catalogue's own bookkeeping, kept in Edgekeeper's database and not in the app's."""

from dataclasses import dataclass

from assets.storage.catalogue.schema import Schema
from resources.database.address import OPS
from resources.database.base import Database
from resources.services import Services


@dataclass(frozen=True, kw_only=True, eq=False)
class OpsTable(Schema):
    """Its `owner` column, if it has one, holds `account_digest(scope)`. An erasure deletes that account's rows."""

    database: str = OPS

    def open(self, services: Services) -> Database:
        """The `ops` database, with this table created if it was missing."""
        services.ops.batch(self.ddl())
        return services.ops
