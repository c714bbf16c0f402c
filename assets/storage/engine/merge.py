"""One expected row against the stored one: are they the same, and if not, what may be written?"""

import math
import re
from typing import Any, NamedTuple

from assets.storage.catalogue import WRITE_TIME, Column, Kind, Merge, Outcome, Phase, Table
from assets.storage.catalogue.schema import Record
from resources import javascript
from resources.clock import to_iso

_BROKEN_TEXT = re.compile("\ufffd+")


class Merged(NamedTuple):
    outcome: Outcome
    columns: list[str]  # Those that the outcome is about.
    after: Record | None = None  # What to write; for a conflict, what taking R2's side would write.


def agrees(wanted: Record, stored: Record | None) -> bool:
    return wanted == stored or (stored is not None and all(map(_equal, wanted, stored)))


def merge(table: Table, phase: Phase, wanted: Record, stored: Record | None, *, is_ours: bool, now: int) -> Merged:
    if stored is None:
        return Merged(Outcome.MISSING, [], _stamped(table, wanted, now))
    differing = [cell for cell in zip(table.columns, wanted, stored, strict=True) if not _equal(*cell[1:])]
    if not differing:
        return Merged(Outcome.SAME, [])
    if table.kind is Kind.DERIVED:
        return Merged(Outcome.DIFFERENT, [column.name for column, _, _ in differing], _stamped(table, wanted, now))
    lead = _source_lead(table, wanted, stored)
    may_refresh = dict.fromkeys(Merge, is_ours) | {Merge.FIRST: is_ours and phase is not Phase.DUAL_WRITE}
    takes = {column.name: _takes(column, new, old, lead, may_refresh[column.merge]) for column, new, old in differing}
    taken = [name for name, verdict in takes.items() if verdict]
    disputed = [name for name, verdict in takes.items() if verdict is None]
    # Where the two agree, the source has the digits that a long number loses on its way out of D1.
    cells = zip(table.names, wanted, stored, strict=True)
    after = tuple(old if takes.get(name) is False else new for name, new, old in cells)
    if disputed or taken:
        outcome = Outcome.CONFLICT if disputed else Outcome.DIFFERENT
        return Merged(outcome, disputed or taken, _stamped(table, after, now))
    return Merged(Outcome.EXPECTED, list(takes))


def _takes(column: Column, new: Any, old: Any, lead: int, may_refresh: bool) -> bool | None:
    """True if the source's value wins, False if the row's does, and None if no rule says."""
    rule = column.merge
    if rule is Merge.COUNTER and javascript.is_number(new) and javascript.is_number(old):
        return bool(new > old)
    if rule is Merge.NEWEST_OR_NULL and (lead or may_refresh):
        return lead > 0 or may_refresh
    if new is None:
        return may_refresh and rule is Merge.FILL
    if old is None or (may_refresh and rule is not Merge.COUNTER):
        return True
    return lead > 0 if lead and rule is Merge.NEWEST else None


def _source_lead(table: Table, wanted: Record, stored: Record) -> int:
    """1 if the source is strictly newer, -1 if the row is, and 0 if they are level or nothing says."""
    if table.timestamp is None:
        return 0
    position = table.names.index(table.timestamp)
    new, old = (_instant(record[position]) for record in (wanted, stored))
    return 0 if new is None or old is None else (new > old) - (new < old)


def _instant(value: Any) -> float | None:
    time = javascript.parse_date(value) if isinstance(value, str) else value
    return time if javascript.is_number(time) else None


def _equal(new: Any, old: Any) -> bool:
    if new == old or new is WRITE_TIME:
        return True
    if isinstance(new, str) and isinstance(old, str):
        # The app can store half a character, which D1 reads back as three U+FFFD where we write one.
        if "\ufffd" not in new and "\ufffd" not in old:
            return False
        return _BROKEN_TEXT.sub("\ufffd", new).rstrip("\ufffd") == _BROKEN_TEXT.sub("\ufffd", old).rstrip("\ufffd")
    if javascript.is_number(new) and javascript.is_number(old):
        # Numbers leave D1 as doubles, and SQLite can read a decimal one bit off.
        is_exact = isinstance(new, int) and abs(new) <= javascript.MAX_SAFE_INTEGER
        return not is_exact and math.isclose(new, old, rel_tol=4e-16)
    return False


def _stamped(table: Table, record: Record, now: int) -> Record:
    if WRITE_TIME not in record:
        return record
    return tuple(
        column.store(to_iso(now) if column.type == "TEXT" else now) if value is WRITE_TIME else value
        for column, value in zip(table.columns, record, strict=True)
    )
