"""What is recorded belongs to one bucket together with one database. Point at another, and there is no record."""

from collections.abc import Iterable

import sqlalchemy as sa

from assets.storage.catalogue import Schema
from resources.database.statements import among
from resources.digest import digest
from resources.services import Services


def pair_of(services: Services, table: Schema) -> str:
    return digest((services.bucket.identity, services.database(table.database).identity))


def about(services: Services, records: sa.TableClause, tables: Iterable[Schema]) -> sa.ColumnElement[bool]:
    """Picks the records of these tables."""
    return among([records.c.pair, records.c.table_name], [(pair_of(services, table), table.name) for table in tables])
