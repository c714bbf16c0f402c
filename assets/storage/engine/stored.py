"""Reading an app's rows."""

import marshal
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Schema, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.engine.listing import Scope
from resources.database.base import TooMuchWorkError
from resources.database.statements import among
from resources.services import Services

ROWS_PER_PAGE = 10_000
_SMALLEST_PAGE = 100


class StoredRows:
    """The rows of a run's scope. They wait packed, at a third of their size, until their shard's turn."""

    def __init__(self, services: Services, scope: Scope) -> None:
        """A request brings the next page of every table of a database."""
        self._packed: dict[tuple[Table, str], list[bytes]] = defaultdict(list)
        for database in dict.fromkeys(table.database for table in scope):
            cursors: dict[Table, Key | None] = {table: None for table in scope if table.database == database}
            size = ROWS_PER_PAGE
            while cursors:
                queries = (_page(table, scope[table], after).limit(size) for table, after in cursors.items())
                try:
                    pages = services.database(database).batch(queries, can_shrink=size > _SMALLEST_PAGE)
                except TooMuchWorkError:
                    if size <= _SMALLEST_PAGE:
                        raise
                    size //= 4
                    continue
                for table, page in zip(list(cursors), pages, strict=True):
                    self._pack(table, scope[table], page.rows)
                    if len(page.rows) < size:
                        del cursors[table]
                    else:
                        cursors[table] = table.key_of(page.rows[-1])

    def take(self, table: Table, shard: str) -> dict[Key, Record]:
        rows = [row for packed in self._packed.pop((table, shard), ()) for row in marshal.loads(packed)]
        return dict(zip(map(table.key_of, rows), rows, strict=True))

    def _pack(self, table: Table, shards: Collection[str], rows: list[Record]) -> None:
        by_shard = defaultdict(list)
        for row in rows:
            by_shard[table.shard_of(row)].append(row)
        for shard in by_shard.keys() & shards:
            self._packed[table, shard].append(marshal.dumps(by_shard[shard]))


def rows_by_key(table: Schema, keys: Collection[Key]) -> sa.Select[Any]:
    return sa.select(table.sql).where(among(table.key_columns, list(keys)))


def _page(table: Table, shards: Collection[str], after: Key | None) -> sa.Select[Any]:
    query = sa.select(table.sql).order_by(*table.key_columns)
    if table.sharding:
        query = query.where(table.sharding.narrow(table.sql.c[table.sharding.column], shards))
    return query if after is None else query.where(sa.tuple_(*table.key_columns) > sa.tuple_(*after))
