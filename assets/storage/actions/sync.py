"""One run over some tables, and some of their shards or object keys: compare, plan, apply, and compare again.

Backfill, reconcile, dry runs and parity checks differ only in their request.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from uuid import uuid4

from assets.gc_tuning import few_full_collections
from assets.storage.actions.braking import apply_brake
from assets.storage.actions.keyed_run import KeyedRun
from assets.storage.actions.portions import Portions
from assets.storage.actions.table_run import TableReport, TableRun
from assets.storage.apply import records
from assets.storage.apply.writer import Writer, open_writer
from assets.storage.catalogue import SHARDS, Catalogue, Phase, Table
from assets.storage.changes import ChangeSet
from assets.storage.compare.key_scope import Keys, KeyScope, key_scope
from assets.storage.compare.keyed import KeyedPass
from assets.storage.compare.listing import Listing, Scope
from assets.storage.compare.settling import changed_sightings
from assets.storage.compare.tables import ComparisonPass
from assets.storage.compare.workers import ShardWorkers
from assets.storage.findings import Comparison
from assets.storage.introspection import Introspection, folded
from assets.storage.plan.changes import Mode
from assets.storage.preflight import usable_tables
from assets.storage.state.notices import leave_to_full_run
from assets.storage.state.sightings import store_sightings
from assets.storage.state.state import State, TableState, introspect, read_state
from assets.storage.state.verdicts import verdicts_in, verdicts_query
from resources.database.base import Result
from resources.database.statements import Statement
from resources.services import Services

__all__ = ["Mode", "SyncReport", "SyncRequest", "TableReport", "sync"]

MAX_PASSES = 5  # For one table. The last writes nothing, so that every write that needs it has been compared again.

_Pass = ComparisonPass | KeyedPass


@dataclass(frozen=True, kw_only=True)
class SyncRequest:
    mode: Mode
    tables: Sequence[Table]
    shards: Collection[str] = SHARDS
    dry_run: bool = False
    cached: bool = True
    confirm: Mapping[str, int] = field(default_factory=dict)  # By table: the rows that may pass the brake.
    is_summary: bool = False  # All findings but the first are packed, and a large table is checked a shard at a time.
    conflicts: Collection[str] = ()
    counted: Mapping[str, Collection[str]] = field(default_factory=dict)  # Prefixes and shards to count as well.
    # In place of `shards`: only the units that these keys name. The verdicts stay, and gain what is wrong with them.
    keys: Keys | None = None
    tells_unanswered: bool = True  # False if the keys are not named for a change, so that no other row is in doubt.
    # From a change feed, which will also tell of what changes during the run: when each key was last heard of.
    heard_at: Mapping[str, int] | None = None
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
        run = _Sync(services, catalogue, request, state, writer, stack.enter_context(closing(ShardWorkers(services))))
        first = run.first_pass(tables)
        portions = Portions(state, first.listing, request.mode, request.is_summary)
        reports = {
            report.table.name: report
            for stage in _stages(tables, first.listing, introspection, portions.parents_to_wait_for(tables))
            for report in run.converge(stage, first, portions)
        }
    bookmarks = {name: mark for name, mark in writer.bookmarks.items() if mark} if writer else {}
    cascaded_into = {}
    touched = [table for table in catalogue.tables if (table.database, folded(table.name)) in run.cascaded_into]
    if request.keys is not None:
        leave_to_full_run(services, touched)
    elif touched:
        cascaded_into = sync(
            services, catalogue, SyncRequest(mode=Mode.CHECK, tables=touched, is_summary=True, run_id=request.run_id)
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
    workers: ShardWorkers
    cascaded_into: Counter[tuple[str, str]] = field(default_factory=Counter)  # By database and table.
    _keyed: KeyScope | None = None

    def first_pass(self, tables: Sequence[Table]) -> _Pass:
        request = self.request
        if request.keys is None:
            scope = {table: table.shards(request.shards) for table in tables}
            return self._whole_pass(scope, request.counted)
        self._keyed = key_scope(self.state, tables, request.keys, tells_unanswered=request.tells_unanswered)
        return self._keyed_pass(self._keyed)

    def _later_pass(self, scope: Scope) -> _Pass:
        if self._keyed:
            return self._keyed_pass(self._keyed.within(scope))
        return self._whole_pass(scope)

    def _whole_pass(self, scope: Scope, counted: Mapping[str, Collection[str]] = {}) -> ComparisonPass:
        cached = self.request.cached
        return ComparisonPass(self.services, self.catalogue, self.state, scope, self.workers, counted, cached=cached)

    def _keyed_pass(self, scope: KeyScope) -> KeyedPass:
        fingerprints = self.writer.fingerprints if self.writer and self.request.writes else None
        return KeyedPass(self.services, self.catalogue, self.state, scope, self.request.heard_at or {}, fingerprints)

    def _table_run(self, comparison: Comparison) -> TableRun:
        known, request = self.state[comparison.table], self.request
        if self._keyed:
            return KeyedRun(known, comparison, request.mode, is_followed=request.heard_at is not None)
        return TableRun(known, comparison, request.mode)

    def converge(self, tables: Sequence[Table], first: _Pass, portions: Portions) -> list[TableReport]:
        """Compare, record what agreed, plan, brake and apply. Then again, for the shards that need it."""
        waits = self.request.mode is not Mode.CATCH_UP
        runs: dict[Table, TableRun] = {}
        if isinstance(first, ComparisonPass) and portions.go_by_shard(tables):
            parts = first.compare_in_parts(tables, waits=waits)
        else:
            parts = iter([first.compare(tables, waits=waits)])
        for found in parts:
            for each in found:
                runs[each.table] = runs[each.table].go_on(each) if each.table in runs else self._table_run(each)
            self._act(list(runs.values()), first)
        for passes_left in reversed(range(MAX_PASSES - 1)):
            if not (scope := _scope_to_compare_again(list(runs.values()))):
                break
            for later in self._later_pass(scope).compare(scope, waits=waits):
                runs[later.table].take(later)
            if passes_left:
                self._act([runs[table] for table in scope], first)
            else:
                self._record_agreements([runs[table] for table in scope])
        return self._conclude(list(runs.values()))

    def _act(self, compared: Sequence[TableRun], first: _Pass) -> None:
        request = self.request
        for run in compared:
            run.plan(request.conflicts, is_dry=request.dry_run)
        if request.mode is not Mode.SETTLE:
            apply_brake(self.services, compared, request.confirm)
        self._record_agreements(compared, [r.known for r in compared if self._keyed and r.planned and not r.objection])
        if request.dry_run:
            for run in [run for run in compared if run.planned]:
                rows = run.count_as_planned()
                if any(run.table.name in table.after for table in request.tables):
                    first.lookups.assumed.setdefault(run.table.name, {}).update(rows)
        elif self.writer:
            self._apply(self.writer, compared)
        for run in compared:
            run.end_pass(packs=request.is_summary)

    def _record_agreements(self, runs: Sequence[TableRun], about_to_be_written: Collection[TableState] = ()) -> None:
        """Before any write, so that a row which was seen is known to have been, whatever becomes of the run."""
        if self.request.dry_run:
            return
        lease = self.writer.lease if self.writer else None
        tracked = [run for run in runs if run.known.owner_record and not run.known.problem and run.known.is_up_to_date]
        revisions = {run.known: run.revisions(is_leased=bool(lease)) for run in tracked if run.phase is not Phase.NONE}
        records.record_agreements(self.services, lease, revisions, about_to_be_written)
        if lease and not self._keyed:
            records.finish_adoptions(lease, {run.known: run.fresh for run in tracked if run.known in revisions})

    def _apply(self, writer: Writer, runs: Sequence[TableRun]) -> None:
        writer.is_repair = self.request.mode is not Mode.SETTLE
        sets = {run: ChangeSet(run.table, ready, run.table) for run in runs if (ready := run.ready_changes())}
        results = (writer.apply_few if self._keyed else writer.apply)(list(sets.values()))
        writer.fingerprints.clear()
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
        if self._keyed and statements and not self.request.dry_run:  # What the notices have made of the verdicts.
            statements.append(verdicts_query(self.services, tables := [run.table for run in runs]))
            for name, verdicts in verdicts_in(self._record(statements)[-1], tables).items():
                self.state.tables[name].verdicts = verdicts
        else:
            self._record(statements)
        return [run.report() for run in runs]

    def _record(self, statements: Sequence[Statement]) -> list[Result]:
        if self.writer:
            return self.writer.lease.write(statements)
        return [] if self.request.dry_run else self.services.ops.batch(statements)


def _scope_to_compare_again(runs: Sequence[TableRun]) -> dict[Table, list[str]]:
    """A write may have made room for a row that was refused, in any shard and in any table."""
    has_written = any(run.has_made_room for run in runs)
    return {run.table: sorted(shards) for run in runs if (shards := run.shards_to_compare_again(has_written))}


def _stages(
    tables: Sequence[Table], listing: Listing, introspection: Introspection, parents: Mapping[Table, Sequence[Table]]
) -> Iterator[list[Table]]:
    """Tables share their round trips, but a large one is in memory only with those that share its objects or keys."""

    def are_linked(one: Table, other: Table) -> bool:
        has_same_objects = one.store == other.store and one.sources[0].start == other.sources[0].start
        is_read_once = has_same_objects and listing.is_large(one) and listing.is_large(other)
        return is_read_once or introspection.refers(one, other) or introspection.refers(other, one)

    linked = {one: [other for other in tables if are_linked(one, other)] for one in tables}
    waiting = list(tables)
    while waiting:
        ready = [
            table
            for table in waiting
            if not any(other.name in table.after or other in parents[table] for other in waiting)
        ]
        stage = [table for table in ready if not listing.is_large(table)] or ready[:1]
        for table in stage:
            stage += [other for other in linked[table] if other in ready and other not in stage]
        waiting = [table for table in waiting if table not in stage]
        yield stage
