"""A table's differences, row by row, for a person to read."""

from assets.storage.catalogue import Catalogue, Outcome, Table
from assets.storage.engine.findings import Finding
from assets.storage.engine.sync import Mode, Request, sync
from assets.storage.records.verdicts import Parity
from resources.errors import UsageError
from resources.services import Services


def differences(
    services: Services, catalogue: Catalogue, table: Table, *, expected: bool, reveal: bool
) -> tuple[Parity, list[dict[str, str]]]:
    """Values are shown only when revealed, and the cache holds none."""
    request = Request(mode=Mode.CHECK, tables=[table], dry_run=True, cached=not reveal)
    if not (report := sync(services, catalogue, request).tables.get(table.name)):
        raise UsageError(f"Table {table.name} does not exist yet. Run `edgekeeper init`.")
    rows = [
        finding.describe(catalogue, table, reveal=reveal)
        | {"conflict": finding.conflict or "", "values": _values(table, finding) if reveal else ""}
        for finding in report.comparison.findings
        if expected or finding.outcome is not Outcome.EXPECTED
    ]
    return report.parity, sorted(rows, key=lambda row: (row["outcome"], row["row"], row["object"]))


def _values(table: Table, finding: Finding) -> str:
    cells = zip(table.names, finding.before or (), finding.after or (), strict=False)
    return "; ".join(f"{name}: D1 {old!r}, R2 {new!r}" for name, old, new in cells if old != new)
