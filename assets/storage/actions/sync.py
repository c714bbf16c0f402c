"""One run over some tables and shards: compare, plan, apply, and compare again.

Backfill, reconcile, dry runs and parity checks differ only in their request.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from uuid import uuid4

from assets.gc_tuning import few_full_collections
from assets.storage.actions.braking import apply_brake
from assets.storage.actions.table_run import TableReport, TableRun
from assets.storage.apply import records
from assets.storage.apply.writer import Writer, open_writer
from assets.storage.catalogue import SHARDS, Catalogue, Phase, Table
from assets.storage.changes import ChangeSet
from assets.storage.compare.listing import Listing
from assets.storage.compare.settling import changed_sightings
from assets.storage.compare.tables import ComparisonPass
from assets.storage.introspection import Introspection, folded
from assets.storage.plan.changes import Mode
from assets.storage.preflight import usable_tables
from assets.storage.state.sightings import store_sightings
from assets.storage.state.state import State, introspect, read_state
from resources.services import Services

__all__ = ["Mode", "SyncReport", "SyncRequest", "TableReport", "sync"]

MAX_PASSES = 5  # For one table. The last writes nothing, so that every write that needs it has been compared again.
_LARGE_TABLE = 100_000  # Objects.


@dataclass(frozen=True, kw_only=True)
class SyncRequest:
    mode: Mode
    tables: Sequence[Table]
    shards: Collection[str] = SHARDS
    dry_run: bool = False
    cached: bool = True
    confirm: Mapping[str, int] = field(default_factory=dict)  # By table: the rows that may pass the brake.
    conflicts: Collection[str] = ()
    counted: Mapping[str, Collection[str]] = field(default_factory=dict)  # Prefixes and shards to count as well.
    run_id: str = field(default_factory=lambda: str(uuid4()))

    @property
    def writes(self) -> bool:
        return self.mode is not Mode.CHECK and not self.dry_run


@dataclass
class SyncReport:
    tables: dict[str, TableReport]
    listing: Listing
    objects_read: Counter[str]  # By store.
    bookmarks: dict[str, str]  # By database.
    cascaded_into: dict[str, TableReport]  # The filled tables that lost rows to another's deletes, compared afterwards.


def sync(services: Services, catalogue: Catalogue, request: SyncRequest, writer: Writer | None = None) -> SyncReport:
    """An action that holds the tables' lease already passes its `writer`."""
    introspection = writer.state.introspection if writer else introspect(services, catalogue)
    tables = usable_tables(services, request.tables, introspection)
    with ExitStack() as stack, few_full_collections():
        if request.writes and not writer:
            opened = open_writer(
                services, catalogue, tables, request.run_id, request.mode, request.shards, introspection
            )
            writer = stack.enter_context(opened)
        state = writer.state if writer else read_state(services, catalogue, tables, introspection)
        run = _Sync(services, catalogue, request, state, writer)
        scope = {table: table.shards(request.shards) for table in tables}
        first = ComparisonPass(services, catalogue, state, scope, request.counted)
        reports = {
            report.table.name: report
            for stage in _stages(tables, first.listing, introspection)
            for report in run.converge(stage, first)
        }
    bookmarks = {name: mark for name, mark in writer.bookmarks.items() if mark} if writer else {}
    cascaded_into = {}
    if touched := [table for table in catalogue.tables if (table.database, folded(table.name)) in run.cascaded_into]:
        cascaded_into = sync(
            services, catalogue, SyncRequest(mode=Mode.CHECK, tables=touched, run_id=request.run_id)
        ).tables
        for name in cascaded_into.keys() & reports.keys():
            reports[name].parity = cascaded_into[name].parity
    in_order = {table.name: reports[table.name] for table in tables}
    return SyncReport(in_order, first.listing, first.objects_read, bookmarks, cascaded_into)


