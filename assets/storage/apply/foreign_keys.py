"""What foreign keys mean for a write: the rows that it needs, that stand in its way, or that it takes along."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter

import sqlalchemy as sa

from assets.storage.catalogue import Schema
from assets.storage.catalogue.schema import Key, Record
from assets.storage.changes import Action, Change
from assets.storage.images import RowImage, fingerprint, read_images, read_images_by_key
from assets.storage.introspection import ForeignKey, TableInfo, folded
from resources.database.base import Database
from resources.database.paging import in_pages
from resources.database.statements import ROWS_PER_STATEMENT, among, json_rows

MAX_CASCADE_ROWS = 100_000
_MAX_CASCADE_CHARACTERS = 30_000_000  # Their fingerprints guard the delete, and must fit its parameters.
_TOO_LARGE = f"it would take more rows along than can be journalled at once: {MAX_CASCADE_ROWS:,}, or 15 MB"
_UNLINKS = ("SET NULL", "SET DEFAULT")

Tables = Mapping[str, TableInfo]


class UnjournalledCascadeError(Exception):
    """The journal could not give back the rows that a delete takes along. Its text says why."""


@dataclass
class Dependents:
    """The rows that the database deletes or unlinks together with some others."""

    deleted: dict[str, dict[Key, RowImage]] = field(default_factory=lambda: defaultdict(dict))  # By table.
    unlinked: dict[ForeignKey, dict[Key, RowImage]] = field(default_factory=lambda: defaultdict(dict))
    _parents: dict[ForeignKey, list[Record]] = field(default_factory=lambda: defaultdict(list))
    _fingerprints: dict[ForeignKey, list[str]] = field(default_factory=lambda: defaultdict(list))

    def rows(self) -> set[tuple[str, Key]]:
        deleted = {(table, key) for table, images in self.deleted.items() for key in images}
        return deleted | {(link.child, key) for link, images in self.unlinked.items() for key in images}

    def are_unchanged(self, tables: Tables) -> sa.ColumnElement[bool]:
        """Whether the delete would reach just these rows, as they were read."""
        conditions = []
        for link, parents in self._parents.items():
            child = tables[link.child].whole.sql.alias("dependent")
            read = [(text,) for text in dict.fromkeys(self._fingerprints[link])]
            is_known = among([fingerprint(tables[link.child].whole, child.name)], read)
            # One row that was not read makes the sum too high, and one that has gone too low.
            total = sa.select(sa.func.total(sa.func.iif(is_known, 1, len(read) + 1))).select_from(child)
            conditions.append(total.where(_refers_to(child, link, parents, tables)).scalar_subquery() == len(read))
        return sa.and_(sa.true(), *conditions)


def has_dependents(info: TableInfo) -> bool:
    return bool(_reached_by_delete(info))


def _reached_by_delete(info: TableInfo) -> list[ForeignKey]:
    return [link for link in info.children if link.on_delete in ("CASCADE", *_UNLINKS)]


def find_dependents(database: Database, tables: Tables, info: TableInfo, images: Sequence[RowImage]) -> Dependents:
    found, rows, characters = Dependents(), 0, 0
    own = {image.record(info.whole.key) for image in images}
    frontier = [(info, images)]
    while frontier:
        parent, parents = frontier.pop(0)
        for link in _reached_by_delete(parent):
            child, fresh = tables[link.child], []
            seen = found.deleted[link.child] if link.on_delete == "CASCADE" else found.unlinked[link]
            values = _complete({image.record(link.parent_columns) for image in parents})
            found._parents[link] += values
            for page in in_pages(values, ROWS_PER_STATEMENT):
                for image in read_images(database, child.whole, _refers_to(child.whole.sql, link, page, tables)):
                    rows, characters = rows + 1, characters + image.size
                    if rows > MAX_CASCADE_ROWS or characters > _MAX_CASCADE_CHARACTERS:
                        raise UnjournalledCascadeError(_TOO_LARGE)
                    if flaw := image.flaw:
                        raise UnjournalledCascadeError(f"it would take along a row of {link.child} that {flaw}")
                    found._fingerprints[link].append(image.fingerprint)
                    if image.key not in seen and not (child is info and image.key in own):
                        seen[image.key] = image
                        fresh.append(image)
            if fresh and link.on_delete == "CASCADE":
                frontier.append((child, fresh))
    return found


def cascading_rows(
    database: Database, tables: Tables, info: TableInfo, key: Sequence[str], keys: Sequence[Key]
) -> set[tuple[str, Key]]:
    """By table and key. A row whose cascade cannot be journalled adds none, since it will not be deleted."""
    rows: set[tuple[str, Key]] = set()
    for page in in_pages(keys, ROWS_PER_STATEMENT) if has_dependents(info) else ():
        try:
            images = list(read_images_by_key(database, info.whole, key, page))
            rows |= find_dependents(database, tables, info, images).rows()
        except UnjournalledCascadeError:
            for half in in_pages(page, (len(page) + 1) // 2) if len(page) > 1 else ():
                rows |= cascading_rows(database, tables, info, key, half)
    return rows


def obstacles(
    database: Database, tables: Tables, target: Schema, changes: Sequence[Change]
) -> Iterator[tuple[Change, str]]:
    """Changes of one kind that a foreign key rules out. Left to the database, one would fail a whole statement."""
    info, action = tables[folded(target.name)], changes[0].action
    for link in info.parents if action is not Action.DELETE else ():
        if values := _values(target, link.columns, changes):
            absent = _matching(database, link.parent, link.parent_columns, set(values.values()), exists=False)
            if link.parent == info.name:
                absent = _never_written(absent, values, _values(target, link.parent_columns, changes))
            cause = f"its {', '.join(link.columns)} names no row of {link.parent} (FOREIGN KEY)"
            yield from ((change, cause) for change, value in values.items() if value in absent)
    for link in info.children if action is Action.UPDATE else ():
        new, old = (_values(target, link.parent_columns, changes, side) for side in ("after", "before"))
        if link.on_update in _UNLINKS and (moving := {c: old[c] for c in old if new.get(c) != old[c]}):
            used = _matching(database, link.child, link.columns, set(moving.values()), exists=True)
            cause = f"it would unlink rows of {link.child}, which could not be undone"
            yield from ((change, cause) for change, value in moving.items() if value in used)
    for link in info.children if action is Action.DELETE else ():
        may_cascade = link.child == info.name or any(up.on_delete == "CASCADE" for up in tables[link.child].parents)
        if link.on_delete not in _UNLINKS and not may_cascade:
            values = stored_values(database, info, target, link.parent_columns, changes)
            used = _matching(database, link.child, link.columns, set(values.values()), exists=True)
            cause = f"rows of {link.child} refer to it (FOREIGN KEY)"
            yield from ((change, cause) for change, value in values.items() if value in used)


def parents_first(database: Database, info: TableInfo, target: Schema, changes: list[Change]) -> list[Change]:
    """For a table that refers to itself, such as one of replies to comments."""
    is_delete = changes[0].action is Action.DELETE
    values = partial(stored_values, database, info, target) if is_delete else partial(_values, target)
    graph: dict[Change, list[Change]] = {change: [] for change in changes}
    for link in [link for link in info.parents if link.parent == info.name]:
        named = {value: change for change, value in values(link.parent_columns, changes).items()}
        for change, value in values(link.columns, changes).items():
            graph[change] += [named[value]] if named.get(value, change) is not change else []
    with suppress(CycleError):  # One statement can write a ring, if the ring fits it.
        return list(TopologicalSorter(graph).static_order()) if any(graph.values()) else changes
    return changes


def stored_values(
    database: Database, info: TableInfo, target: Schema, columns: Sequence[str], changes: Sequence[Change]
) -> dict[Change, Record]:
    """What the rows hold before the changes. A column that is not declared, such as a generated id, is read."""
    if set(columns) <= set(map(folded, target.names)):
        return _values(target, columns, changes, "before")
    by_key = {change.key: change for change in changes}
    images = read_images_by_key(database, info.whole, target.key, list(by_key))
    values = {by_key[image.key]: image.record(columns) for image in images if image.key in by_key}
    return {change: value for change, value in values.items() if None not in value}


def _values(
    target: Schema, columns: Sequence[str], changes: Sequence[Change], side: str = "after"
) -> dict[Change, Record]:
    """Without those that hold a NULL, which refer to nothing. Empty if `target` lacks one of the columns."""
    names = [folded(name) for name in target.names]
    if not set(columns) <= set(names):
        return {}
    positions = [names.index(name) for name in columns]
    values = {change: tuple([getattr(change, side)[at] for at in positions]) for change in changes}
    return {change: value for change, value in values.items() if None not in value}


def _never_written(absent: set[Record], needs: dict[Change, Record], gives: dict[Change, Record]) -> set[Record]:
    """Of the absent parents in a table that refers to itself, those that no change brings, or only an orphan."""
    children = defaultdict(list)
    for change, parent in needs.items():
        children[parent].append(gives.get(change))
    lost = absent - set(gives.values())
    waiting = list(lost)
    while waiting:
        found = {child for child in children[waiting.pop()] if child and child in absent} - lost
        lost |= found
        waiting += found
    return lost


def _matching(
    database: Database, table: str, columns: Sequence[str], values: Collection[Record], *, exists: bool
) -> set[Record]:
    """Those of the values that some row of a table has in these columns, or that none has."""
    other, chosen = sa.table(table, *map(sa.column, columns)), set()
    for page in in_pages(list(values)):
        given = json_rows(
            ["position", *(f"c{at}" for at in range(len(columns)))], [(n, *v) for n, v in enumerate(page)]
        )
        found = sa.exists().where(*(other.c[name] == given.c[f"c{at}"] for at, name in enumerate(columns)))
        rows = database.execute(sa.select(given.c.position).where(found if exists else ~found)).rows
        chosen |= {page[position] for (position,) in rows}
    return chosen


def _refers_to(
    child: sa.FromClause, link: ForeignKey, parents: Sequence[Record], tables: Tables
) -> sa.ColumnElement[bool]:
    """A foreign key compares by the collation and the affinity of its parent's columns."""
    parent = tables[link.parent]
    stored = sa.table(parent.name, *map(sa.column, link.parent_columns)).alias("referred")
    columns = [
        child.c[name].collate(collation) if (collation := parent.collation(referred)) else child.c[name]
        for name, referred in zip(link.columns, link.parent_columns, strict=True)
    ]
    return sa.tuple_(*columns).in_(sa.select(stored).where(among(stored.c.values(), parents)))


def _complete(values: set[Record]) -> list[Record]:
    return [value for value in values if None not in value]
