"""Decides one row: by its account, its agreement, the phase's rule, the merge rules, and the mapping's own say."""

from typing import Any

from assets.storage.agreement import ABSENT, NO_AGREEMENT, UNKNOWN, Agreement, Mark, filled_columns
from assets.storage.catalogue import Invalid, Kind, Merge, Note, Outcome, Phase
from assets.storage.compare.sides import Sides, ahead_in, differs_in
from assets.storage.findings import Finding
from assets.storage.plan.merge import History, Merged, merge
from assets.storage.plan.policy import Rule, Situation, rule_for, situation_of

_ACCOUNT_GONE = "its account has gone"
_FROZEN = "the object is frozen"


def compare_row(sides: Sides) -> Finding:
    """Raises `FetchRequired` until all is at hand."""
    table = sides.known.table
    if table.shard_of(sides.wanted) != sides.unit.shard:
        raise Invalid("its row belongs to another shard than its key")
    sides.owner = sides.row.owner or table.owner_of(sides.wanted)
    return _derived(sides) if table.kind is Kind.DERIVED else _moved(sides)


def _derived(sides: Sides) -> Finding:
    if _has_gone(sides, sides.owner):
        if sides.stored and not sides.unit.ask("has objects", sides.owner):
            return sides.drift(None, _ACCOUNT_GONE, NO_AGREEMENT)
        return sides.found(Outcome.EXPECTED, _ACCOUNT_GONE)
    if sides.stored and not sides.differing():
        return sides.found(Outcome.SAME, sides.row.remark)
    if note := sides.ask_before_write():
        return _noted(sides, note)
    after = sides.taking(columns := sides.differing())
    return sides.drift(after, differs_in(columns) or sides.row.remark, sides.agreeing(after, is_inserted=True))


def _moved(sides: Sides) -> Finding:
    known, stored, columns = sides.known, sides.stored, sides.differing()
    sides.agreement = agreement = _assumed_agreement(sides)
    if _has_gone(sides, sides.owner):
        return _without_account(sides)
    if stored and not columns:
        return sides.found(Outcome.SAME, sides.row.remark, sides.agreeing(stored))
    if not (stored or agreement or sides.row.before_write or sides.is_cut_over):  # Most rows of a backfill.
        return sides.drift(after := sides.taking([]), sides.row.remark, sides.agreeing(after, is_inserted=True))
    if agreement.mark == Mark.ACCOUNT_GONE and not stored:
        if agreement.source == sides.source:
            return _went_with_account(sides)
        sides.agreement = agreement = NO_AGREEMENT

    was_cleared = bool(stored and agreement.filled > 0 and agreement.filled & ~filled_columns(stored))
    situation = situation_of(agreement, sides.source, known.digests.row(stored), was_cleared=was_cleared)
    rule = rule_for(situation, known.phase)
    if situation is Situation.NEITHER_CHANGED and known.info.triggers:
        return sides.found(Outcome.EXPECTED, f"a trigger sets {', '.join(columns)}")
    if situation is Situation.NEITHER_CHANGED and agreement.mark == Mark.WRITTEN_BACK:
        return sides.found(Outcome.EXPECTED, f"the object spells {', '.join(columns)} in its own way")
    if rule is Rule.KEEP and stored:
        found = sides.found(Outcome.EXPECTED, _FROZEN if sides.is_cut_over else ahead_in(columns))
        return sides.ahead(found)
    if rule is Rule.KEEP and sides.is_cut_over:
        return sides.ahead(_deleted_after_cut_over(sides))
    if rule is Rule.KEEP:
        return sides.ahead(sides.found(Outcome.EXPECTED, situation.value, sides.keeping_d1()))
    if stored and sides.is_as_we_wrote_it and _has_gone(sides, former := known.table.owner_of(stored)):
        sides.owner = former  # The next comparison inserts the new owner's row.
        return sides.drift(None, _ACCOUNT_GONE, NO_AGREEMENT)
    return _by_rule(sides, situation, rule)


def _by_rule(sides: Sides, situation: Situation, rule: Rule) -> Finding:
    """The source has something that the row lacks, unless the merge finds the row ahead of it."""
    is_row_unchanged = situation in (Situation.SOURCE_CHANGED, Situation.NEITHER_CHANGED)
    merged, unamended = _merge(sides, is_row_unchanged), sides.wanted
    if _is_row_ahead(sides, merged, rule):
        agreement = sides.merged_into(sides.stored, is_row_unchanged=is_row_unchanged)
        return sides.ahead(sides.found(Outcome.EXPECTED, ahead_in(merged.row), agreement))
    if note := sides.ask_before_write():
        return _noted(sides, note)
    if sides.wanted is not unamended and _is_row_ahead(sides, merged := _merge(sides, is_row_unchanged), rule):
        return _noted(sides, Note(ahead_in(merged.row)))

    if rule in (Rule.CONFLICT, Rule.STRANDED):
        if sides.stored:
            return sides.for_a_person(f"{situation.value}: {differs_in(sides.differing())}")
        return sides.for_a_person("the object has no row" if situation is Situation.SOURCE_CHANGED else situation.value)
    if merged.disputed:
        conflict = sides.for_a_person(differs_in(merged.disputed), merged)
        if conflict.outcome is not Outcome.EXPECTED or not merged.source:
            return conflict
        # A settlement is of the disputed columns. It must not hide what the rules decide about the others.
        merged, is_row_unchanged = Merged(merged.source, [*merged.row, *merged.disputed], []), False
    after = sides.taking(merged.source)
    if merged.row:
        agreement = sides.merged_into(after, is_row_unchanged=is_row_unchanged)
    else:
        agreement = sides.agreeing(after, is_inserted=not sides.stored)
    found = sides.drift(after, differs_in(merged.source) or sides.row.remark, agreement)
    found.reason_once_repaired = ahead_in(merged.row) or found.reason_once_repaired
    found.is_ahead_once_repaired = bool(merged.row)
    return found


