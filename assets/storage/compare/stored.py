"""Reading an app's rows."""

import marshal
from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa

from assets.storage.catalogue import Table
from assets.storage.catalogue.schema import Record
from assets.storage.compare.listing import Scope
from assets.storage.introspection import folded
from assets.storage.state.state import State, TableState
from resources.database.paging import Scan, read_together
from resources.services import Services


class StoredRows:
    """The rows of a run's scope. They wait packed, at a third of their size, until their shard's turn."""

    def __init__(self, services: Services, state: State, scope: Scope) -> None:
        self._packed: dict[tuple[Table, str], list[bytes]] = defaultdict(list)
        for database in dict.fromkeys(table.database for table in scope):
            scans = {table: _scan(state[table], scope[table]) for table in scope if table.database == database}
            for table, rows in read_together(services.database(database), scans):
                by_shard = defaultdict(list)
                for row in rows if len(rows[0]) == len(table.names) else [row[: len(table.names)] for row in rows]:
                    by_shard[table.shard_of(row)].append(row)
                for shard in by_shard.keys() & scope[table]:
                    self._packed[table, shard].append(marshal.dumps(by_shard[shard]))

    def take(self, table: Table, shard: str) -> list[Record]:
        return [row for packed in self._packed.pop((table, shard), ()) for row in marshal.loads(packed)]


def _scan(known: TableState, shards: Collection[str]) -> Scan:
    """In the order of the primary key, since the declared key may have no index, and may repeat."""
    table, info = known.table, known.info
    plain = {folded(column.name): column.name for column in table.columns if not column.lookup}
    order = [plain.get(name, name) for name in info.whole.key]
    stored = sa.table(table.name, *map(sa.column, {*table.names, *order}))
    query = table.select(stored)
    if table.sharding:
        query = query.where(table.sharding.narrow(query.selected_columns[table.sharding.column], shards))
    key = [stored.c[name] if name in plain.values() else stored.c[name].label(f"edgekeeper_{name}") for name in order]
    return Scan(query.add_columns(*(column for column in key if isinstance(column, sa.Label))), key)
