"""Reading an app's rows."""

import marshal
from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa

from assets.storage.catalogue import Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.listing import Scope
from resources.database.paging import Scan, read_together
from resources.services import Services


class StoredRows:
    """The rows of a run's scope. They wait packed, at a third of their size, until their shard's turn."""

    def __init__(self, services: Services, scope: Scope) -> None:
        self._packed: dict[tuple[Table, str], list[bytes]] = defaultdict(list)
        for database in dict.fromkeys(table.database for table in scope):
            scans = {table: _scan(table, scope[table]) for table in scope if table.database == database}
            for table, rows in read_together(services.database(database), scans):
                by_shard = defaultdict(list)
                for row in rows:
                    by_shard[table.shard_of(row)].append(row)
                for shard in by_shard.keys() & scope[table]:
                    self._packed[table, shard].append(marshal.dumps(by_shard[shard]))

    def take(self, table: Table, shard: str) -> dict[Key, Record]:
        rows = [row for packed in self._packed.pop((table, shard), ()) for row in marshal.loads(packed)]
        return dict(zip(map(table.key_of, rows), rows, strict=True))


def _scan(table: Table, shards: Collection[str]) -> Scan:
    query = sa.select(table.sql)
    if table.sharding:
        query = query.where(table.sharding.narrow(table.sql.c[table.sharding.column], shards))
    return Scan(query, table.key_columns)
