"""A `Lookup` column is compared by its parent's natural key, which becomes the parent's id just before a write."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace

from assets.storage.affinity import as_stored
from assets.storage.catalogue import Lookup, Schema
from assets.storage.catalogue.schema import Record
from assets.storage.changes import Change
from assets.storage.fit import TableFit
from assets.storage.introspection import TableInfo, folded
from resources.database.base import Database
from resources.database.paging import in_pages
from resources.database.statements import among


@dataclass
class Resolved:
    changes: list[Change] = field(default_factory=list)  # With ids. Each has the one that it came from as `origin`.
    unresolved: dict[Change, str] = field(default_factory=dict)  # With the cause.


class _UnresolvedError(Exception):
    pass


def with_ids(
    database: Database, tables: Mapping[str, TableInfo], target: Schema, fit: TableFit, changes: Sequence[Change]
) -> Resolved:
    info, found = tables[folded(target.name)], {}
    for at, lookup in target.lookups.items():
        values = {row[at] for change in changes for row in (change.before, change.after) if row} - {None}
        found[at] = _ids(database, tables[folded(lookup.table)], lookup, values, fit, target.names[at])

    def stored_id(at: int, value: Any, *, is_stored: bool) -> Any:
        name, lookup = target.names[at], target.lookups[at]
        if is_stored and (dangling := lookup.id_without_row(value)) is not None:
            return dangling
        if len(ids := found[at].get(fit.comparable(name, value), [])) != 1:
            rows = "several rows" if ids else "no row"
            raise _UnresolvedError(f"its {name} names {rows} of {lookup.table}, by {', '.join(lookup.by)}")
        return as_stored(ids[0], info.affinity(folded(name)))

    def converted(row: Record | None, before: Record | None) -> Record | None:
        return row and tuple(
            stored_id(at, value, is_stored=bool(before and before[at] == value))
            if at in found and value is not None
            else value
            for at, value in enumerate(row)
        )

    resolved = Resolved()
    for change in changes:
        try:
            before, after = converted(change.before, change.before), converted(change.after, change.before)
        except _UnresolvedError as error:
            resolved.unresolved[change] = str(error)
            continue
        key = target.key_of(before or after or ())
        resolved.changes.append(replace(change, key=key, before=before, after=after, origin=change))
    return resolved


def _ids(
    database: Database, parent: TableInfo, lookup: Lookup, values: Collection[Any], fit: TableFit, name: str
) -> dict[Any, list[Any]]:
    """By the comparable form of each value."""
    table = sa.table(parent.name, *map(sa.column, {lookup.take, *lookup.by}))
    collations = parent.collations([folded(column) for column in lookup.by])
    by = [table.c[column].collate(collations[folded(column)]) for column in lookup.by]
    wanted = [value for value in values if len(by) == 1 or value.startswith("[")]
    ids = defaultdict(set)
    for page in in_pages([json.loads(value) if len(by) > 1 else [value] for value in wanted]):
        query = sa.select(table.c[lookup.take], lookup.value(table)).where(among(by, page))
        for parent_id, value in database.execute(query).rows:
            ids[fit.comparable(name, value)].add(parent_id)
    return {value: list(each - {None}) for value, each in ids.items()}
