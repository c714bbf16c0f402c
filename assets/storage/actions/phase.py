"""Recording a phase: after catching up, into `cut-over` through the gate, and out of it after writing back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from assets.storage.actions.carrying import Written
from assets.storage.actions.gate import DERIVED, Gate, try_gate
from assets.storage.actions.switching import rows_without_way_back, unfit_for_switching
from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.actions.write_back import WriteBackRequest, with_siblings, write_back
from assets.storage.apply import records
from assets.storage.apply.writer import Writer, open_writer
from assets.storage.catalogue import Catalogue, Kind, Outcome, Phase, Table
from assets.storage.changes import Counts
from assets.storage.preflight import usable_tables
from assets.storage.state.verdicts import FOR_A_PERSON, OUT_OF_PARITY, UNRESOLVED
from resources.errors import StoreError, UsageError
from resources.services import Services

_MAY_HOLD_D1S_OWN = (Outcome.CONFLICT, Outcome.STRANDED, Outcome.UNREADABLE)


@dataclass(frozen=True)
class LeftBehind:
    """A table's unresolved findings, masked. They can be millions, so each is described only when it is read."""

    catalogue: Catalogue
    report: TableReport

    def __iter__(self) -> Iterator[dict[str, str]]:
        findings = self.report.comparison.every(*UNRESOLVED)
        return (finding.describe(self.catalogue, self.report.table) for finding in findings)

    def __len__(self) -> int:
        comparison = self.report.comparison
        packed = (shard.further[outcome] for shard in comparison.shards.values() for outcome in UNRESOLVED)
        return len(comparison.having(*UNRESOLVED)) + sum(packed)


@dataclass
class PhaseChange:
    phase: Phase
    changed: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Derived tables, which cannot be cut over.
    caught_up: dict[str, Counts] = field(default_factory=dict)
    written_back: dict[str, Written] = field(default_factory=dict)
    closed_gates: list[Gate] = field(default_factory=list)
    only_in_d1: dict[str, list[str]] = field(default_factory=dict)  # By table: masked keys that R2 does not have.
    left_behind: dict[str, LeftBehind] = field(default_factory=dict)  # By table: what does not agree.
    gaps: dict[str, list[str]] = field(default_factory=dict)  # By table: what a forced cut-over never matched.
    compared: dict[str, TableReport] = field(default_factory=dict)
    refusal: str | None = None

    def to_json(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("changed", "left_out", "only_in_d1", "gaps")}
        return plain | {
            "left_behind": {name: iter(rows) for name, rows in self.left_behind.items()},
            "phase": self.phase.value,
            "caught_up": {name: vars(counts) for name, counts in self.caught_up.items()},
            "written_back": {name: vars(written) for name, written in self.written_back.items()},
            "closed_gates": {gate.table.name: gate.to_json() for gate in self.closed_gates},
        }


def change_phase(
    services: Services, catalogue: Catalogue, tables: Sequence[Table], phase: Phase, *, force: bool, run_id: str
) -> PhaseChange:
    """All of the tables change, or none. One that is already in the phase keeps its count of days."""
    result, tables = PhaseChange(phase), usable_tables(services, tables)
    if phase is Phase.CUT_OVER:
        result.left_out = [table.name for table in tables if table.kind is Kind.DERIVED]
        if not (tables := [table for table in tables if table.kind is Kind.MOVED]):
            result.refusal = f"Nothing can be cut over: {DERIVED}."
            return result
    with open_writer(services, catalogue, with_siblings(services, catalogue, tables), run_id, "phase change") as writer:
        state = writer.state
        moving = [table for table in tables if state[table].phase is not phase or state[table].hold]
        changing = _Changing(services, catalogue, writer, result)
        result.refusal = changing.prepare(moving, force=force)
        if moving and not result.refusal:
            changing.record(moving)
    moved = (
        each for each in result.compared.values() if each.table.kind is Kind.MOVED and each.phase is not Phase.NONE
    )
    result.left_behind = {report.table.name: left for report in moved if (left := LeftBehind(catalogue, report))}
    return result


