"""Reading and deleting any number of rows with statements that are each bounded."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from resources.database.base import Database, TooMuchWorkError
from resources.database.statements import ROWS_PER_STATEMENT

ROWS_PER_PAGE = 10_000
CHARACTERS_PER_PAGE = 5_000_000
_DELETES_PER_REQUEST = 5

Name = TypeVar("Name", bound=Hashable)
Item = TypeVar("Item")
Rows = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Scan:
    """A query to be read in the order of `key`: columns that it selects, and that together identify a row."""

    query: sa.Select[*tuple[Any, ...]]
    key: Sequence[sa.ColumnElement[Any]]
    # For rows that can be large: an expression for a row's length, by which a page is cut short.
    length: sa.ColumnElement[Any] | None = None

    def page(self, after: Sequence[Any] | None, rows: int) -> sa.Select[Any]:
        rest = self.query.order_by(*self.key)
        if after is not None:
            rest = rest.where(sa.tuple_(*self.key) > sa.tuple_(*map(sa.literal, after)))
        if self.length is None:
            return rest.limit(rows)
        # The window sees only keys and lengths: sorting whole rows would take D1's memory.
        keys = [column.label(f"key_{position}") for position, column in enumerate(self.key)]
        ahead = rest.with_only_columns(*keys, self.length.label("length"), maintain_column_froms=True)
        sizes = ahead.limit(min(rows, ROWS_PER_STATEMENT)).subquery()
        order = list(sizes.c)[:-1]
        running = sa.select(*order, (sa.func.sum(sizes.c.length).over(order_by=order) - sizes.c.length).label("before"))
        *fitting, before = running.subquery().c
        return rest.where(sa.tuple_(*self.key).in_(sa.select(*fitting).where(before < CHARACTERS_PER_PAGE)))

    def is_last(self, page: Rows, rows: int) -> bool:
        return len(page) < (rows if self.length is None else 1)

    def key_of(self, row: Sequence[Any]) -> list[Any]:
        selected = [id(column) for column in self.query.selected_columns]
        return [row[selected.index(id(column))] for column in self.key]


def in_pages(items: Sequence[Item], size: int = ROWS_PER_PAGE) -> Iterator[Sequence[Item]]:
    """For what is sent to a statement, such as the keys that it is to look up."""
    return (items[start : start + size] for start in range(0, len(items), size))


def read_together(
    database: Database, scans: Mapping[Name, Scan], rows: int = ROWS_PER_PAGE
) -> Iterator[tuple[Name, Rows]]:
    """Each request brings the next page of every scan. Pages shrink when D1 runs out of time or memory."""
    cursors: dict[Name, Sequence[Any] | None] = dict.fromkeys(scans)
    while cursors:
        try:
            pages = database.batch((scans[n].page(after, rows) for n, after in cursors.items()), can_shrink=rows > 1)
        except TooMuchWorkError:
            if rows == 1:
                raise
            rows = max(1, rows // 4)
            continue
        for name, page in zip(list(cursors), pages, strict=True):
            if scans[name].is_last(page.rows, rows):
                del cursors[name]
            else:
                cursors[name] = scans[name].key_of(page.rows[-1])
            if page.rows:
                yield name, page.rows


def read_pages(database: Database, scan: Scan, rows: int = ROWS_PER_PAGE) -> Iterator[Rows]:
    return (page for _, page in read_together(database, {"": scan}, rows))


def read_all(database: Database, scan: Scan, rows: int = ROWS_PER_PAGE) -> Iterator[tuple[Any, ...]]:
    return (row for page in read_pages(database, scan, rows) for row in page)


def delete_all(
    database: Database, table: sa.TableClause, condition: sa.ColumnElement[bool], key: Sequence[str] = ("rowid",)
) -> int:
    """Returns how many rows went. It may be stopped and repeated. A table WITHOUT ROWID needs its `key`."""
    columns: list[sa.ColumnClause[Any]] = [sa.column(name) for name in key]
    some = sa.select(*columns).select_from(table).where(condition).limit(ROWS_PER_STATEMENT).correlate(None)
    statement = sa.delete(table).where(sa.tuple_(*columns).in_(some)).returning(sa.literal(1))
    deleted, repeats = 0, 1
    while True:
        counts = [len(result.rows) for result in database.batch([statement] * repeats)]
        deleted += sum(counts)
        if counts[-1] < ROWS_PER_STATEMENT:
            return deleted
        repeats = _DELETES_PER_REQUEST
