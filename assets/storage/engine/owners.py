"""What was deleted stays deleted: the app leaves objects behind when it deletes an account, and no tombstone."""

from collections.abc import Collection

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Kind
from assets.storage.records.state import State
from resources.database.statements import among
from resources.services import Services


def with_rows_of_their_own(services: Services, catalogue: Catalogue, state: State, scopes: Collection[str]) -> set[str]:
    """Those of the accounts that have a row which the app wrote. A derived row only ever follows an object."""
    tables = [table for table in catalogue.tables if table.kind is Kind.MOVED and table.owner]
    wanted = [(scope,) for scope in scopes]
    alive = set()
    for database in {table.database for table in tables} if scopes else ():
        here = [table for table in tables if table.database == database]
        queries = (sa.select(table.sql).where(among([table.sql.c[str(table.owner)]], wanted)) for table in here)
        for table, result in zip(here, services.database(database).batch(queries), strict=True):
            alive |= {table.owner_of(row) for row in result.rows if not state.is_ours(table, row)}
    return alive