@dataclass
class _Sync:
    services: Services
    catalogue: Catalogue
    request: SyncRequest
    state: State
    writer: Writer | None
    cascaded_into: Counter[tuple[str, str]] = field(default_factory=Counter)  # By database and table.

    def converge(self, tables: Sequence[Table], first: ComparisonPass) -> list[TableReport]:
        """Compare, record what agreed, plan, brake and apply. Then again, for the shards that need it."""
        request, waits = self.request, self.request.mode is not Mode.CATCH_UP
        found = first.compare(tables, cached=request.cached, waits=waits)
        runs = {each.table: TableRun(self.state[each.table], each, request.mode) for each in found}
        compared = list(runs.values())
        for passes_left in reversed(range(MAX_PASSES)):
            self._record_agreements(compared)
            if not passes_left:
                break
            for run in compared:
                run.plan(request.conflicts, is_dry=request.dry_run)
            if request.mode is not Mode.SETTLE:
                apply_brake(self.services, compared, request.confirm)
            if request.dry_run:
                first.lookups.assumed |= {run.table.name: run.count_as_planned() for run in compared if run.planned}
            elif self.writer:
                self._apply(self.writer, [run for run in compared if not run.objection])
            if not (scope := _scope_to_compare_again(list(runs.values()))):
                break
            again = ComparisonPass(self.services, self.catalogue, self.state, scope)
            for later in again.compare(scope, cached=request.cached, waits=waits):
                runs[later.table].take(later)
            compared = [runs[table] for table in scope]
        return self._conclude(list(runs.values()))

    def _record_agreements(self, runs: Sequence[TableRun]) -> None:
        """Before any write, so that a row which was seen is known to have been, whatever becomes of the run."""
        if self.request.dry_run:
            return
        lease = self.writer.lease if self.writer else None
        tracked = [run for run in runs if run.known.owner_record and not run.known.problem and run.known.is_up_to_date]
        revisions = {run.known: run.revisions(is_leased=bool(lease)) for run in tracked if run.phase is not Phase.NONE}
        records.record_agreements(self.services, lease, revisions)
        if lease:
            records.finish_adoptions(lease, {run.known: run.fresh for run in tracked if run.known in revisions})

    def _apply(self, writer: Writer, runs: Sequence[TableRun]) -> None:
        writer.is_repair = self.request.mode is not Mode.SETTLE
        sets = {run: ChangeSet(run.table, ready, run.table) for run in runs if (ready := run.ready_changes())}
        results = writer.apply(list(sets.values()))
        for run, changes in sets.items():
            run.note(results[changes])
            self.cascaded_into.update((run.table.database, name) for name in results[changes].cascaded)

    def _conclude(self, runs: Sequence[TableRun]) -> list[TableReport]:
        for run in () if self.request.dry_run else runs:
            for statement in store_sightings(run.known.id, changed_sightings(run.comparison, run.written)):
                (self.writer.lease.write if self.writer else self.services.ops.batch)([statement])
        statements = [statement for run in runs for statement in run.conclude(self.catalogue, self.request.run_id)]
        if self.writer:
            statements += [statement for run in runs for statement in run.writers_records(self.request.run_id)]
            self.writer.lease.write(statements)
        elif not self.request.dry_run:
            self.services.ops.batch(statements)
        return [run.report() for run in runs]


def _scope_to_compare_again(runs: Sequence[TableRun]) -> dict[Table, list[str]]:
    """A write may have made room for a row that was refused, in any shard and in any table."""
    has_written = any(run.has_made_room for run in runs)
    return {run.table: sorted(shards) for run in runs if (shards := run.shards_to_compare_again(has_written))}


def _stages(tables: Sequence[Table], listing: Listing, introspection: Introspection) -> Iterator[list[Table]]:
    """Tables share their round trips, but a large one's plan is held in memory only with those that it refers to."""
    sizes = {table: sum(len(listing.members[table.name, shard]) for shard in table.shards()) for table in tables}
    linked = {
        one: [t for t in tables if introspection.refers(one, t) or introspection.refers(t, one)] for one in tables
    }
    waiting = list(tables)
    while waiting:
        ready = [table for table in waiting if not any(other.name in table.after for other in waiting)]
        stage = [table for table in ready if sizes[table] <= _LARGE_TABLE] or ready[:1]
        for table in stage:
            stage += [other for other in linked[table] if other in ready and other not in stage]
        waiting = [table for table in waiting if table not in stage]
        yield stage
