"""What each phase allows, given what has changed since a row and its source last agreed."""

from enum import Enum

from assets.storage.agreement import ABSENT, UNKNOWN, Agreement
from assets.storage.catalogue import Phase


class Situation(Enum):
    """Of a row and its source that differ. Each value is how `diff` puts it."""

    SOURCE_CHANGED = "only the object changed"
    SOURCE_WENT = "no object makes it"
    ROW_CHANGED = "only the row changed"
    ROW_APPEARED = "only in D1, which holds state that R2 lacks"
    ROW_WENT = "the row was deleted, and its object was not"
    BOTH_CHANGED = "both sides changed"
    SOURCE_CHANGED_ROW_WENT = "the row was deleted, and its object has changed"
    SOURCE_WENT_ROW_CHANGED = "the object was deleted, and its row has changed"
    ROW_STILL_AHEAD = "the row was found to be ahead of this object"
    NEITHER_CHANGED = "neither side has changed"


class Rule(Enum):
    TO_D1 = "make the row match its source: insert, update or delete it"
    MERGE = "the columns' merge rules decide, and what they leave open is a conflict"
    KEEP = "D1 is ahead: that is expected, and write-back carries it to the store"
    CONFLICT = "a person decides"
    STRANDED = "the app wrote an object that it will never read: parity fails until a person decides"


_PHASES = (Phase.R2_ONLY, Phase.DUAL_WRITE, Phase.SWITCHING, Phase.CUT_OVER)
# fmt: off
_MOVED = {
    #                                   r2-only        dual-write     switching      cut-over
    Situation.SOURCE_CHANGED:          (Rule.TO_D1,    Rule.TO_D1,    Rule.TO_D1,    Rule.STRANDED),
    Situation.SOURCE_WENT:             (Rule.TO_D1,    Rule.TO_D1,    Rule.TO_D1,    Rule.KEEP),
    Situation.ROW_CHANGED:             (Rule.CONFLICT, Rule.KEEP,     Rule.KEEP,     Rule.KEEP),
    Situation.ROW_APPEARED:            (Rule.CONFLICT, Rule.KEEP,     Rule.KEEP,     Rule.KEEP),
    Situation.ROW_WENT:                (Rule.TO_D1,    Rule.CONFLICT, Rule.KEEP,     Rule.KEEP),
    Situation.BOTH_CHANGED:            (Rule.MERGE,    Rule.MERGE,    Rule.MERGE,    Rule.STRANDED),
    Situation.SOURCE_CHANGED_ROW_WENT: (Rule.TO_D1,    Rule.CONFLICT, Rule.CONFLICT, Rule.STRANDED),
    Situation.SOURCE_WENT_ROW_CHANGED: (Rule.CONFLICT, Rule.CONFLICT, Rule.CONFLICT, Rule.KEEP),
    Situation.ROW_STILL_AHEAD:         (Rule.MERGE,    Rule.KEEP,     Rule.KEEP,     Rule.KEEP),
    Situation.NEITHER_CHANGED:         (Rule.TO_D1,    Rule.TO_D1,    Rule.TO_D1,    Rule.KEEP),
}
# fmt: on


def rule_for(situation: Situation, phase: Phase) -> Rule:
    """For a moved table: a derived one always follows its source. With no phase, the rule is only reported."""
    return _MOVED[situation][0 if phase is Phase.NONE else _PHASES.index(phase)]


def situation_of(agreement: Agreement, source: str, row: str, *, was_cleared: bool = False) -> Situation:
    """`source` and `row` are digests of the two sides as they stand. `was_cleared`: a column has lost its value."""
    source_changed, row_changed = source != agreement.source, was_cleared or row != agreement.row
    if source == ABSENT:
        if not source_changed:
            return Situation.ROW_APPEARED
        return Situation.SOURCE_WENT_ROW_CHANGED if row_changed else Situation.SOURCE_WENT
    if row == ABSENT and agreement:
        return Situation.SOURCE_CHANGED_ROW_WENT if source_changed else Situation.ROW_WENT
    if source_changed:
        return Situation.BOTH_CHANGED if row_changed else Situation.SOURCE_CHANGED
    if agreement.row == UNKNOWN:
        return Situation.ROW_STILL_AHEAD
    return Situation.ROW_CHANGED if row_changed else Situation.NEITHER_CHANGED
