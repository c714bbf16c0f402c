"""Rows that refer to each other, as a question names its accepted answer. One of them does without for a moment."""

from collections.abc import Sequence

from msgspec.structs import replace

from assets.storage.agreement import UNKNOWN, Agreement, Mark, filled_columns
from assets.storage.catalogue.schema import Record
from assets.storage.changes import Action, Change, ChangeSet
from assets.storage.introspection import folded
from assets.storage.state.state import State


def without_references(
    state: State, changes: ChangeSet, later: Sequence[ChangeSet], action: Action
) -> dict[Change, Change]:
    """For each insert or delete that is in a ring, a write of its row with NULL where it names a `later` table."""
    target = changes.target
    waiting = {
        column
        for other in later
        for reference in state.introspection.references(target, other.target)
        for column in (reference.columns if reference.may_wait and other.having(action) else ())
    }
    writes = {}
    for change in changes.having(action) if waiting else ():
        whole = change.before or change.after or ()
        row = tuple(None if folded(name) in waiting else value for name, value in target.named(whole).items())
        if row != whole:
            writes[change] = replace(change, after=row, agreement=_agreement(state, changes, change, row), counted=0)
    return writes


def _agreement(state: State, changes: ChangeSet, change: Change, row: Record) -> Agreement:
    """The row is as we wrote it and its source is not, so the next comparison finishes the work."""
    if changes.table is not changes.target:
        return change.earlier if change.before else change.agreement
    mark = change.earlier.mark if change.before else Mark.OURS
    return Agreement(UNKNOWN, state[changes.target].digests.row(row), mark, filled=filled_columns(row))
