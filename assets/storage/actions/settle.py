"""Settling what waits for a person: conflicts, and invalid, unreadable or stranded objects. `diff` lists their ids."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from assets.storage.actions.recount import Recount, can_recount
from assets.storage.actions.sync import Mode, SyncRequest, TableReport, sync
from assets.storage.apply.writer import Writer, open_writer
from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.compare.key_scope import key_naming
from assets.storage.findings import Finding
from assets.storage.preflight import usable_tables
from assets.storage.state.differences import Difference, last_seen
from assets.storage.state.identity import migration_id
from assets.storage.state.run_counts import record_counts
from assets.storage.state.state import SETTLEMENTS
from resources.database.paging import in_pages
from resources.database.statements import insert_rows
from resources.errors import UsageError
from resources.services import Services

EVERY_CONFLICT = "all"


class Side(StrEnum):
    R2 = "r2"
    D1 = "d1"


@dataclass(frozen=True)
class Settlement:
    settled: int
    compared: list[TableReport]
    failure: str | None  # Why some could not be settled.


def settle(
    services: Services, catalogue: Catalogue, table: Table, conflicts: Collection[str], side: Side, run_id: str
) -> Settlement:
    """Taking R2's side is a journalled write. Keeping D1's holds until the object changes."""
    if not usable_tables(services, [table]):
        raise UsageError(f"Table {table.name} does not exist yet. Run `edgekeeper init`.")
    with open_writer(services, catalogue, [table], run_id, "settle") as writer:
        known, seen = writer.state[table], last_seen(services, table, set(conflicts))
        if known.phase is Phase.NONE:
            raise UsageError(f"Table {table.name} has no phase. Record one with `edgekeeper phase set`.")
        is_each_seen = seen.keys() == set(conflicts)
        shards = {shard for shard, _ in seen.values()} if is_each_seen else table.shards()
        of_shards = SyncRequest(mode=Mode.CHECK, tables=[table], shards=shards, cached=False, run_id=run_id)
        recount = _recount(writer, table, [listed for _, listed in seen.values()], side) if is_each_seen else None
        request = recount.request if recount else of_shards
        before = recount.before if recount else sync(services, catalogue, request, writer).tables[table.name]
        chosen = _chosen(table, _open(before), conflicts, side)
        if side is Side.D1:
            place = {"pair": migration_id(services, table), "table_name": table.name, "settled_at": services.now()}
            for page in in_pages([{"conflict": conflict} for conflict in chosen]):
                writer.lease.write([insert_rows(SETTLEMENTS, page, **place).on_conflict_do_nothing()])
            known.settled |= chosen
        else:
            request = replace(request, mode=Mode.SETTLE, conflicts=chosen)
        report = sync(services, catalogue, request, writer)
        if recount:
            after = report.tables[table.name]
            if after.counts.total:
                writer.lease.write([record_counts(services, run_id, table, after.counts)])
            counted = recount.conclude(after) or sync(services, catalogue, of_shards, writer).tables[table.name]
            after.parity = counted.parity
    left = [found for name, found in _open(report.tables[table.name]).items() if name in chosen]
    failure = f"{table.name} did not take R2's side for {len(left):,}, such as {left[0].conflict}: " if left else None
    compared = [*report.tables.values(), *report.cascaded_into.values()]
    return Settlement(len(chosen) - len(left), compared, failure and f"{failure}{left[0].reason}.")


def _recount(writer: Writer, table: Table, listed: Sequence[Difference], side: Side) -> Recount | None:
    """None unless their keys lead to each of these conflicts."""
    known = writer.state[table]
    may_cascade = side is Side.R2 and known.info.children and not all(each.source for each in listed)
    if may_cascade or not can_recount(known, len(listed)):
        return None
    keys = {each.source or key_naming(known, dict(zip(table.key, each.key or (), strict=False))) for each in listed}
    if None in keys:
        return None
    recount = Recount(writer, table, list(filter(None, keys)), tells_unanswered=False)
    return recount if _open(recount.before).keys() >= {each.conflict for each in listed} else None


def _open(report: TableReport) -> dict[str, Finding]:
    findings = report.comparison.findings
    return {found.conflict: found for found in findings if found.conflict and found.outcome is not Outcome.EXPECTED}


def _chosen(table: Table, found: dict[str, Finding], conflicts: Collection[str], side: Side) -> set[str]:
    possible = {name for name, finding in found.items() if side is Side.D1 or finding.change}
    if EVERY_CONFLICT in conflicts:  # A read that has failed this once is not something to accept unseen.
        return {name for name in possible if found[name].outcome is not Outcome.UNREADABLE}
    if unknown := set(conflicts) - found.keys():
        raise UsageError(f"{table.name} has no conflict {min(unknown)}. `edgekeeper diff {table.name}` lists them.")
    if rowless := set(conflicts) - possible:
        raise UsageError(f"The object of {min(rowless)} makes no row to take. Mend it, or accept that with --keep-d1.")
    return set(conflicts)
