"""Settling conflicts, which `diff` lists with their ids."""

from collections.abc import Collection
from dataclasses import replace
from enum import StrEnum

from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.engine.sync import Mode, Request, sync
from assets.storage.records.pair import pair_of
from assets.storage.records.state import SETTLEMENTS
from resources.database.statements import insert_rows
from resources.errors import EdgekeeperError, UsageError
from resources.services import Services

EVERY_CONFLICT = "all"


class Side(StrEnum):
    R2 = "r2"
    D1 = "d1"


def settle(
    services: Services, catalogue: Catalogue, table: Table, conflicts: Collection[str], side: Side, run_id: str
) -> int:
    """Taking R2's side is a journalled write. Keeping D1's holds until either side changes. Returns how many."""
    request = Request(mode=Mode.CHECK, tables=[table], run_id=run_id)
    reports = sync(services, catalogue, request).tables.values()
    if any(report.phase is Phase.NONE for report in reports):
        raise UsageError(f"Table {table.name} has no phase. Record one with `edgekeeper phase set`.")
    found = {str(finding.conflict) for report in reports for finding in report.comparison.having(Outcome.CONFLICT)}
    chosen = found if EVERY_CONFLICT in conflicts else set(conflicts)
    if unknown := chosen - found:
        raise UsageError(f"{table.name} has no conflict {min(unknown)}. `edgekeeper diff {table.name}` lists them.")
    if side is Side.D1:
        place = {"pair": pair_of(services, table), "table_name": table.name, "settled_at": services.now()}
        kept = insert_rows(SETTLEMENTS, [{"conflict": conflict} for conflict in chosen], **place)
        services.ops.batch([kept.on_conflict_do_nothing()] if chosen else [])
    else:
        request = replace(request, mode=Mode.SETTLE, conflicts=chosen, cached=False)
    reports = sync(services, catalogue, request).tables.values()
    if left := chosen & {
        finding.conflict for report in reports for finding in report.comparison.having(Outcome.CONFLICT)
    }:
        raise EdgekeeperError(f"{table.name} refused R2's row for conflict {min(left)}: another row holds its value.")
    return len(chosen)
