"""What stands between a table and `cut-over`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from assets.storage.catalogue import Catalogue, Kind, Outcome, Phase, Table
from assets.storage.engine.sync import Mode, Request, sync
from assets.storage.records.clean_days import Evidence, read_evidence
from assets.storage.records.phases import Stay, read_phases
from assets.storage.records.verdicts import OUT_OF_PARITY, Parity
from resources.clock import DAY, to_iso
from resources.services import Services

CLEAN_DAYS = 7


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


def fresh_gates(services: Services, catalogue: Catalogue, tables: Sequence[Table], run_id: str) -> list[Gate]:
    """By a comparison made now, which reads every object."""
    report = sync(services, catalogue, Request(mode=Mode.CHECK, tables=tables, cached=False, run_id=run_id))
    return gates(services, [table.parity for table in report.tables.values()])


def gates(services: Services, parities: Sequence[Parity]) -> list[Gate]:
    tables = [parity.table for parity in parities]
    stays = read_phases(services, tables)
    evidence = read_evidence(services, tables, stays)
    return [_gate(parity, stays[parity.table.name], evidence[parity.table.name], services.now()) for parity in parities]


def _gate(parity: Parity, stay: Stay, evidence: Evidence, now: int) -> Gate:
    blockers, earliest = [], now
    if stay.phase is Phase.CUT_OVER:
        return Gate(parity.table, stay.phase, [], stay.since)
    if parity.uncompared:
        blockers.append("not every shard has been compared")
    if found := parity.describe(OUT_OF_PARITY):
        blockers.append(f"out of parity: {found}")
    if conflicts := parity.count([Outcome.CONFLICT]):
        blockers.append(f"{conflicts:,} conflict{'s' * (conflicts > 1)} to settle")
    if parity.table.kind is Kind.MOVED:
        if pending := parity.describe([Outcome.PENDING]):  # If that write failed, cut-over would lose the row.
            blockers.append(f"{pending}: look again once the app has had time for its second write")
        if stay.phase is not Phase.DUAL_WRITE:
            blockers.append(f"needs {CLEAN_DAYS} clean days of dual-write, and its phase is {stay.phase}")
            earliest = now + CLEAN_DAYS * DAY
        elif parity.count([Outcome.MISSING, Outcome.DIFFERENT, Outcome.EXTRA]):
            earliest = now + CLEAN_DAYS * DAY  # The repair will start the count again.
        else:
            clean, earliest = _clean_days(stay, evidence, now)
            if earliest > now or clean < CLEAN_DAYS:
                repair = f", counted from the repair at {to_iso(evidence.last_repair)}" if evidence.last_repair else ""
                blockers.append(f"{min(clean, CLEAN_DAYS - 1)} of {CLEAN_DAYS} clean days of dual-write{repair}")
    return Gate(parity.table, stay.phase, blockers, earliest)


def _clean_days(stay: Stay, evidence: Evidence, now: int) -> tuple[int, int]:
    """The unbroken run of UTC days with a complete comparison and no repair, and when there will be enough."""
    days = {day for day in evidence.days if evidence.last_repair is None or day > evidence.last_repair // DAY}
    today = now // DAY
    last = today if today in days else today - 1  # Today's comparison may be still to come.
    clean = next(back for back in count() if last - back not in days)
    start = max(stay.since, evidence.last_repair or 0)
    return clean, max(now, start + CLEAN_DAYS * DAY, (last + CLEAN_DAYS - clean) * DAY)