@dataclass
class _Changing:
    services: Services
    catalogue: Catalogue
    writer: Writer
    result: PhaseChange

    def prepare(self, tables: Sequence[Table], *, force: bool) -> str | None:
        """Returns the refusal, if there is one."""
        phase, moved = self.result.phase, [table for table in tables if table.kind is Kind.MOVED]
        if phase is Phase.CUT_OVER:
            return self._force_cut_over(tables) if force else self._pass_gate(tables)
        if phase is Phase.SWITCHING and (unfit := unfit_for_switching([self.writer.state[t] for t in moved])):
            return unfit
        steps = [self._leave_d1_behind] if phase is Phase.R2_ONLY else [self._write_back, self._catch_up]
        for step in steps + [self._try_way_back] * (phase is Phase.SWITCHING):
            if (refusal := step(tables)) and not force:
                return refusal
        return None

    def record(self, tables: Sequence[Table]) -> None:
        state, unknown = self.writer.state, self._in(tables, Phase.NONE)
        records.claim(self.writer.lease, [state[table] for table in unknown])
        agreed_until = {name: report.comparison.agreed_until for name, report in self.result.compared.items()}
        records.record_phase(self.writer.lease, [state[table] for table in tables], self.result.phase, agreed_until)
        self.result.changed = [table.name for table in tables]
        # A table with no phase is never written, so it can catch up only now.
        late = unknown if self.result.phase in (Phase.DUAL_WRITE, Phase.SWITCHING) else []
        self._sync(Mode.BACKFILL, late)
        self._sync(Mode.CHECK, [table for table in tables if table not in late])

    def _pass_gate(self, tables: Sequence[Table]) -> str | None:
        if not tables:
            return None
        report = try_gate(self.services, self.catalogue, tables, self.writer.run_id, self.writer)
        self.result.compared |= {compared.table.name: compared for compared in report.compared}
        self.result.closed_gates = [gate for gate in report.gates if not gate.is_open]
        names = ", ".join(gate.table.name for gate in self.result.closed_gates)
        return f"The gate is closed for {names}. Clear what blocks it, or add --force." if names else None

    def _force_cut_over(self, tables: Sequence[Table]) -> str | None:
        unknown = self._in(tables, Phase.NONE)
        compared = self._sync(Mode.CHECK, unknown) + self._sync(Mode.CATCH_UP, [t for t in tables if t not in unknown])
        self.result.gaps = {report.table.name: report.parity.gaps for report in compared if report.parity.gaps}
        return None

    def _write_back(self, tables: Sequence[Table]) -> str | None:
        """The app is about to read the store again, so that must have all that D1 has."""
        if not (leaving := [t for t in self._in(tables, Phase.CUT_OVER, Phase.SWITCHING) if t.kind is Kind.MOVED]):
            return None
        self._sync(Mode.CATCH_UP, self._in(leaving, Phase.SWITCHING))
        request = WriteBackRequest(tables=leaving, run_id=self.writer.run_id)
        try:
            report = write_back(self.services, self.catalogue, request, self.writer)
        except (UsageError, StoreError) as error:  # As with a token that can only read.
            failure: str | None = str(error)
        else:
            self.result.compared |= report.compared
            self.result.written_back = {name: each for name, each in report.tables.items() if any(vars(each).values())}
            if not (failure := report.failure):
                return None
        self._list_only_in_d1(self._sync(Mode.CHECK, leaving, is_summary=False))
        return f"{failure} Put that right, or add --force to go back with the store as it is."

    def _leave_d1_behind(self, tables: Sequence[Table]) -> str | None:
        live = [t for t in tables if t.kind is Kind.MOVED and self.writer.state[t].phase.is_read_from_d1]
        reports = self._sync(Mode.CHECK, live, is_summary=False)
        self._list_only_in_d1(reports)
        counts = {
            report.table.name: len({*report.comparison.ahead, *report.comparison.having(*_MAY_HOLD_D1S_OWN)})
            for report in reports
        }
        if lacking := ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count):
            return (
                f"D1 holds changes that the store lacks, or that are in conflict with it ({lacking}). "
                "Run `edgekeeper write-back` and settle what it leaves, or add --force."
            )
        return None

    def _catch_up(self, tables: Sequence[Table]) -> str | None:
        phases = [Phase.R2_ONLY] + [Phase.DUAL_WRITE] * (self.result.phase is Phase.SWITCHING)
        reports = self._sync(Mode.CATCH_UP, self._in(tables, *phases))
        if self.result.phase is Phase.SWITCHING:
            reports += self._sync(Mode.CHECK, self._in(tables, Phase.NONE))
        if behind := [report for report in reports if report.table.kind is Kind.MOVED and not report.parity.holds]:
            states = "; ".join(f"{report.table.name}: {report.parity.describe(OUT_OF_PARITY)}" for report in behind)
            return (
                f"An app that reads D1 first would not find what R2 has ({states}). "
                "Run `edgekeeper reconcile` and put right what it reports, or add --force."
            )
        return None

    def _try_way_back(self, tables: Sequence[Table]) -> str | None:
        state = self.writer.state
        moved = with_siblings(self.services, self.catalogue, [table for table in tables if table.kind is Kind.MOVED])
        reports = [self.result.compared[table.name] for table in moved if table.name in self.result.compared]
        if unsettled := [report for report in reports if report.parity.count(FOR_A_PERSON)]:
            name, found = unsettled[0].table.name, unsettled[0].parity.describe(FOR_A_PERSON)
            return f"The two sides of {name} do not agree: {found}. See `edgekeeper diff {name}`, or add --force."
        for known, row, cause in rows_without_way_back(self.services, self.catalogue, state, [state[t] for t in moved]):
            key = ", ".join(self.catalogue.mask_row_key(known.table, known.table.key_of(row)))
            return f"Row {key} of {known.table.name} could not be written back: {cause}. Mend that, or add --force."
        return None

    def _list_only_in_d1(self, reports: Sequence[TableReport]) -> None:
        for report in reports:
            new = [finding for finding in report.comparison.ahead if not finding.source]
            self.result.only_in_d1[report.table.name] = [f.describe(self.catalogue, report.table)["row"] for f in new]

    def _sync(self, mode: Mode, tables: Sequence[Table], *, is_summary: bool = True) -> list[TableReport]:
        if not tables:
            return []
        request = SyncRequest(mode=mode, tables=tables, is_summary=is_summary, run_id=self.writer.run_id)
        report = sync(self.services, self.catalogue, request, self.writer)
        self.result.compared |= report.cascaded_into | report.tables
        self.result.caught_up |= {name: each.counts for name, each in report.tables.items() if each.counts.total}
        return list(report.tables.values())

    def _in(self, tables: Sequence[Table], *phases: Phase) -> list[Table]:
        return [table for table in tables if self.writer.state[table].phase in phases]
