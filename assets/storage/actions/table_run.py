"""One table's part in a run: what it has found and done so far, and what it must compare again."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Self

import sqlalchemy as sa

from assets.storage.actions.written import WrittenRows
from assets.storage.agreement import Place
from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.changes import OR_ANOTHER_ROW, Applied, Change, Counts
from assets.storage.compare.conflicts import SETTLED, change_id
from assets.storage.findings import CHANGED_MEANWHILE, DRIFT, Comparison, Finding
from assets.storage.plan.changes import Mode, to_act_on
from assets.storage.state.agreements import Revision
from assets.storage.state.brake_counts import BRAKE_COUNTS
from assets.storage.state.clean_days import record_compared
from assets.storage.state.differences import store_differences
from assets.storage.state.notices import clear_notices
from assets.storage.state.ownership import update_tracking
from assets.storage.state.run_counts import record_counts
from assets.storage.state.state import REFUSALS, TableState
from assets.storage.state.verdicts import OUT_OF_PARITY, Parity, store_verdicts
from resources.database.paging import in_pages
from resources.database.statements import Statement, among, insert_rows

_MAY_BE_HALF_WRITTEN = (Outcome.CONFLICT, Outcome.STRANDED)
_LEFT_OUT = "the database leaves it out without an error: a trigger may, or an ON CONFLICT clause"


@dataclass
class TableReport:
    table: Table
    phase: Phase
    comparison: Comparison
    parity: Parity  # Of the whole table, with the shards that this run left out.
    counts: Counts  # In a dry run, what would be.
    objection: str | None  # The brake's.
    written: WrittenRows = field(default_factory=WrittenRows)


class TableRun:
    def __init__(self, known: TableState, comparison: Comparison, mode: Mode) -> None:
        self.known, self.table, self.phase, self.comparison = known, known.table, known.phase, comparison
        self.fresh = list(comparison.shards)  # The shards of the last pass.
        self.planned: list[Finding] = []
        self.counts, self._rows = Counts(), WrittenRows()
        self.inserted: set[Key] = set()
        self.has_made_room = False
        # The brake's.
        self.objection: str | None = None
        self.counted: set[Key] = set()
        self.counted_earlier: int | None = None  # By other runs.
        self.planned_cascade = 0
        self.is_confirmed = self.are_prior_rows_confirmed = False

        self._mode, self._is_live = mode, known.phase.is_read_from_d1
        self._stored_refusals = dict(known.refusals)
        self._delete_candidates: set[Key | None] = set()
        self._sent: list[Finding] = []
        self._misses: Counter[str] = Counter()
        self._repaired_shards: set[str] = set()
        # An app that has made one of its two writes leaves no time to show how recent that was.
        doubtful = comparison.having(Outcome.EXTRA, *_MAY_BE_HALF_WRITTEN) if self._is_live else ()
        # Where reads lag, the second look is a later run's, and another in this one would only cost requests.
        self._lags = bool(known.traits.settling_ms)
        self._again = set() if self._lags else {finding.shard for finding in doubtful}
        self._confirms_deletes = self._checks_writes = not self._lags  # Each by a further pass.
        self.written: set[Place] = set()  # Kept only where reads lag.
        self._review()

    def go_on(self, more: Comparison) -> Self:
        """With further shards, which are compared for the first time."""
        self.comparison.shards |= more.shards
        self.fresh = list(more.shards)
        self.inserted = self.inserted if self._again else set()
        self._again |= {found.shard for found in more.having(Outcome.EXTRA, *_MAY_BE_HALF_WRITTEN) if self._is_live}
        self._review()
        return self

    def take(self, later: Comparison) -> None:
        self.comparison.update(later)
        self.fresh = list(later.shards)
        self._again |= {
            found.shard for found in later.having(*_MAY_BE_HALF_WRITTEN) if found.is_moving and self._is_live
        }
        self._review()

    def revisions(self, *, is_leased: bool) -> list[Revision]:
        """The agreements that the last pass has found. Only a writer can finish an adoption."""
        revisions = []
        for name in self.fresh:
            shard = self.comparison.shards[name]
            revisions += shard.revisions if is_leased or not self.known.adoption(name) else []
            shard.revisions = []
        return revisions

    def plan(self, conflicts: Collection[str], *, is_dry: bool) -> None:
        findings = self.comparison.findings_in(self.fresh if is_dry or self.phase is not Phase.NONE else ())
        is_complete = not self.comparison.having(Outcome.UNREADABLE)
        self.planned = to_act_on(
            findings, self._mode, is_complete=is_complete, inserted=self.inserted, conflicts=conflicts
        )

    def count_as_planned(self) -> dict[Key, Record | None]:
        """For a dry run. Returns the rows as they would be."""
        changes = [found.change for found in self.planned if found.change and not found.is_refused]
        self.counts.add(changes, self.planned_cascade)
        self._rows.add(found for found in self.planned if not found.is_refused)
        self._again.clear()
        self.counted.update([change.key for change in changes if change.counted])
        return {change.key: change.after for change in changes}

    def end_pass(self, *, packs: bool) -> None:
        """What the brake holds adds to what it holds of further shards, so that it asks about all of it at once."""
        held = (found.change for found in self.planned if self.objection)
        self.counted.update([change.key for change in held if change and change.counted])
        self.planned = []
        for name in self.fresh if packs else ():
            self.comparison.shards[name].pack(self.known.refusals.keys())

    def ready_changes(self) -> list[Change]:
        """A row is deleted only if two listings in a row, each begun after the row was read, have no source for it."""
        if self.objection:
            return []
        deletes = [found for found in self.planned if found.change and found.change.after is None]
        unconfirmed = {f for f in deletes if self._confirms_deletes and f.key not in self._delete_candidates}
        self._again |= {found.shard for found in unconfirmed}
        self._delete_candidates = {found.key for found in deletes}
        self._sent = [found for found in self.planned if found not in unconfirmed] if unconfirmed else self.planned
        return [found.change for found in self._sent if found.change]

    def note(self, applied: Applied) -> None:
        done = set(applied.done)
        repaired = [found for found in self._sent if found.change in done]
        for found in [found for found in self._sent if found.change not in done]:
            self._note_failure(found, applied.refused.get(found.change) if found.change else None)
        self.inserted.update([change.key for change in applied.done if change.before is None])
        self.counted.update([change.key for change in applied.done if change.counted])
        shards = {found.shard for found in repaired}
        self._repaired_shards |= {found.shard for found in repaired if found.change and not found.change.is_expiry}
        # The app may have changed the source, and its own row, between our read and our write.
        is_uncertain = self._is_live or self.known.info.triggers
        if self._lags:
            self.written |= {change.place for change in applied.done if change.place}
            self._again |= shards if self.known.info.triggers else set()
        elif self._checks_writes:
            deleted = {found.shard for found in repaired if found.change and found.change.after is None}
            self._again |= shards if is_uncertain else deleted
        self._again |= {change.place[0] for change in applied.incomplete if change.place}
        self.has_made_room = bool(done)
        self.counts.add(applied.done, applied.cascaded.total())
        self._rows.add(repaired)
        self.comparison.count_as_repaired(repaired)
        self.planned, self._sent = [], []  # They would be held while the next shard is compared.

    def shards_to_compare_again(self, has_made_room: bool) -> set[str]:
        again, self._again, self.has_made_room = self._again, set(), False
        if has_made_room:
            again |= {f.shard for f in self.comparison.findings if f.is_refused or f.outcome is Outcome.CONFLICT}
        return set() if self.objection else again

    def conclude(self, catalogue: Catalogue, run_id: str) -> list[Statement]:
        """What any comparison records."""
        for finding in self.comparison.having(*DRIFT, *_MAY_BE_HALF_WRITTEN):
            if finding.is_moving:
                finding.outcome, finding.reason, finding.conflict = Outcome.PENDING, CHANGED_MEANWHILE, None
        return self._record(catalogue, run_id)

    def _record(self, catalogue: Catalogue, run_id: str) -> list[Statement]:
        known, comparison = self.known, self.comparison
        verdicts = comparison.verdicts(catalogue, run_id, known.verdicts, self._repaired_shards, known.problem)
        known.verdicts = known.verdicts | verdicts
        clean = [shard for shard, verdict in verdicts.items() if not (verdict.count(OUT_OF_PARITY) or known.problem)]
        is_evidence = self.phase is Phase.DUAL_WRITE and clean
        evidence = [record_compared(self.table, known.recorded, clean, comparison.started_at)] if is_evidence else []
        listed = store_differences(self.table, known.id, comparison.started_at, comparison.differences())
        cleared = clear_notices(known.services, self.table, verdicts, comparison.started_at)
        return [store_verdicts(known.services, self.table, verdicts), cleared, *listed, *evidence]

    def writers_records(self, run_id: str) -> Iterator[Statement]:
        """What only the holder of the lease records."""
        known, tracking = self.known, self.known.tracking
        if self.counts.total and not self.comparison.is_partial:  # A follower's run goes on, so it keeps the sum.
            yield record_counts(known.services, run_id, self.table, self.counts)
        if tracking and not tracking.is_filled and known.parity.is_filled:
            tracking.is_filled = True
            yield update_tracking(known.id, is_filled=True)
        if self.is_confirmed and not self.objection:
            yield sa.delete(BRAKE_COUNTS).where(BRAKE_COUNTS.c.table_id == known.id)
        if self.are_prior_rows_confirmed and not (self.objection or self.comparison.is_partial) and known.parity.holds:
            yield update_tracking(known.id, has_prior_rows=False)
        current = {finding.conflict for finding in self.comparison.findings} | known.settled
        for name, (shard, _) in list(known.refusals.items()):
            if shard in self.comparison.shards and name not in current and not self.comparison.is_partial:
                del known.refusals[name]
        gone = [(shard, name) for name, (shard, _) in self._stored_refusals.items() if name not in known.refusals]
        for page in in_pages(gone):
            chosen = among([REFUSALS.c.shard, REFUSALS.c.change_id], page)
            yield sa.delete(REFUSALS).where(REFUSALS.c.table_id == known.id, chosen)
        new = known.refusals.items() - self._stored_refusals.items()
        for rows in in_pages([{"shard": shard, "change_id": name, "cause": cause} for name, (shard, cause) in new]):
            yield insert_rows(REFUSALS, rows, table_id=known.id).prefix_with("OR REPLACE")

    def report(self) -> TableReport:
        return TableReport(
            self.table, self.phase, self.comparison, self.known.parity, self.counts, self.objection, self._rows
        )

    def _review(self) -> None:
        self.comparison.question_losses(self.fresh)
        for finding in self.comparison.findings_in(self.fresh) if self.known.refusals else ():
            if finding.outcome in DRIFT and (name := change_id(self.table, finding)) in self.known.refusals:
                self._mark_refused(finding, name)

    def _note_failure(self, finding: Finding, cause: str | None) -> None:
        """With no cause, the app has probably got there first."""
        name = change_id(self.table, finding)
        self._misses[name] += 1
        if not (cause or finding.is_refused):
            self._again.add(finding.shard)
            cause = _LEFT_OUT if self._misses[name] > 1 else None
        if cause and cause.endswith(OR_ANOTHER_ROW):  # It may be a good row, so it stays drift.
            finding.reason = cause
        elif cause:
            self.known.refusals[name] = finding.shard, cause
            if finding.outcome in DRIFT or finding.is_refused:
                self._mark_refused(finding, name)
            else:
                finding.reason = cause

    def _mark_refused(self, finding: Finding, name: str) -> None:
        cause = self.known.refusals[name][1]
        if name in self.known.settled:
            finding.outcome, finding.reason, finding.change = Outcome.EXPECTED, f"{SETTLED}: {cause}", None
        else:
            finding.outcome, finding.reason, finding.is_refused = Outcome.INVALID, cause, True
            if finding.change:
                finding.change.refusal = cause
        finding.conflict = name
