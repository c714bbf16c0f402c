"""The ids by which a person settles a finding."""

from assets.storage.catalogue import Outcome, Table
from assets.storage.findings import Finding
from assets.storage.state.state import TableState
from resources.digest import digest

SETTLED = "it was settled for D1"


def conflict_id(*what: object) -> str:
    """A settlement holds for as long as this stays the same."""
    return digest(what)[:12]


def change_id(table: Table, drift: Finding) -> str:
    before = drift.change and drift.change.before
    return conflict_id(table.name, drift.key, drift.wanted, *([before] if before else []))


def unless_held(known: TableState, drift: Finding) -> Finding:
    """Drift is a conflict while the table is on hold."""
    if known.hold and drift.change:
        drift.conflict = change_id(known.table, drift)
        is_settled = drift.conflict in known.settled
        drift.outcome, drift.reason = (Outcome.EXPECTED, SETTLED) if is_settled else (Outcome.CONFLICT, known.hold)
    return drift
