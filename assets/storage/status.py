"""The state of each table, from the records alone."""

from typing import Any

from assets.storage.catalogue import Catalogue
from assets.storage.records.phases import read_phases
from assets.storage.records.verdicts import FOR_A_PERSON, OUT_OF_PARITY, Parity, read_parities
from resources.clock import to_iso
from resources.services import Services


def storage_status(services: Services, catalogue: Catalogue) -> dict[str, dict[str, Any]]:
    stays = read_phases(services, catalogue.tables)
    return {
        parity.table.name: {
            "kind": parity.table.kind.value,
            "phase": stays[parity.table.name].phase.value,
            "rows": parity.table_count if parity.shards else None,
            "parity": _in_words(parity),
            "outcomes": parity.outcomes,
            "compared_at": min((to_iso(verdict.compared_at) for verdict in parity.shards.values()), default=None),
        }
        for parity in read_parities(services, catalogue.tables)
    }


def _in_words(parity: Parity) -> str:
    if not parity.shards:
        return "not compared"
    uncompared = f"{len(parity.uncompared)} shards not compared" if parity.uncompared else ""
    remarks = ["holds" if parity.holds else "", parity.describe([*OUT_OF_PARITY, *FOR_A_PERSON]), uncompared]
    return ", ".join(filter(None, remarks))
