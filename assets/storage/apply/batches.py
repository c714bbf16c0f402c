"""How changes are grouped into statements and requests, each of a bounded size."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from assets.storage.apply.statements import LARGE_ROW
from assets.storage.catalogue import Schema
from assets.storage.changes import Action, Change
from assets.storage.images import RowImage
from resources.database.paging import CHARACTERS_PER_PAGE, ROWS_PER_PAGE, in_pages
from resources.database.statements import ROWS_PER_STATEMENT

_CHARACTERS_PER_STATEMENT = 900_000
ROWS_PER_REQUEST = 5 * ROWS_PER_STATEMENT
_STATEMENTS_PER_REQUEST = 50


class Write(NamedTuple):
    change: Change
    image: RowImage | None  # The row as it stands, unless it is to be inserted.
    size: int


Group = list[Write]  # One statement's.


def sized(change: Change, image: RowImage | None = None) -> Write:
    size = sum([len(value) for value in change.after or () if isinstance(value, str | bytes)])
    return Write(change, image, size + (image.size if image else 0))


def changed_columns(target: Schema, change: Change) -> tuple[str, ...]:
    cells = zip(target.names, change.before or (), change.after or (), strict=False)
    return tuple([name for name, old, new in cells if old != new])


def statement_groups(writes: Iterable[Write], *, by_owner: bool = False) -> Iterator[Group]:
    """About 1,000 rows each. An account's inserts stay together up to 10,000, or the app would serve a partial list."""
    group: Group = []
    size = 0
    for together in _inseparable(writes):
        more, is_alone = sum([write.size for write in together]), _is_large(together[0])
        is_full = len(group) + len(together) > ROWS_PER_STATEMENT or size + more > _CHARACTERS_PER_STATEMENT
        if group and (is_full or is_alone or _is_large(group[0]) or (by_owner and _differ(group[0], together[0]))):
            yield group
            group, size = [], 0
        group += together
        size += more
    if group:
        yield group


def requests(groups: Iterable[Group]) -> Iterator[list[Group]]:
    request: list[Group] = []
    rows = size = 0
    for group in groups:
        rows, size = rows + len(group), size + (more := sum([write.size for write in group]))
        if request and (
            rows > ROWS_PER_REQUEST or size > CHARACTERS_PER_PAGE or len(request) >= _STATEMENTS_PER_REQUEST
        ):
            yield request
            request, rows, size = [], len(group), more
        request.append(group)
    if request:
        yield request


def _inseparable(writes: Iterable[Write]) -> Iterator[Sequence[Write]]:
    def account(write: Write) -> object:
        change = write.change
        return change.owner if change.owner and change.action is Action.INSERT and not _is_large(write) else change

    for _, alike in groupby(writes, account):
        together = list(alike)
        is_bounded = len(together) == 1 or sum([write.size for write in together]) <= CHARACTERS_PER_PAGE
        yield from in_pages(together, ROWS_PER_PAGE if is_bounded else 1)


def _is_large(write: Write) -> bool:
    return write.size > LARGE_ROW or bool(write.image and write.image.pieces)


def _differ(one: Write, other: Write) -> bool:
    return one.change.owner != other.change.owner
