"""Reading an app's rows."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Schema, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.engine.listing import Scope
from resources.database.statements import among
from resources.services import Services

ROWS_PER_PAGE = 10_000

Stored = dict[tuple[str, str], dict[Key, Record]]
"""Rows by table and shard, then by key."""


def read_stored(services: Services, scope: Scope) -> Stored:
    """A request brings the next page of every table of a database."""
    stored: Stored = {(table.name, shard): {} for table, shards in scope.items() for shard in shards}
    repeated: dict[Any, Any] = {}  # An account's name is held once, however many rows it has.
    for database in dict.fromkeys(table.database for table in scope):
        cursors: dict[Table, Key | None] = {table: None for table in scope if table.database == database}
        while cursors:
            pages = services.database(database).batch(_page(table, scope[table], cursors[table]) for table in cursors)
            for table, page in zip(list(cursors), pages, strict=True):
                is_owner_first = table.owner == table.names[0]
                for row in page.rows:
                    record = (repeated.setdefault(row[0], row[0]), *row[1:]) if is_owner_first else row
                    if (rows := stored.get((table.name, table.shard_of(record)))) is not None:
                        rows[table.key_of(record)] = record
                if len(page.rows) < ROWS_PER_PAGE:
                    del cursors[table]
                else:
                    cursors[table] = table.key_of(page.rows[-1])
    return stored


def rows_by_key(table: Schema, keys: Collection[Key]) -> sa.Select[Any]:
    return sa.select(table.sql).where(among(table.key_columns, list(keys)))


def _page(table: Table, shards: Collection[str], after: Key | None) -> sa.Select[Any]:
    query = sa.select(table.sql).order_by(*table.key_columns).limit(ROWS_PER_PAGE)
    if table.sharding:
        query = query.where(table.sharding.narrow(table.sql.c[table.sharding.column], shards))
    return query if after is None else query.where(sa.tuple_(*table.key_columns) > sa.tuple_(*after))
