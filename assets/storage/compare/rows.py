"""One row against its source: the account, the agreement, the phase's rule, the merge, and the mapping's review."""

from dataclasses import dataclass, field
from typing import Any

from assets.storage.agreement import (
    ABSENT,
    EVERY_COLUMN,
    NO_AGREEMENT,
    UNKNOWN,
    Agreement,
    Mark,
    filled_columns,
)
from assets.storage.catalogue import Invalid, Kind, Merge, Note, Outcome, Phase, Row, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.changes import Change
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import Finding
from assets.storage.plan.merge import History, Merged, differing, merge, taking
from assets.storage.plan.policy import Rule, Situation, rule_for, situation_of
from assets.storage.state.state import TableState
from resources.digest import digest

EXPIRING = "about to expire"
ACCOUNT_GONE = "its account has gone"
SETTLED = "it was settled for D1"


def conflict_id(*what: object) -> str:
    """A settlement holds for as long as this stays the same."""
    return digest(what)[:12]


def change_id(table: Table, drift: Finding) -> str:
    before = drift.change and drift.change.before
    return conflict_id(table.name, drift.key, drift.wanted, *([before] if before else []))


@dataclass(slots=True)
class RowComparison:
    """Of a row that some object calls for."""

    known: TableState
    unit: TrackedUnit
    row: Row
    wanted: Record
    key: Key
    stored: Record | None
    agreement: Agreement
    now: int
    source: str = field(init=False)  # The digest of `wanted`.
    owner: Any = field(init=False)
    _asked_before_review: dict[Any, Any] | None = None

    def finding(self) -> Finding:
        """Raises `FetchRequired` until all is at hand."""
        known, table = self.known, self.known.table
        if table.shard_of(self.wanted) != self.unit.shard:
            raise Invalid("its row belongs to another shard than its key")
        self.owner = self.row.owner or table.owner_of(self.wanted)
        columns = differing(table, self.wanted, self.stored, known.info.stamped) if self.stored else None
        if table.kind is Kind.DERIVED:
            return self._of_derived_table(columns)
        self.source = known.digests.source(self.wanted)
        self.agreement = self._assumed_agreement()
        if self._has_gone(self.owner):
            return self._without_account()
        if columns == []:
            return self._found(Outcome.SAME, self.row.remark, self._agreed(self.stored))
        if self.agreement.mark == Mark.ACCOUNT_GONE and not self.stored:
            if self.agreement.source == self.source:
                return self._gone_with_account()
            self.agreement = NO_AGREEMENT
        return self._of_moved_table(columns or [])

    def _of_derived_table(self, columns: list[str] | None) -> Finding:
        if self._has_gone(self.owner):
            if self.stored and not self.unit.ask("has objects", self.owner):
                return self._drift(None, ACCOUNT_GONE, NO_AGREEMENT)
            return self._found(Outcome.EXPECTED, ACCOUNT_GONE)
        if columns == []:
            return self._found(Outcome.SAME, self.row.remark)
        if note := self._review():
            return self._found(note.outcome, note.reason) if note.outcome is not Outcome.CONFLICT else self._ask(note)
        self.source = self.known.digests.source(self.wanted)
        after = self._taking(columns := self._differing())
        return self._drift(after, _differs_in(columns) or self.row.remark, self._agreed(after, is_inserted=True))

    def _of_moved_table(self, columns: list[str]) -> Finding:
        known, stored, phase = self.known, self.stored, self.known.phase
        was_cleared = bool(stored and self.agreement.filled > 0 and self.agreement.filled & ~filled_columns(stored))
        row = known.digests.row(stored)
        situation = situation_of(self.agreement, self.source, row, was_cleared=was_cleared)
        rule = rule_for(situation, phase)
        if situation is Situation.NEITHER_CHANGED and known.info.triggers:
            return self._found(Outcome.EXPECTED, f"a trigger sets {', '.join(columns)}")
        if rule is Rule.KEEP:
            return self._kept(columns) if stored else self._deleted_after_cut_over()
        if stored and self._is_own_row() and self._has_gone(former := known.table.owner_of(stored)):
            self.owner = former  # The next comparison inserts the new owner's row.
            return self._drift(None, ACCOUNT_GONE, NO_AGREEMENT)

        is_row_unchanged = situation in (Situation.SOURCE_CHANGED, Situation.NEITHER_CHANGED)
        merged = self._merged(columns, is_row_unchanged)
        if self._is_ahead(merged, rule):
            return self._found(Outcome.EXPECTED, _ahead_in(columns), self._behind(stored, is_row_unchanged))
        unreviewed = self.wanted
        if note := self._review():
            return self._noted(note)
        if self.wanted is not unreviewed:
            merged = self._merged(columns := self._differing(), is_row_unchanged)
            if self._is_ahead(merged, rule):
                return self._noted(Note(_ahead_in(columns)))

        if rule in (Rule.CONFLICT, Rule.STRANDED):
            return self._ask(Note(f"{situation.value}: {_differs_in(columns)}" if stored else self._why(situation)))
        if merged.disputed:
            asked = self._ask(Note(_differs_in(merged.disputed)), merged)
            if asked.outcome is not Outcome.EXPECTED or not merged.source:
                return asked
            # A settlement is of the disputed columns. It must not hide what the rules decide about the others.
            merged = Merged(merged.source, [*merged.row, *merged.disputed], [])
            is_row_unchanged = False
        after = self._taking(merged.source)
        agreed = self._behind(after, is_row_unchanged) if merged.row else self._agreed(after, is_inserted=not stored)
        found = self._drift(after, _differs_in(merged.source) or self.row.remark, agreed)
        found.reason_once_repaired = _ahead_in(merged.row) or self.row.remark
        return found

    def _assumed_agreement(self) -> Agreement:
        agreed_at = self.known.agreed_at
        if (
            agreed_at
            and self.agreement.source in (ABSENT, UNKNOWN)
            and max(o.uploaded for o in self.unit.objects) < agreed_at
        ):
            return Agreement(self.source, UNKNOWN, filled=filled_columns(self.wanted))
        return self.agreement

    def _merged(self, columns: list[str], is_row_unchanged: bool) -> Merged:
        if not self.stored:
            return Merged([], [], [])
        table = self.known.table
        is_set_by_trigger = bool(
            is_row_unchanged and table.timestamp and self.known.info.has_trigger_on(table.timestamp)
        )
        history = History(self.known.phase, is_row_unchanged, self.agreement.filled, not is_set_by_trigger)
        return merge(table, self.wanted, self.stored, columns, history)

    def _is_ahead(self, merged: Merged, rule: Rule) -> bool:
        if not merged.row or merged.source or merged.disputed or rule is Rule.CONFLICT:
            return False
        # An app may go on writing an object after cut-over, with a copy of a count that it keeps in D1.
        column = self.known.table.column
        return rule is not Rule.STRANDED or all(column[name].merge is Merge.COUNTER for name in merged.row)

    def _review(self) -> Note | None:
        """Asks the mapping before its row is written. What it amends becomes the row that is wanted."""
        if not self.row.before_write:
            return None
        table, asked = self.known.table, dict(self.unit.asked)
        review = self.row.before_write(table.named(self.stored) if self.stored else None)
        if isinstance(review, Note):
            return review
        if not review:
            self._asked_before_review = asked
            return None
        self.wanted = table.record({**self.row.values, **review})
        if self.stored and not self._differing():
            return Note(f"{', '.join(review)} cannot be trusted yet")
        self.unit.is_cacheable = False
        return None

    def _noted(self, note: Note) -> Finding:
        if note.outcome is Outcome.CONFLICT:
            return self._ask(note)
        is_frozen = self.known.phase is Phase.CUT_OVER
        return self._found(note.outcome, note.reason, self._accepted() if is_frozen else None)

    def _kept(self, columns: list[str]) -> Finding:
        is_frozen = self.known.phase is Phase.CUT_OVER
        return self._found(Outcome.EXPECTED, "the object is frozen" if is_frozen else _ahead_in(columns))

    def _deleted_after_cut_over(self) -> Finding:
        found = self._ask(Note(Situation.ROW_WENT.value))
        found.is_loss = self.agreement.row != ABSENT and found.outcome is not Outcome.EXPECTED
        found.outcome, found.reason, found.agreement = Outcome.EXPECTED, "the object is frozen", self._accepted()
        return found

    def _has_gone(self, owner: Any) -> bool:
        accounts = self.unit.lookups.catalogue.accounts
        if accounts is None or not (isinstance(owner, str) and owner):
            return False
        if self.unit.objects[0].key.startswith(owner) and accounts.is_scope(owner):
            return self.unit.lookups.state.is_being_erased(owner)
        return not self.unit.ask("alive", owner)

    def _is_own_row(self) -> bool:
        return self.agreement.is_ours and self.agreement.row == self.known.digests.row(self.stored)

    def _without_account(self) -> Finding:
        gone = Agreement(self.source, ABSENT, Mark.ACCOUNT_GONE)
        if self.stored:
            if self._is_own_row():
                return self._drift(None, ACCOUNT_GONE, gone)
            return self._found(Outcome.EXPECTED, ACCOUNT_GONE)
        if self.agreement:
            return self._found(Outcome.EXPECTED, ACCOUNT_GONE, gone)
        is_needed = self.known.table.may_precede_account and self.known.phase in (Phase.DUAL_WRITE, Phase.CUT_OVER)
        if is_needed and not self.unit.ask("erased", self.owner):
            return self._ask(Note("its account has no object: it has gone, or has yet to write one"))
        return self._found(Outcome.EXPECTED, ACCOUNT_GONE)

    def _gone_with_account(self) -> Finding:
        if self.known.table.returns_with_account and self.known.phase is not Phase.CUT_OVER:
            return self._ask(Note("it went with its account, which has an object again"))
        return self._found(Outcome.EXPECTED, "it went with its account")

    def _why(self, situation: Situation) -> str:
        return "the object has no row" if situation is Situation.SOURCE_CHANGED else situation.value

    def _differing(self) -> list[str]:
        return differing(self.known.table, self.wanted, self.stored, self.known.info.stamped) if self.stored else []

    def _taking(self, columns: list[str]) -> Record:
        """A trigger may keep a time that comes with the write, so the source's goes along."""
        table, stamped = self.known.table, self.known.info.stamped
        times = (
            [name for name, new in table.named(self.wanted).items() if new and name.lower() in stamped]
            if stamped
            else []
        )
        return taking(table, self.wanted, self.stored, [*columns, *times], self.now)

    def _agreed(self, row: Record | None, *, is_inserted: bool = False) -> Agreement:
        """The source and this row belong together."""
        mark = Mark.OURS if is_inserted or self._is_own_row() else Mark.NONE
        return Agreement(self.source, self.known.digests.row(row), mark, self.unit.version(), filled_columns(row))

    def _behind(self, row: Record | None, is_row_unchanged: bool) -> Agreement:
        """The row has all that it may take from this source, and still differs."""
        if is_row_unchanged:
            return self._agreed(row)
        return Agreement(self.source, UNKNOWN, filled=self.agreement.filled | filled_columns(row))

    def _accepted(self) -> Agreement:
        """D1 stands as it is, whatever this source says."""
        if not self.stored:
            return Agreement(self.source, ABSENT)
        return Agreement(self.source, UNKNOWN, filled=filled_columns(self.wanted) | filled_columns(self.stored))

    def _found(self, outcome: Outcome, reason: str | None, agreement: Agreement | None = None) -> Finding:
        if outcome is Outcome.SAME and reason:
            outcome = Outcome.EXPECTED
        if agreement is None:
            is_first_sight = self.stored and not self.agreement and self.known.table.kind is Kind.MOVED
            agreement = (
                Agreement(UNKNOWN, UNKNOWN, filled=filled_columns(self.stored)) if is_first_sight else self.agreement
            )
        return Finding(outcome, self.unit.shard, self.unit.objects[0].key, self.key, reason, agreement=agreement)

    def _change(self, after: Record | None, agreement: Agreement) -> Change:
        owner = self.owner if isinstance(self.owner, str) else None
        return Change(self.key, self.stored, after, self.unit.shard, owner, agreement, self.agreement)

    def _drift(self, after: Record | None, reason: str | None, agreement: Agreement) -> Finding:
        outcome = Outcome.EXTRA if after is None else Outcome.DIFFERENT if self.stored else Outcome.MISSING
        if self._asked_before_review is not None:  # Once the row is written, what its review looked at matters no more.
            self.unit.asked = self._asked_before_review
        found = self._found(outcome, reason)
        found.change, found.wanted = self._change(after, agreement), self.wanted
        found.reason_once_repaired = self.row.remark
        return held(self.known, found)

    def _ask(self, note: Note, merged: Merged | None = None) -> Finding:
        """For a person to settle."""
        table, columns = self.known.table, self._differing()
        is_stranded = self.known.phase is Phase.CUT_OVER and table.kind is Kind.MOVED
        self.source = self.source if table.kind is Kind.MOVED else self.known.digests.source(self.wanted)
        if self.stored and not is_stranded:
            positions = [table.names.index(name) for name in (merged.disputed if merged else columns)]
            sides: object = [(self.wanted[position], self.stored[position]) for position in positions]
        else:
            sides = self.wanted
        conflict = conflict_id(table.name, self.key, sides)
        if conflict in self.known.settled:
            return self._found(Outcome.EXPECTED, SETTLED, self._accepted() if table.kind is Kind.MOVED else None)
        # If the table goes back, the app may have changed or deleted this row since the object was written.
        doubt = Agreement(UNKNOWN, UNKNOWN, filled=EVERY_COLUMN) if is_stranded else None
        found = self._found(Outcome.STRANDED if is_stranded else Outcome.CONFLICT, note.reason, doubt)
        after = self._taking([*merged.source, *merged.disputed] if merged else columns)
        found.conflict, found.wanted = conflict, self.wanted
        found.change = self._change(after, self._behind(after, False) if merged and merged.row else self._agreed(after))
        found.reason_once_repaired = _ahead_in(merged.row if merged else []) or self.row.remark
        return found


