"""What stands between a table and `cut-over`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from assets.checks import as_code
from assets.storage.actions.switching import record_apps_last_write
from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.apply.writer import Writer
from assets.storage.catalogue import Catalogue, Kind, Outcome, Phase, Table
from assets.storage.findings import DRIFT
from assets.storage.state.clean_days import Evidence, read_evidence
from assets.storage.state.phases import PhaseRecord, read_phases
from assets.storage.state.verdicts import OUT_OF_PARITY, Parity
from resources.clock import DAY, HOUR, SECOND, to_iso
from resources.services import Services

CLEAN_DAYS = 7
DERIVED = 'a derived table is ruled by its objects for good: declare it with kind = "moved" if D1 is to take over'


@dataclass(frozen=True)
class Gate:
    table: Table
    phase: Phase
    blockers: list[str]
    earliest: int  # If everything else is put right at once.

    @property
    def is_open(self) -> bool:
        return not self.blockers

    def to_json(self) -> dict[str, Any]:
        return {
            "phase": self.phase.value,
            "open": self.is_open,
            "blockers": self.blockers,
            "earliest": to_iso(self.earliest),
        }


@dataclass(frozen=True)
class GateReport:
    gates: list[Gate]
    left_out: list[str]  # Derived tables.
    compared: list[TableReport]

    @property
    def is_open(self) -> bool:
        return bool(self.gates) and all(gate.is_open for gate in self.gates)

    def to_json(self) -> dict[str, Any]:
        tables = {gate.table.name: gate.to_json() for gate in self.gates}
        return {"open": self.is_open, "tables": tables, "left_out": self.left_out}


def try_gate(
    services: Services, catalogue: Catalogue, tables: Sequence[Table], run_id: str, writer: Writer | None = None
) -> GateReport:
    """By a comparison made now, which reads every object. Derived tables are left out, unless there are no others."""
    moved = [table for table in tables if table.kind is Kind.MOVED]
    request = SyncRequest(mode=Mode.CHECK, tables=moved or tables, cached=False, is_summary=True, run_id=run_id)
    report = sync(services, catalogue, request, writer)
    record_apps_last_write(services, catalogue, report)
    compared = list(report.tables.values())
    left_out = [table.name for table in tables if moved and table not in moved]
    return GateReport(gates(services, [report.parity for report in compared]), left_out, compared)


def gates(services: Services, parities: Sequence[Parity]) -> list[Gate]:
    tables = [parity.table for parity in parities]
    phases = read_phases(services, tables)
    evidence = read_evidence(services, tables, phases)
    now, quiet_ms = services.now(), services.settings.storage.quiet_seconds * SECOND
    return [_gate(each, phases[each.table.name], evidence[each.table.name], now, quiet_ms) for each in parities]


def _gate(parity: Parity, recorded: PhaseRecord, evidence: Evidence, now: int, quiet_ms: int) -> Gate:
    table, phase = parity.table, recorded.phase
    blockers = [DERIVED] if table.kind is Kind.DERIVED else []
    blockers += [parity.problem] if parity.problem else []
    if parity.uncompared:
        blockers.append("not every shard has been compared")
    if found := parity.describe(OUT_OF_PARITY):
        blockers.append(f"out of parity: {found}")
    if conflicts := parity.count([Outcome.CONFLICT]):
        blockers.append(f"{conflicts:,} conflict{'s' * (conflicts > 1)} to settle")
    if invalid := parity.describe([Outcome.INVALID]):
        blockers.append(f"{invalid}, to mend or settle")
    if phase is Phase.CUT_OVER:
        return Gate(table, phase, blockers, recorded.since)
    blockers += parity.gaps
    if table.kind is Kind.DERIVED:
        return Gate(table, phase, blockers, now)
    if pending := parity.describe([Outcome.PENDING]):  # If that write failed, cut-over would lose the row.
        blockers.append(f"{pending}: look again once the app has had time for its second write")
    if phase is Phase.SWITCHING:
        earliest = max(recorded.since, evidence.last_repair or 0) + quiet_ms
        if earliest > now:
            last = f"it last wrote at {to_iso(evidence.last_repair)}" if evidence.last_repair else "it has just begun"
            blockers.append(f"needs {quiet_ms / HOUR:g} hours of switching in which the app writes no object: {last}")
        return Gate(table, phase, blockers, max(now, earliest))
    if phase is not Phase.DUAL_WRITE:
        blockers.append(
            f"needs {CLEAN_DAYS} clean days of dual-write, or a quiet time in switching, and its phase is {phase}"
        )
    if phase is not Phase.DUAL_WRITE or parity.count(DRIFT):  # The repair will start the count again.
        return Gate(table, phase, blockers, now + CLEAN_DAYS * DAY)
    clean, earliest = _clean_days(recorded, evidence, now)
    if earliest > now or clean < CLEAN_DAYS:
        row = f" of row {as_code(evidence.repaired_row)}" if evidence.repaired_row else ""
        repair = f", counted from the repair{row} at {to_iso(evidence.last_repair)}" if evidence.last_repair else ""
        blockers.append(f"{min(clean, CLEAN_DAYS - 1)} of {CLEAN_DAYS} clean days of dual-write{repair}")
    return Gate(table, phase, blockers, earliest)


def _clean_days(recorded: PhaseRecord, evidence: Evidence, now: int) -> tuple[int, int]:
    """The unbroken run of UTC days with a complete comparison and no repair, and when there will be enough."""
    days = {day for day in evidence.days if evidence.last_repair is None or day > evidence.last_repair // DAY}
    today = now // DAY
    last = today if today in days else today - 1  # Today's comparison may be still to come.
    clean = next(back for back in count() if last - back not in days)
    start = max(recorded.since, evidence.last_repair or 0)
    return clean, max(now, start + CLEAN_DAYS * DAY, (last + CLEAN_DAYS - clean) * DAY)
