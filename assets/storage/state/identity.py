"""What is recorded belongs to one store together with one database. Point at another, and there is no record."""

from collections.abc import Iterable

import sqlalchemy as sa

from assets.storage.catalogue import Schema, Table
from resources.database.statements import among
from resources.digest import digest, short_digest
from resources.services import Services
from resources.settings import BUCKET


def migration_id(services: Services, table: Schema) -> str:
    """The column `pair` in `ops`."""
    store = services.store(table.store if isinstance(table, Table) else BUCKET)
    return digest((store.identity, services.database(table.database).identity))


def table_id(services: Services, table: Schema) -> str:
    return short_digest((migration_id(services, table), table.name), 7)


def for_tables(services: Services, records: sa.FromClause, tables: Iterable[Schema]) -> sa.ColumnElement[bool]:
    """Picks the records of these tables."""
    if "table_id" in records.c:
        return among([records.c.table_id], [(table_id(services, table),) for table in tables])
    places = [(migration_id(services, table), table.name) for table in tables]
    return among([records.c.pair, records.c.table_name], places)
