"""The two sides of some listed differences as they stand now, fetched by key. The values are stored nowhere."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.catalogue import Catalogue, Table
from assets.storage.catalogue.schema import Key, Record
from assets.storage.compare.stored import ChosenRows
from assets.storage.findings import Finding
from assets.storage.state.differences import Difference
from assets.storage.state.state import read_state
from assets.storage.state.verdicts import UNRESOLVED
from resources.errors import UsageError
from resources.services import Services

_SMALL_SHARDS = 5000  # Objects.


class BothSides(NamedTuple):
    """By column. A side is None if it has no row."""

    source: dict[str, Any] | None
    row: dict[str, Any] | None
    has_changed: bool  # Since it was listed.


def both_sides(
    services: Services, catalogue: Catalogue, table: Table, differences: Sequence[Difference]
) -> list[BothSides]:
    def named(record: Record | None) -> dict[str, Any] | None:
        return table.named(record) if record else None

    rows = _rows(services, catalogue, table, [listed.key for listed in differences if listed.key])
    sources = {listed.source for listed in differences if listed.source}
    found = {
        (each.key, each.source): each for each in (_findings(services, catalogue, table, sources) if sources else ())
    }
    sides = []
    for listed in differences:
        now, row = found.get((listed.key, listed.source)), rows.get(listed.key or ())
        is_as_listed = now and (now.outcome, now.conflict) == (listed.outcome, listed.conflict)
        if listed.source and not is_as_listed:
            sides.append(BothSides(None, None, has_changed=True))
        else:
            source = now.change.after if now and now.change else None
            sides.append(BothSides(named(source), named(row), has_changed=not (listed.source or row)))
    return sides


def _rows(services: Services, catalogue: Catalogue, table: Table, keys: Sequence[Key]) -> dict[Key, Record]:
    if not keys:
        return {}
    chosen = ChosenRows(services, read_state(services, catalogue, [table]), None)
    return {table.key_of(row): row for _, rows in chosen.read({(table, tuple(table.key)): keys}) for row in rows}


def _findings(services: Services, catalogue: Catalogue, table: Table, sources: set[str]) -> list[Finding]:
    """Where a key does not say enough, as on KV, it takes a listing of its shard."""
    request = SyncRequest(mode=Mode.CHECK, tables=[table], dry_run=True, cached=False)
    report = sync(services, catalogue, replace(request, keys={table.store: sources})).tables[table.name]
    found = report.comparison.having(*UNRESOLVED)
    if not (shards := [name for name, shard in report.comparison.shards.items() if shard.is_unanswered]):
        return found
    if sum(verdict.source_count for name, verdict in report.parity.shards.items() if name in shards) > _SMALL_SHARDS:
        raise UsageError(
            f"Those objects cannot be compared one by one, and their shards hold over {_SMALL_SHARDS:,}. "
            f"`edgekeeper diff {table.name} --reveal` shows the values."
        )
    listed = sync(services, catalogue, replace(request, shards=shards)).tables[table.name]
    return found + listed.comparison.having(*UNRESOLVED)
