"""The row that a source calls for against the stored one: where they differ, and whose value each column keeps."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from assets.storage.catalogue import WRITE_TIME, Column, Merge, Phase, Table
from assets.storage.catalogue.schema import DATABASE_DEFAULT, NUMERAL, Record
from assets.storage.introspection import folded
from resources import javascript

_BROKEN_TEXT = re.compile("\ufffd+")


class Merged(NamedTuple):
    """The columns that differ, by whose value wins."""

    source: list[str]
    row: list[str]
    disputed: list[str]


@dataclass(frozen=True, slots=True)
class History:
    """What the row's agreement says."""

    phase: Phase
    is_row_unchanged: bool
    filled: int  # One bit for each column that has held a value.
    trusts_timestamp: bool  # Not if a trigger set it when we last wrote the row.


def differing(table: Table, wanted: Record, stored: Record, stamped: Collection[str] = ()) -> list[str]:
    if wanted == stored:
        return []
    cells = zip(table.names, wanted, stored, strict=True)
    return [name for name, new, old in cells if not _equal(new, old) and folded(name) not in stamped]


def merge(table: Table, wanted: Record, stored: Record, columns: Collection[str], history: History) -> Merged:
    lead = _source_lead(table, wanted, stored) if history.trusts_timestamp else 0
    merged = Merged([], [], [])
    for position, (column, new, old) in enumerate(zip(table.columns, wanted, stored, strict=True)):
        if column.name not in columns:
            continue
        if column.merge is Merge.COUNTER and javascript.is_number(old):
            takes: bool | None = javascript.is_number(new) and new > old
        elif history.is_row_unchanged:
            takes = _takes_edit(column, new, old, lead, history.phase)
        else:
            was_filled = bool(history.filled >> position & 1)
            takes = _takes_by_rule(column, new, old, lead, was_filled=was_filled)
            if history.phase is Phase.SWITCHING and new is None and was_filled and not takes and lead >= 0:
                takes = None  # The app cleared it in the object, and write-back would fill it again.
        (merged.disputed if takes is None else merged.source if takes else merged.row).append(column.name)
    return merged


def taking(table: Table, wanted: Record, stored: Record | None, columns: Collection[str], now: int) -> Record:
    """The stored row with the source's values in these columns, or the source's whole row if there is none."""
    if stored:
        taken = [name in columns or new is WRITE_TIME for name, new in zip(table.names, wanted, strict=True)]
        cells = zip(taken, wanted, stored, strict=True)
        wanted = tuple([new if takes and new is not DATABASE_DEFAULT else old for takes, new, old in cells])
    return table.with_time(wanted, now)


def _takes_edit(column: Column, new: Any, old: Any, lead: int, phase: Phase) -> bool | None:
    """Only the source has changed. True if its value wins, False if the row's does, and None if no rule says."""
    is_read_from_d1 = phase in (Phase.DUAL_WRITE, Phase.CUT_OVER)
    if lead < 0:
        return False if is_read_from_d1 else None
    if column.merge is Merge.FIRST and old is not None:
        return new is not None and (None if is_read_from_d1 else True)
    return True


def _takes_by_rule(column: Column, new: Any, old: Any, lead: int, *, was_filled: bool) -> bool | None:
    """Both sides have changed."""
    if old is None:
        return lead > 0 if lead else None if was_filled else True
    if column.merge is Merge.NEWEST_OR_NULL and lead:
        return lead > 0
    if new is None:
        return False
    return lead > 0 if lead and column.merge is Merge.NEWEST else None


def _source_lead(table: Table, wanted: Record, stored: Record) -> int:
    """1 if the source is strictly newer, -1 if the row is, and 0 if they are level or nothing says."""
    if table.timestamp is None:
        return 0
    position = table.names.index(table.timestamp)
    new, old = (instant(record[position]) for record in (wanted, stored))
    return 0 if new is None or old is None else (new > old) - (new < old)


def instant(value: Any) -> float | None:
    """A stored time as a number: a date in epoch milliseconds, and a number as it is."""
    time = value
    if isinstance(value, str):
        time = float(value) if NUMERAL.fullmatch(value) else javascript.parse_date(value)
    return time if javascript.is_number(time) else None


def _equal(new: Any, old: Any) -> bool:
    if new == old or new is WRITE_TIME or new is DATABASE_DEFAULT:
        return True
    if isinstance(new, str) and isinstance(old, str):
        # The app can store half a character, which D1 reads back as three U+FFFD where we write one.
        if "\ufffd" not in new and "\ufffd" not in old:
            return False
        return _BROKEN_TEXT.sub("\ufffd", new).rstrip("\ufffd") == _BROKEN_TEXT.sub("\ufffd", old).rstrip("\ufffd")
    if javascript.is_number(new) and javascript.is_number(old):
        return isinstance(new, float) and math.isclose(new, old, rel_tol=4e-16)  # SQLite can read one a bit off.
    return False