def _assumed_agreement(sides: Sides) -> Agreement:
    """An object that has not been written since the whole table was at parity had its row then."""
    agreed_at, is_unrecorded = sides.known.agreed_at, sides.agreement.source in (ABSENT, UNKNOWN)
    if agreed_at and is_unrecorded and 0 < max(listed.uploaded for listed in sides.unit.objects) < agreed_at:
        return Agreement(sides.source, UNKNOWN, filled=filled_columns(sides.wanted))
    return sides.agreement


def _merge(sides: Sides, is_row_unchanged: bool) -> Merged:
    known, table = sides.known, sides.known.table
    if not sides.stored:
        return Merged([], [], [])
    is_set_by_trigger = is_row_unchanged and table.timestamp and known.info.has_trigger_on(table.timestamp)
    history = History(known.phase, is_row_unchanged, sides.agreement.filled, trusts_timestamp=not is_set_by_trigger)
    return merge(table, sides.wanted, sides.stored, sides.differing(), history)


def _is_row_ahead(sides: Sides, merged: Merged, rule: Rule) -> bool:
    if not merged.row or merged.source or merged.disputed or rule is Rule.CONFLICT:
        return False
    # An app may go on writing an object after cut-over, with a copy of a count that it keeps in D1.
    column = sides.known.table.column
    return rule is not Rule.STRANDED or all(column[name].merge is Merge.COUNTER for name in merged.row)


def _noted(sides: Sides, note: Note) -> Finding:
    if note.outcome is Outcome.CONFLICT:
        return sides.for_a_person(note.reason)
    return sides.found(note.outcome, note.reason, sides.keeping_d1() if sides.is_cut_over else None)


def _deleted_after_cut_over(sides: Sides) -> Finding:
    """Expected, but ready to become a conflict if most of the table turns out to have gone."""
    found = sides.for_a_person(Situation.ROW_WENT.value)
    found.is_loss = sides.agreement.row != ABSENT and found.outcome is not Outcome.EXPECTED
    found.outcome, found.reason, found.agreement = Outcome.EXPECTED, _FROZEN, sides.keeping_d1()
    return found


def _has_gone(sides: Sides, owner: Any) -> bool:
    unit, accounts = sides.unit, sides.unit.lookups.catalogue.accounts
    if accounts is None or not (isinstance(owner, str) and owner):
        return False
    if accounts.prefix is None:  # An erasure leaves no object of the account, so any later one is new.
        return unit.lookups.state.is_being_erased(accounts.id_of(owner))
    if unit.objects[0].key.startswith(owner) and accounts.is_scope(owner):
        return unit.lookups.state.is_being_erased(owner)
    return not unit.ask("alive", owner)


def _without_account(sides: Sides) -> Finding:
    gone = Agreement(sides.source, ABSENT, Mark.ACCOUNT_GONE)
    if sides.stored and sides.is_as_we_wrote_it:
        return sides.drift(None, _ACCOUNT_GONE, gone)
    is_deleted_by_app = not sides.stored and sides.agreement and sides.agreement.mark != Mark.ACCOUNT_GONE
    if is_deleted_by_app and sides.known.phase in (Phase.SWITCHING, Phase.CUT_OVER):
        return sides.ahead(sides.found(Outcome.EXPECTED, _ACCOUNT_GONE, sides.keeping_d1()))
    if sides.stored or sides.agreement:
        return sides.found(Outcome.EXPECTED, _ACCOUNT_GONE, None if sides.stored else gone)
    is_needed = sides.known.table.may_precede_account and sides.known.phase.is_read_from_d1
    if is_needed and not sides.unit.ask("erased", sides.owner):
        return sides.for_a_person("its account has no object: it has gone, or has yet to write one")
    return sides.found(Outcome.EXPECTED, _ACCOUNT_GONE)


def _went_with_account(sides: Sides) -> Finding:
    if sides.known.table.returns_with_account and not sides.is_cut_over:
        return sides.for_a_person("it went with its account, which has an object again")
    return sides.found(Outcome.EXPECTED, "it went with its account")
