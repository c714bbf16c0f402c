"""The two sides of some listed differences as they stand now, fetched by key. The values are stored nowhere."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.catalogue import Catalogue, Table
from assets.storage.catalogue.schema import Record
from assets.storage.state.differences import Difference
from assets.storage.state.verdicts import UNRESOLVED
from resources.services import Services


class BothSides(NamedTuple):
    """By column. A side is None if it has no row."""

    source: dict[str, Any] | None
    row: dict[str, Any] | None
    has_changed: bool  # Since it was listed.


def both_sides(
    services: Services, catalogue: Catalogue, table: Table, differences: Sequence[Difference]
) -> list[BothSides]:
    request = SyncRequest(mode=Mode.CHECK, tables=[table], dry_run=True, cached=False)
    comparison = sync(services, catalogue, request).tables[table.name].comparison
    found = {(finding.key, finding.source): finding for finding in comparison.having(*UNRESOLVED)}

    def named(record: Record | None) -> dict[str, Any] | None:
        return table.named(record) if record else None

    sides = []
    for listed in differences:
        now = found.get((listed.key, listed.source))
        change = now.change if now else None
        has_changed = not now or (now.outcome, now.conflict) != (listed.outcome, listed.conflict)
        sides.append(BothSides(named(change and change.after), named(change and change.before), has_changed))
    return sides