def compare_sourceless(known: TableState, shard: str, stored: Record, agreement: Agreement, now: int) -> Finding:
    """A row that no object calls for."""
    table, key = known.table, known.table.key_of(stored)
    found = Finding(Outcome.EXPECTED, shard, key=key, agreement=agreement)
    if table.expiry and table.expiry.is_near(table.named(stored)[table.expiry.column], now):
        found.reason = EXPIRING
        return found
    situation, rule = Situation.SOURCE_WENT, Rule.TO_D1
    only_in_d1 = NO_AGREEMENT if known.phase is Phase.CUT_OVER else Agreement(ABSENT, UNKNOWN)
    if table.kind is Kind.MOVED:
        situation = situation_of(agreement, ABSENT, known.digests.row(stored))
        rule = rule_for(situation, known.phase)
        if table.outlives_objects and known.phase is not Phase.CUT_OVER:
            rule, only_in_d1 = Rule.KEEP, agreement._replace(source=ABSENT) or only_in_d1
    if rule is Rule.KEEP:
        found.reason, found.agreement = Situation.ROW_APPEARED.value, only_in_d1
        return found
    if None in key:
        found.outcome, found.reason = Outcome.INVALID, "the row's key is NULL"
        found.conflict = conflict_id(table.name, stored)
    else:
        owner = owner if isinstance(owner := table.owner_of(stored), str) else None
        found.change = Change(key, stored, None, shard, owner, earlier=agreement)
        found.outcome, found.reason = Outcome.EXTRA, situation.value
    if rule is Rule.CONFLICT and found.change:
        found.outcome, found.conflict = Outcome.CONFLICT, conflict_id(table.name, key, None, stored)
        found.agreement = agreement or only_in_d1
    if found.conflict in known.settled:
        return Finding(Outcome.EXPECTED, shard, key=key, reason=SETTLED, agreement=only_in_d1)
    return held(known, found) if found.outcome is Outcome.EXTRA else found


def held(known: TableState, drift: Finding) -> Finding:
    """Drift is a conflict while the table is on hold."""
    if known.hold and drift.change:
        drift.conflict = change_id(known.table, drift)
        is_settled = drift.conflict in known.settled
        drift.outcome, drift.reason = (Outcome.EXPECTED, SETTLED) if is_settled else (Outcome.CONFLICT, known.hold)
    return drift


def _differs_in(columns: list[str]) -> str:
    return f"differs in {', '.join(columns)}" if columns else ""


def _ahead_in(columns: list[str]) -> str:
    return f"D1 is ahead in {', '.join(columns)}" if columns else ""
