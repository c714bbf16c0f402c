"""From a row's journal entries, and the row as it stands, to the row as it was before the run."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from assets.storage.catalogue.schema import Record, first_format_digest, row_digest
from assets.storage.changes import Action
from assets.storage.introspection import TableInfo, folded
from assets.storage.state.journal import JournalEntry, WriteStatus

NamedValues = Mapping[str, Any]  # By column, in lower case.
_CONSTANT = re.compile(r"'[^']*'|-?\d+")


class RowChangedError(Exception):
    """The row is neither as the run left it nor as the run found it."""


def original_row(
    history: Sequence[JournalEntry], current: NamedValues | None, unapplied_steps: Collection[int], info: TableInfo
) -> NamedValues | None:
    """Whether a write with no known result was applied is settled by the row: it was, if the row is as it would be."""
    row = current
    for entry in reversed(history):
        if not is_certain(entry) and entry.step.caused_by in unapplied_steps:
            continue
        if _is_as_left(entry, row, info, is_last=row is current):
            row = entry.before if entry.action is not Action.UPDATE else {**(row or {}), **(entry.before or {})}
        elif not (_is_as_found(entry, row) or (entry.action is Action.DELETE and not is_certain(entry))):
            if _is_as_found(history[0], current):
                return current
            raise RowChangedError
    return row


def is_certain(entry: JournalEntry) -> bool:
    return entry.status is WriteStatus.APPLIED


def _is_as_left(entry: JournalEntry, row: NamedValues | None, info: TableInfo, *, is_last: bool) -> bool:
    if entry.action is Action.DELETE or row is None:
        return entry.action is Action.DELETE and row is None
    if entry.read_back_digest and is_last:
        return row_digest(_cells(row, entry.step.read_back)) == entry.read_back_digest
    if entry.action is Action.INSERT and _has_other_values(entry, row, info):
        return False
    digest = first_format_digest if entry.step.is_first_format else row_digest
    return entry.after_digest in (None, digest(_cells(row, entry.step.written)))


def _has_other_values(insert: JournalEntry, row: NamedValues, info: TableInfo) -> bool:
    """Whether a column that the insert left out holds what the database would not have put there itself."""
    left_out = set(map(folded, insert.step.read_back)) - set(map(folded, insert.step.written))
    for column in info.columns:
        name, default = folded(column["name"]), column["dflt_value"] or "NULL"
        if name not in left_out or column["pk"] or column["hidden"] or info.has_trigger_on(name):
            continue
        value = row.get(name)
        if default.upper() == "NULL" and value is not None:
            return True
        if _CONSTANT.fullmatch(default) and default.strip("'") not in (str(value), str(value).removesuffix(".0")):
            return True
    return False


def _is_as_found(entry: JournalEntry, row: NamedValues | None) -> bool:
    if entry.before is None or row is None:
        return entry.before is None and row is None
    return all(row.get(name, value) == value for name, value in entry.before.items())


def _cells(row: NamedValues, columns: Sequence[str]) -> Record:
    return tuple([row.get(folded(name)) for name in columns])
