"""One run over some tables and shards. Backfill, reconcile, dry runs and parity checks differ only in their request."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from enum import StrEnum
from uuid import uuid4

from assets.gc_tuning import few_full_collections
from assets.storage.catalogue import SHARDS, Catalogue, Outcome, Phase, Table
from assets.storage.catalogue.schema import Key
from assets.storage.engine import brake
from assets.storage.engine.compare import Look
from assets.storage.engine.findings import DRIFT, Comparison, Finding
from assets.storage.engine.writer import Writer
from assets.storage.records.clean_days import record_compared
from assets.storage.records.lease import writer_lease
from assets.storage.records.state import State, read_state
from assets.storage.records.verdicts import OUT_OF_PARITY, Parity, store_verdicts
from assets.storage.setup import usable_tables
from resources.database.statements import Statement
from resources.services import Services

_LARGE_TABLE = 100_000  # Objects.
_LOOKS = 5  # At most, for one table. The last writes nothing, so that every write has been looked at again.


class Mode(StrEnum):
    CHECK = "check"
    BACKFILL = "backfill"  # Inserts and updates.
    RECONCILE = "reconcile"  # Also deletes.
    SETTLE = "settle"  # Writes R2's side of the conflicts named, and nothing else.


@dataclass(frozen=True, kw_only=True)
class Request:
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
class TableReport:
    table: Table
    phase: Phase
    comparison: Comparison
    parity: Parity  # Of the whole table, with the shards that this run left out.
    changed: Counter[str] = field(default_factory=Counter)  # By action. In a dry run, what would be.
    objection: str | None = None  # The brake's.
    repaired_shards: set[str] = field(default_factory=set)
    inserted: set[Key | None] = field(default_factory=set)
    overwritten: set[Key | None] = field(default_factory=set)
    doomed: set[Key | None] = field(default_factory=set)  # Extra at the last look.
    refused: set[Key | None] = field(default_factory=set)

    @property
    def counts(self) -> dict[str, int]:
        return as_counts(self.changed)


def as_counts(actions: Counter[str]) -> dict[str, int]:
    return {"inserted": actions["insert"], "updated": actions["update"], "deleted": actions["delete"]}


@dataclass
class Report:
    tables: dict[str, TableReport]
    object_counts: Counter[tuple[str, str]]  # By prefix and shard.
    object_bytes: Counter[tuple[str, str]]
    objects_read: int
    bookmarks: dict[str, str]  # By database.


def sync(services: Services, catalogue: Catalogue, request: Request) -> Report:
    tables = usable_tables(services, request.tables)
    purpose = f"{request.mode} run {request.run_id}"
    with writer_lease(services, tables, purpose, request.shards) if request.writes else nullcontext() as lease:
        state = read_state(services, catalogue)
        is_repair = request.mode is not Mode.SETTLE
        writer = Writer(lease, state, request.run_id, is_repair=is_repair) if lease else None
        with few_full_collections():
            return _Run(services, catalogue, request, state, writer).over(tables)


@dataclass
class _Run:
    services: Services
    catalogue: Catalogue
    request: Request
    state: State
    writer: Writer | None

    def over(self, tables: Sequence[Table]) -> Report:
        scope = {table: table.shards(self.request.shards) for table in tables}
        look = Look(self.services, self.catalogue, self.state, scope, self.request.counted)
        sizes = {table: sum(len(look.listing.members[table.name, s]) for s in scope[table]) for table in tables}
        reports: dict[str, TableReport] = {}
        while waiting := {table.name: table for table in tables if table.name not in reports}:
            ready = [table for table in waiting.values() if waiting.keys().isdisjoint(table.after)]
            # Tables share their round trips, but a large one's plan is held in memory alone.
            stage = [table for table in ready if sizes[table] <= _LARGE_TABLE] or ready[:1]
            staged = [
                TableReport(found.table, self.state.phase(found.table.name), found, Parity(found.table, {}))
                for found in look.compare(stage, cached=self.request.cached)
            ]
            self._converge(staged, look)
            records = [statement for report in staged for statement in self._conclude(report)]
            if not self.request.dry_run:
                self.services.ops.batch(records)
            reports |= {report.table.name: report for report in staged}
        bookmarks = {name: mark for name, mark in self.writer.bookmarks.items() if mark} if self.writer else {}
        in_order = {table.name: reports[table.name] for table in tables}
        return Report(in_order, look.listing.counts, look.listing.sizes, look.objects_read, bookmarks)

    def _converge(self, reports: list[TableReport], first: Look) -> None:
        """Act, and look again at the shards that need it."""
        by_table = {report.table: report for report in reports}
        again = {table: self._act(report, first, is_first=True) for table, report in by_table.items()}
        for looks_left in reversed(range(_LOOKS - 1)):
            if not (scope := {table: sorted(shards) for table, shards in again.items() if shards}):
                return
            look = Look(self.services, self.catalogue, self.state, scope)
            for later in look.compare(scope, cached=self.request.mode is not Mode.SETTLE):
                by_table[later.table].comparison.update(later)
            again = {table: self._act(by_table[table], look, is_first=False) for table in scope if looks_left}

    def _act(self, report: TableReport, look: Look, *, is_first: bool) -> set[str]:
        """Apply what may be applied, and return the shards to look at again."""
        table, comparison = report.table, report.comparison
        is_live = report.phase in (Phase.DUAL_WRITE, Phase.CUT_OVER)  # The app writes this table too.
        if self.request.mode is Mode.CHECK:
            # An object that the app deleted just now leaves no upload time to show that it was recent.
            return {finding.shard for finding in comparison.having(Outcome.EXTRA)} if is_first and is_live else set()
        changes = self._plan(report)
        report.objection = brake.objection(
            self.services,
            table,
            [change for change in changes if change.key not in report.inserted and not change.conflict],
            rows_in_scope=comparison.table_count,
            done=len(report.overwritten),
            confirmed=self.request.confirm.get(table.name, 0),
        )
        if self.request.dry_run:
            report.changed.update(change.action for change in changes)
            look.facts.assumed[table.name] = {change.key: change.after for change in changes if change.key}
        if report.objection or not self.writer:
            return set()

        # A row is deleted only if two listings in a row, each begun after the row was read, have no source for it.
        unconfirmed = [change for change in changes if change.after is None and change.key not in report.doomed]
        ready = [change for change in changes if change.after is not None or change.key in report.doomed]
        report.doomed = {change.key for change in changes if change.after is None}
        done = self.writer.apply(table, ready)
        missed = {change.key for change in ready} - {change.key for change in done} - report.refused
        again = {change.shard for change in unconfirmed} | {change.shard for change in ready if change.key in missed}
        report.refused |= missed
        if any(change.before for change in done):  # That may have freed a unique value, in any shard.
            again |= {found.shard for found in comparison.having(Outcome.CONFLICT)}
        for change in done:
            # The app may have changed the source, and its own row, between our look and our write.
            if is_live or change.after is None:
                again.add(change.shard)
            if change.key not in report.inserted:
                (report.inserted if change.before is None else report.overwritten).add(change.key)
            report.changed[change.action] += 1
            report.repaired_shards.add(change.shard)
        comparison.count_as_repaired(done)
        return again

    def _plan(self, report: TableReport) -> list[Finding]:
        comparison, request = report.comparison, self.request
        if report.phase is Phase.NONE and not request.dry_run:
            return []
        if request.mode is Mode.SETTLE:
            conflicts = comparison.having(Outcome.CONFLICT)
            return [found for found in conflicts if found.conflict in request.conflicts and found.after]
        changes = comparison.having(*DRIFT)
        is_complete = not comparison.having(Outcome.UNREADABLE)
        return [
            change
            for change in changes
            if change.after is not None
            or (is_complete and (request.mode is Mode.RECONCILE or change.key in report.inserted))
        ]

    def _conclude(self, report: TableReport) -> list[Statement]:
        table, comparison, stay = report.table, report.comparison, self.state.stays[report.table.name]
        earlier = self.state.verdicts[table.name]
        verdicts = comparison.verdicts(self.catalogue, self.request.run_id, earlier, report.repaired_shards)
        earlier |= verdicts
        report.inserted, report.overwritten = set(), set()  # Frees their keys before the next stage.
        report.parity = Parity(table, earlier)
        clean = [shard for shard, verdict in verdicts.items() if not verdict.count(OUT_OF_PARITY)]
        is_counted = stay.phase is Phase.DUAL_WRITE and clean
        evidence = [record_compared(table, stay, clean, comparison.started_at)] if is_counted else []
        return [store_verdicts(self.services, table, verdicts), *evidence]
