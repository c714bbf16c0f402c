"""A table's differences, row by row, for a person to read."""

import heapq
from collections.abc import Iterable, Iterator

from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.catalogue import Catalogue, Outcome, Table
from assets.storage.findings import Finding
from assets.storage.packing import compressed, unpacked
from assets.storage.state.differences import keep_shown
from assets.storage.state.verdicts import UNRESOLVED
from resources.database.paging import in_pages
from resources.errors import UsageError
from resources.services import Services

_FIELDS = ("outcome", "row", "object", "reason", "conflict", "values")
_ROWS_PER_PAGE = 1000


def differences(
    services: Services, catalogue: Catalogue, table: Table, *, expected: bool, reveal: bool
) -> tuple[TableReport, Iterator[dict[str, str]]]:
    """Values are shown only when revealed, and the cache holds none."""
    request = SyncRequest(mode=Mode.CHECK, tables=[table], dry_run=True, cached=not reveal, is_summary=not reveal)
    if not (report := sync(services, catalogue, request).tables.get(table.name)):
        raise UsageError(f"Table {table.name} does not exist yet. Run `edgekeeper init`.")
    waiting = (found for found in report.comparison.every(*UNRESOLVED) if found.conflict)
    keep_shown(services, table, ((found.shard, found.difference()) for found in waiting))
    outcomes = [outcome for outcome in Outcome if expected or outcome is not Outcome.EXPECTED]
    shards = (shard.every(outcomes) for shard in report.comparison.shards.values())
    in_order = heapq.merge(*(_sorted(catalogue, table, findings, reveal) for findings in shards))
    return report, (dict(zip(_FIELDS, row, strict=True)) for row in in_order)


def _sorted(catalogue: Catalogue, table: Table, findings: Iterable[Finding], reveal: bool) -> Iterator[tuple[str, ...]]:
    """They wait compressed, since a table can differ in every row."""
    rows = sorted(
        (*found.describe(catalogue, table, reveal=reveal).values(), _values(table, found) if reveal else "")
        for found in findings
    )
    return unpacked(list(map(compressed, in_pages(rows, _ROWS_PER_PAGE))))


def _values(table: Table, finding: Finding) -> str:
    change = finding.change
    cells = zip(table.names, change.before or (), change.after or (), strict=False) if change else ()
    return "; ".join(f"{name}: D1 {old!r}, R2 {new!r}" for name, old, new in cells if old != new)
