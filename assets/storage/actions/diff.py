"""A table's differences, row by row, for a person to read."""

from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.catalogue import Catalogue, Outcome, Table
from assets.storage.findings import Finding
from assets.storage.state.differences import keep_shown
from assets.storage.state.verdicts import UNRESOLVED
from resources.errors import UsageError
from resources.services import Services


def differences(
    services: Services, catalogue: Catalogue, table: Table, *, expected: bool, reveal: bool
) -> tuple[TableReport, list[dict[str, str]]]:
    """Values are shown only when revealed, and the cache holds none."""
    request = SyncRequest(mode=Mode.CHECK, tables=[table], dry_run=True, cached=not reveal)
    if not (report := sync(services, catalogue, request).tables.get(table.name)):
        raise UsageError(f"Table {table.name} does not exist yet. Run `edgekeeper init`.")
    waiting = (found for found in report.comparison.having(*UNRESOLVED) if found.conflict)
    keep_shown(services, table, ((found.shard, found.difference()) for found in waiting))
    rows = [
        finding.describe(catalogue, table, reveal=reveal) | {"values": _values(table, finding) if reveal else ""}
        for finding in report.comparison.findings
        if expected or finding.outcome is not Outcome.EXPECTED
    ]
    return report, sorted(rows, key=lambda row: (row["outcome"], row["row"], row["object"]))


def _values(table: Table, finding: Finding) -> str:
    change = finding.change
    cells = zip(table.names, change.before or (), change.after or (), strict=False) if change else ()
    return "; ".join(f"{name}: D1 {old!r}, R2 {new!r}" for name, old, new in cells if old != new)
