"""How changes are grouped into statements and requests, each of a bounded size."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from assets.storage.apply.statements import LARGE_ROW
from assets.storage.catalogue import Schema
from assets.storage.changes import Action, Change
from assets.storage.images import RowImage
from resources.database.paging import CHARACTERS_PER_PAGE, in_pages
from resources.database.statements import ROWS_PER_STATEMENT

_CHARACTERS_PER_STATEMENT = 900_000
ROWS_PER_REQUEST = 5 * ROWS_PER_STATEMENT
_STATEMENTS_PER_REQUEST = 50
_SIZED = str, bytes


class Write(Struct, gc=False):
    change: Change
    image: RowImage | None  # The row as it stands, unless it is to be inserted.
    size: int
    is_large: bool  # It has a statement to itself.


Group = list[Write]  # One statement's.


def sized(change: Change, image: RowImage | None = None) -> Write:
    size = sum([len(value) for value in change.after or () if isinstance(value, _SIZED)])
    size += image.size if image else 0
    return Write(change, image, size, size > LARGE_ROW or bool(image and image.pieces))


def changed_columns(target: Schema, change: Change) -> tuple[str, ...]:
    cells = zip(target.names, change.before or (), change.after or (), strict=False)
    return tuple([name for name, old, new in cells if old != new])


def statement_groups(writes: Iterable[Write], *, by_owner: bool = False) -> Iterator[Group]:
    """About 1,000 rows each. An account's inserts stay together up to 10,000, or the app would serve a partial list."""
    group: Group = []
    size = 0
    for together, more in _inseparable(writes):
        is_full = len(group) + len(together) > ROWS_PER_STATEMENT or size + more > _CHARACTERS_PER_STATEMENT
        first = together[0]
        if group and (is_full or first.is_large or group[0].is_large or (by_owner and _differ(group[0], first))):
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
        rows, size = rows + len(group), size + (more := _size(group))
        if request and (
            rows > ROWS_PER_REQUEST or size > CHARACTERS_PER_PAGE or len(request) >= _STATEMENTS_PER_REQUEST
        ):
            yield request
            request, rows, size = [], len(group), more
        request.append(group)
    if request:
        yield request


def _inseparable(writes: Iterable[Write]) -> Iterator[tuple[Sequence[Write], int]]:
    """Each with its size."""

    def account(write: Write) -> str | None:
        change = write.change
        return change.owner if change.owner and change.action is Action.INSERT and not write.is_large else None

    for owner, alike in groupby(writes, account):
        together = list(alike) if owner else []
        if together and _size(together) <= CHARACTERS_PER_PAGE:
            yield from ((page, _size(page)) for page in in_pages(together))
        else:
            yield from (((write,), write.size) for write in together or alike)


def _size(writes: Iterable[Write]) -> int:
    return sum([write.size for write in writes])


def _differ(one: Write, other: Write) -> bool:
    return one.change.owner != other.change.owner
