"""Recording a phase: into `cut-over` through the gate, and out of it only by force."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from assets.storage.catalogue import Catalogue, Kind, Phase, Table
from assets.storage.control.gate import Gate, fresh_gates
from assets.storage.engine.judge import ONLY_IN_D1
from assets.storage.engine.sync import Mode, Request, sync
from assets.storage.records.lease import writer_lease
from assets.storage.records.phases import read_phases, record_phase
from assets.storage.setup import usable_tables
from resources.services import Services


@dataclass
class PhaseChange:
    changed: list[str] = field(default_factory=list)
    closed_gates: list[Gate] = field(default_factory=list)
    only_in_d1: dict[str, list[str]] = field(default_factory=dict)  # By table: masked keys that R2 does not have.
    refusal: str | None = None

    def to_json(self) -> dict[str, Any]:
        gates = {gate.table.name: gate.to_json() for gate in self.closed_gates}
        return {"changed": self.changed, "closed_gates": gates, "only_in_d1": self.only_in_d1}


def change_phase(
    services: Services, catalogue: Catalogue, tables: Sequence[Table], phase: Phase, *, force: bool, run_id: str
) -> PhaseChange:
    """All of the tables change, or none. One that is already in the phase keeps its count of days."""
    tables = usable_tables(services, tables)
    result = PhaseChange()
    with writer_lease(services, tables, f"phase change {run_id}") as lease:
        stays = read_phases(services, tables)
        moving = [table for table in tables if stays[table.name].phase is not phase]
        if leaving := [table for table in moving if stays[table.name].phase is Phase.CUT_OVER]:
            result.only_in_d1 = _only_in_d1(services, catalogue, leaving, run_id)
            if not force:
                rows = sum(map(len, result.only_in_d1.values()))
                result.refusal = (
                    f"In cut-over: {', '.join(table.name for table in leaving)}. Rows that exist only in D1: {rows:,}. "
                    "Going back lets objects change rows again: add --force if the app writes R2 once more."
                )
        elif phase is Phase.CUT_OVER and moving and not force:
            result.closed_gates = [gate for gate in fresh_gates(services, catalogue, moving, run_id) if gate.blockers]
            if result.closed_gates:
                names = ", ".join(gate.table.name for gate in result.closed_gates)
                result.refusal = f"The gate is closed for {names}. Clear what blocks it, or add --force."
        if moving and not result.refusal:
            lease.renew()
            record_phase(services, moving, phase)
            result.changed = [table.name for table in moving]
    return result


def _only_in_d1(services: Services, catalogue: Catalogue, tables: Sequence[Table], run_id: str) -> dict[str, list[str]]:
    moved = [table for table in tables if table.kind is Kind.MOVED]
    report = sync(services, catalogue, Request(mode=Mode.CHECK, tables=moved, run_id=run_id))
    return {
        name: [
            finding.describe(catalogue, found.table)["row"]
            for finding in found.comparison.findings
            if finding.reason == ONLY_IN_D1
        ]
        for name, found in report.tables.items()
    }
