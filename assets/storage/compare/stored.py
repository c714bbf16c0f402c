"""Reading an app's rows."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue import Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.listing import Scope
from assets.storage.images import fingerprint
from assets.storage.introspection import folded
from assets.storage.packing import PackedRows, Pages
from assets.storage.state.state import State, TableState
from resources.database.paging import Scan, in_pages, read_together
from resources.database.statements import json_rows
from resources.services import Services

Choice = tuple[Table, tuple[str, ...]]
"""A table, and the columns by which some of its rows are chosen."""

_SMALL_TABLE = 1000  # Rows. Reading all of them costs too little to need an index.
_SHORT_FINGERPRINT = 2000  # Characters.


class StoredRows:
    """The rows of a run's scope. They wait packed until their shard's turn."""

    def __init__(self, services: Services, state: State, scope: Scope) -> None:
        self._packed = PackedRows()
        for database in dict.fromkeys(table.database for table in scope):
            scans = {table: _shard_scan(state[table], scope[table]) for table in scope if table.database == database}
            for table, rows in read_together(services.database(database), scans):
                by_shard, shard_of = defaultdict(list), table.shard_of
                for row in rows if len(rows[0]) == len(table.names) else [row[: len(table.names)] for row in rows]:
                    by_shard[shard_of(row)].append(row)
                for shard in by_shard.keys() & scope[table]:
                    self._packed.add((table, shard), by_shard[shard])

    def has_rows(self, table: Table, shard: str) -> bool:
        return (table, shard) in self._packed.pages

    def take(self, table: Table, shard: str) -> Pages:
        return self._packed.take((table, shard))


class ChosenRows:
    """Rows by the values of some of their columns, in one request for each database."""

    def __init__(self, services: Services, state: State, fingerprints: dict[tuple[str, Key], str] | None) -> None:
        self._services, self._state, self._fingerprints = services, state, fingerprints

    def read(self, wanted: Mapping[Choice, Sequence[Key]]) -> Iterator[tuple[Choice, list[Record]]]:
        for database in dict.fromkeys(table.database for table, _ in wanted):
            scans = {
                (choice, number): self._scan(choice, page)
                for choice, values in wanted.items()
                for number, page in enumerate(in_pages(values) if choice[0].database == database else ())
            }
            found = defaultdict[Choice, list[Record]](list)
            for (choice, _), rows in read_together(self._services.database(database), scans):
                table = choice[0]
                found[choice] += [row[: len(table.names)] for row in rows]
                if self._fingerprints is not None:
                    self._fingerprints |= {(table.name, table.key_of(row)): row[-1] for row in rows if row[-1]}
            yield from found.items()

    def _scan(self, choice: Choice, values: Sequence[Key]) -> Scan:
        known = self._state[choice[0]]
        scan = _scan(known, lambda stored, _: _having(known, stored, choice[1], values))
        if self._fingerprints is None:
            return scan
        spelled = fingerprint(known.info.whole)
        return Scan(
            scan.query.add_columns(sa.func.iif(sa.func.length(spelled) > _SHORT_FINGERPRINT, None, spelled)), scan.key
        )


def is_cheap_to_find(known: TableState, columns: Collection[str]) -> bool:
    """Whether the rows with given values in these columns can be read without reading a large table whole."""
    is_small = not known.parity.uncompared and known.parity.table_count <= _SMALL_TABLE
    return is_small or not columns or not known.info.leading_columns.isdisjoint(map(folded, columns))


def _having(known: TableState, stored: sa.TableClause, columns: Sequence[str], values: Sequence[Key]) -> Any:
    """A condition on the stored columns themselves, so that their index serves it: a lookup's value becomes its id."""
    if not columns:
        return sa.true()
    table, collations = known.table, known.info.collations([folded(name) for name in known.table.key])
    lookups = [table.column[name].lookup for name in columns]
    widths = [len(lookup.by) if lookup else 1 for lookup in lookups]
    rows = [
        [cell for v, n in zip(row, widths, strict=True) for cell in (json.loads(v) if n > 1 else [v])] for row in values
    ]
    given = json_rows([f"c{at}" for at in range(sum(widths))], rows)
    cells, chosen, joins = iter(given.c), list[sa.ColumnElement[Any]](), []
    for lookup in lookups:
        if lookup:
            parent = sa.table(lookup.table, *map(sa.column, {lookup.take, *lookup.by})).alias()
            joins += [parent.c[name] == next(cells) for name in lookup.by]
            chosen.append(parent.c[lookup.take])
        else:
            chosen.append(next(cells))
    own = [stored.c[n] if (c := collations[folded(n)]) == "BINARY" else stored.c[n].collate(c) for n in columns]
    return (sa.tuple_(*own) if own[1:] else own[0]).in_(sa.select(*chosen).where(*joins))


def _shard_scan(known: TableState, shards: Collection[str]) -> Scan:
    by = known.table.sharding
    return _scan(known, lambda _, declared: by.narrow(declared[by.column], shards) if by else sa.true())


def _scan(known: TableState, condition: Callable[[sa.TableClause, Any], sa.ColumnElement[bool]]) -> Scan:
    """In the order of the primary key, since the declared key may have no index, and may repeat.

    `condition` is given the table as it is stored, and the declared columns.
    """
    table, info = known.table, known.info
    plain = {folded(column.name): column.name for column in table.columns if not column.lookup}
    order = [plain.get(name, name) for name in info.whole.key]
    stored = sa.table(table.name, *map(sa.column, {*table.names, *order}))
    query = table.select(stored)
    query = query.where(condition(stored, query.selected_columns))
    key = [stored.c[name] if name in plain.values() else stored.c[name].label(f"edgekeeper_{name}") for name in order]
    return Scan(query.add_columns(*(column for column in key if isinstance(column, sa.Label))), key)
