"""A row that an object calls for, beside the stored row, and the findings that can be made of the two."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from assets.storage.agreement import ABSENT, EVERY_COLUMN, UNKNOWN, Agreement, Mark, filled_columns
from assets.storage.catalogue import Kind, Note, Outcome, Phase, Row
from assets.storage.catalogue.schema import Key, Record
from assets.storage.changes import Action, Change
from assets.storage.compare.conflicts import SETTLED, conflict_id, unless_held
from assets.storage.compare.lookups import LookupKey
from assets.storage.compare.unit import TrackedUnit
from assets.storage.findings import Finding
from assets.storage.introspection import folded
from assets.storage.plan.merge import Merged, differing, taking
from assets.storage.state.state import TableState


class Sides(Struct):
    known: TableState
    unit: TrackedUnit
    row: Row  # As the mapping gave it.
    wanted: Record  # As it would be stored.
    key: Key
    key_digest: Callable[[Key], str]
    stored: Record | None
    agreement: Agreement
    now: int
    owner: Any = None
    _source: str = ""
    _amendment: str | None = None  # Why the row that is written will differ from its source.
    _asked_before_write: dict[LookupKey, Any] | None = None

    @property
    def source(self) -> str:
        """The digest of what the source calls for, before `before_write` amends it."""
        self._source = self._source or self.known.digests.source(self.wanted)
        return self._source

    @property
    def is_cut_over(self) -> bool:
        return self.known.phase is Phase.CUT_OVER and self.known.table.kind is Kind.MOVED

    @property
    def is_as_we_wrote_it(self) -> bool:
        return self.agreement.is_ours and self.agreement.row == self.known.digests.row(self.stored)

    def differing(self) -> list[str]:
        return differing(self.known.table, self.wanted, self.stored, self.known.info.stamped) if self.stored else []

    def taking(self, columns: list[str]) -> Record:
        """The row with the source's values in these columns. A trigger may keep a time that comes with the write."""
        table, stamped = self.known.table, self.known.info.stamped
        if not self.stored:
            return table.with_time(self.wanted, self.now)
        times = [
            name
            for name, new in zip(table.names, self.wanted, strict=True)
            if stamped and new and folded(name) in stamped
        ]
        return taking(table, self.wanted, self.stored, [*columns, *times], self.now)

    def ask_before_write(self) -> Note | None:
        """The mapping's objection to the write, if it has one. What it amends becomes the row that is wanted."""
        if not self.row.before_write:
            return None
        table, asked = self.known.table, dict(self.unit.asked)
        answer = self.row.before_write(table.named(self.stored) if self.stored else None)
        if isinstance(answer, Note):
            return answer
        if not answer:
            self._asked_before_write = asked
            return None
        given = self.wanted
        amended = self.known.fit.record({**self.row.values, **answer})
        self._source, self.wanted = self.source, self.known.fit.spelled_as(amended, self.stored)
        doubt = f"{', '.join(answer)} cannot be trusted yet"
        if self.stored and not self.differing():
            return Note(doubt)
        self.unit.is_cacheable, self._amendment = False, doubt if self.wanted != given else None
        return None

    def agreeing(self, row: Record | None, *, is_inserted: bool = False) -> Agreement:
        """The source and this row belong together."""
        mark = Mark.OURS if is_inserted or self.is_as_we_wrote_it else Mark.NONE
        return Agreement(self.source, self.known.digests.row(row), mark, self.unit.version(), filled_columns(row))

    def merged_into(self, row: Record | None, *, is_row_unchanged: bool) -> Agreement:
        """The row has all that it may take from this source, and still differs."""
        if is_row_unchanged:
            return self.agreeing(row)
        return Agreement(self.source, UNKNOWN, filled=self.agreement.filled | filled_columns(row))

    def keeping_d1(self) -> Agreement:
        """D1 stands as it is, whatever this source says."""
        if not self.stored:
            return Agreement(self.source, ABSENT)
        return Agreement(self.source, UNKNOWN, filled=filled_columns(self.wanted) | filled_columns(self.stored))

    def found(self, outcome: Outcome, reason: str | None, agreement: Agreement | None = None) -> Finding:
        """Without `agreement` the present one stands. A row that has none is at least recorded as seen."""
        if outcome is Outcome.SAME and reason:
            outcome = Outcome.EXPECTED
        if agreement is None:
            agreement = self.agreement
            if self.stored and not agreement and self.known.table.kind is Kind.MOVED:
                agreement = Agreement(UNKNOWN, UNKNOWN, filled=filled_columns(self.stored))
        found = Finding(outcome, self.unit.shard, self.unit.objects[0].key, self.key, reason, agreement=agreement)
        found.source_digest = "" if outcome is Outcome.SAME else self.source
        return found

    def ahead(self, found: Finding) -> Finding:
        """Marks it for write-back. A row that the mapping would not let be written has not been deleted by the app."""
        is_unwanted = not self.stored and self.row.before_write and isinstance(self.row.before_write(None), Note)
        if self.known.table.kind is Kind.MOVED and not is_unwanted:
            found.ahead = Action.UPDATE if self.stored else Action.DELETE
        return found

    def drift(self, after: Record | None, reason: str | None, agreement: Agreement) -> Finding:
        """`after` repairs it, and `agreement` then holds."""
        if self._asked_before_write is not None:  # Once the row is written, what that looked at matters no more.
            self.unit.asked = self._asked_before_write
        outcome = Outcome.EXTRA if after is None else Outcome.DIFFERENT if self.stored else Outcome.MISSING
        found = self.found(outcome, reason)
        found.change, found.wanted = self._change(after, agreement), self.wanted
        found.reason_once_repaired = self._amendment or self.row.remark
        return unless_held(self.known, found)

    def for_a_person(self, reason: str, merged: Merged | None = None) -> Finding:
        """A conflict, or after cut-over a stranded object. With `merged`, only about the disputed columns."""
        table, columns = self.known.table, self.differing()
        sides: object = self.wanted  # After cut-over the app changes its rows freely, so the id must not follow them.
        if self.stored and not self.is_cut_over:
            positions = [table.names.index(name) for name in (merged.disputed if merged else columns)]
            sides = [(self.wanted[position], self.stored[position]) for position in positions]
        if (conflict := conflict_id(table.name, self.key, sides)) in self.known.settled:
            is_moved = table.kind is Kind.MOVED
            return self.ahead(self.found(Outcome.EXPECTED, SETTLED, self.keeping_d1() if is_moved else None))
        if self.is_cut_over:
            # If the table goes back, the app may have changed or deleted this row since the object was written.
            found = self.found(Outcome.STRANDED, reason, Agreement(UNKNOWN, UNKNOWN, filled=EVERY_COLUMN))
        else:
            found = self.found(Outcome.CONFLICT, reason)
        after = self.taking([*merged.source, *merged.disputed] if merged else columns)
        kept = merged.row if merged else []
        agreement = self.merged_into(after, is_row_unchanged=False) if kept else self.agreeing(after)
        found.conflict, found.wanted, found.change = conflict, self.wanted, self._change(after, agreement)
        found.reason_once_repaired = ahead_in(kept) or self.row.remark
        return found

    def _change(self, after: Record | None, agreement: Agreement) -> Change:
        owner = self.owner if isinstance(self.owner, str) else None
        place = self.unit.shard, self.key_digest(self.key)
        return Change(self.key, self.stored, after, place, owner, agreement, self.agreement)


def differs_in(columns: list[str]) -> str:
    return f"differs in {', '.join(columns)}" if columns else ""


def differing_columns(reason: str) -> list[str]:
    """Those that `differs_in` has named in a finding's reason."""
    names = reason.partition("differs in ")[2]
    return names.split(", ") if names else []


def ahead_in(columns: list[str]) -> str:
    return f"D1 is ahead in {', '.join(columns)}" if columns else ""
