"""Which rows of a refused statement break a constraint. D1 names none, so they are tried one by one on a local copy."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

import sqlalchemy as sa

from assets.storage.apply.batches import Write, changed_columns
from assets.storage.catalogue import Schema
from assets.storage.catalogue.schema import DATABASE_DEFAULT
from assets.storage.changes import Action, Change
from assets.storage.images import RowImage, read_images
from assets.storage.introspection import TableInfo, folded, quoted
from resources.database.base import Database
from resources.database.paging import in_pages
from resources.database.statements import ROWS_PER_STATEMENT, among

_TESTABLE = ("UNIQUE", "CHECK", "NOT NULL", "cannot store")


def breaking(database: Database, info: TableInfo, target: Schema, writes: Sequence[Write], cause: str) -> list[Change]:
    """Those that fail with the very `cause` that the database gave, so a copy that behaves otherwise blames none."""
    if writes[0].change.action is Action.DELETE or not cause.startswith(
        ("UNIQUE", "CHECK", "NOT NULL", "cannot store")
    ):
        return []
    broken = []
    with closing(sqlite3.connect(":memory:")) as copy, suppress(sqlite3.Error):
        for statement in (info.sql, *info.index_sql, "PRAGMA ignore_check_constraints = ON"):
            copy.execute(statement)
        present = set()
        for row in (*(write.image for write in writes if write.image), *_rivals(database, info, target, writes)):
            _insert(copy, info, row.values, "OR IGNORE")
            present.add(row.record(target.key))
        copy.execute("PRAGMA ignore_check_constraints = OFF")
        for change, image in [(write.change, write.image) for write in writes]:
            try:
                if image:
                    _update(copy, info, target, change, image)
                elif change.key not in present:
                    _insert(copy, info, target.named(change.after or ()), "OR ABORT")
            except sqlite3.IntegrityError as error:
                broken += [change] if str(error) == cause else []
    return broken


def _rivals(database: Database, info: TableInfo, target: Schema, writes: Sequence[Write]) -> Iterator[RowImage]:
    """The stored rows that hold a unique value which one of the writes would take."""
    positions = {folded(name): at for at, name in enumerate(target.names)}
    for index in (index for index in info.unique_indexes if index.collations.keys() <= positions.keys()):
        columns: list[sa.ColumnElement[str]] = [info.whole.sql.c[n].collate(c) for n, c in index.collations.items()]
        values = [[(write.change.after or ())[positions[name]] for name in index.collations] for write in writes]
        for page in in_pages([row for row in values if DATABASE_DEFAULT not in row], ROWS_PER_STATEMENT):
            yield from read_images(database, info.whole, among(columns, page))


def _insert(copy: sqlite3.Connection, info: TableInfo, row: dict[str, object], on_conflict: str) -> None:
    given = {quoted(name): value for name, value in row.items() if value is not DATABASE_DEFAULT}
    names, marks = ", ".join(given), ", ".join("?" * len(given))
    copy.execute(f"INSERT {on_conflict} INTO {quoted(info.name)} ({names}) VALUES ({marks})", list(given.values()))


def _update(copy: sqlite3.Connection, info: TableInfo, target: Schema, change: Change, image: RowImage) -> None:
    columns, after = changed_columns(target, change), target.named(change.after or ())
    sets, where = ([f"{quoted(name)} = ?" for name in names] for names in (columns, info.whole.key))
    copy.execute(
        f"UPDATE OR ABORT {quoted(info.name)} SET {', '.join(sets)} WHERE {' AND '.join(where)}",
        [*(after[name] for name in columns), *image.record(info.whole.key)],
    )
