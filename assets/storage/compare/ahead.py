"""Findings in which D1 has something that the store lacks. Write-back acts on these."""

from collections.abc import Iterable, Mapping

from assets.storage.catalogue import Outcome
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.conflicts import SETTLED, conflict_id
from assets.storage.findings import Finding
from assets.storage.state.state import TableState


def review_ahead(known: TableState, findings: Iterable[tuple[Key, Finding]], stored: Mapping[Key, Record]) -> None:
    """A row that write-back could not carry is `invalid` until it changes, or a person accepts that."""
    for key, finding in findings:
        if finding.ahead and finding.outcome is Outcome.EXPECTED:
            row = known.digests.row(stored.get(key))
            finding.ahead_id = name = conflict_id(known.table.name, "ahead", key, row, finding.source_digest)
            if name in known.settled:
                finding.ahead, finding.reason = None, f"{SETTLED}: it is not written back"
            elif name in known.refusals:
                finding.outcome, finding.conflict, finding.reason = Outcome.INVALID, name, known.refusals[name][1]
