"""The state of each table, from the records alone."""

from collections.abc import Collection, Sequence
from typing import Any

from assets.storage.catalogue import Catalogue, Kind, Outcome, Phase, Table
from assets.storage.state.phases import read_phases
from assets.storage.state.run_counts import read_counts
from assets.storage.state.verdicts import UNRESOLVED, Parity, read_parities
from resources.clock import to_iso
from resources.services import Services


def storage_status(services: Services, catalogue: Catalogue) -> dict[str, dict[str, Any]]:
    phases = read_phases(services, catalogue.tables)
    return {
        parity.table.name: {
            "kind": parity.table.kind.value,
            "phase": phases[parity.table.name].phase.value,
            "rows": parity.table_count if parity.shards else None,
            "parity": _in_words(parity, phases[parity.table.name].phase),
            "outcomes": parity.outcomes,
            "compared_at": min((to_iso(verdict.compared_at) for verdict in parity.shards.values()), default=None),
        }
        for parity in read_parities(services, catalogue.tables)
    }


def written_by(services: Services, run_ids: Collection[str], tables: Sequence[Table]) -> dict[str, dict[str, Any]]:
    """What some runs wrote, and how each table stands after them."""
    counts, phases = read_counts(services, run_ids, tables), read_phases(services, tables)
    return {
        name: vars(counts[name])
        | {"pending": parity.outcomes[Outcome.PENDING], "phase": phases[name].phase.value, "rows": parity.table_count}
        for parity in read_parities(services, tables)
        for name in [parity.table.name]
    }


def _in_words(parity: Parity, phase: str) -> str:
    if not parity.shards:
        return "not compared"
    uncompared = f"{len(parity.uncompared)} shards not compared" if parity.uncompared else ""
    remarks = ["holds" if parity.holds else "", parity.describe(UNRESOLVED), uncompared]
    remarks += ["needs `init --take-over`" if parity.problem else ""]
    remarks += ["something matches nothing: see `edgekeeper check`" if parity.gaps and phase != "cut-over" else ""]
    is_held = parity.table.kind is Kind.DERIVED and phase == Phase.CUT_OVER
    remarks += ["not written until it leaves cut-over" if is_held else ""]
    return ", ".join(filter(None, remarks))
