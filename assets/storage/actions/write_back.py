"""Carrying D1's changes to the store: compare, ask the brake, rewrite the objects, and compare again."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from assets.storage.actions.carrying import Carrying, Written
from assets.storage.actions.sync import Mode, SyncReport, SyncRequest, TableReport, sync
from assets.storage.agreement import UNUSED
from assets.storage.apply.writer import Writer, open_writer
from assets.storage.catalogue import Catalogue, Implied, Kind, NoInverse, Outcome, Phase, Table
from assets.storage.changes import Action
from assets.storage.compare.key_scope import Keys
from assets.storage.findings import Finding
from assets.storage.plan.brake import Harm, objection
from assets.storage.preflight import usable_tables
from assets.storage.state.agreements import store_agreements
from assets.storage.state.brake_counts import BRAKE_COUNTS, read_count
from assets.storage.state.phases import read_phases
from assets.storage.state.state import REFUSALS, State, TableState, read_state
from resources.database.paging import in_pages
from resources.database.statements import Statement, insert_rows
from resources.errors import UsageError
from resources.services import Services

_PASSES = 3  # What fails may do so only because the app was in the middle of a change.
_NOT_IMPLIED = "no object can hold it by itself, and no row of another table brings it along"
_IN_THE_WAY = (Outcome.CONFLICT, Outcome.STRANDED, Outcome.UNREADABLE, Outcome.INVALID)


@dataclass(frozen=True, kw_only=True)
class WriteBackRequest:
    tables: Sequence[Table]
    run_id: str
    dry_run: bool = False
    confirm: Mapping[str, int] = field(default_factory=dict)  # By table: the rows that may pass the brake.
    keys: Keys | None = None  # Only these objects, with no listing.


@dataclass
class WriteBackReport:
    tables: dict[str, Written] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)  # By table: why nothing of it was written.
    left: dict[str, list[dict[str, str]]] = field(default_factory=dict)  # By table: masked findings.
    compared: dict[str, TableReport] = field(default_factory=dict)

    @property
    def failure(self) -> str | None:
        """Why the store may still lack something that D1 has."""
        said = list(self.refusals.values())
        for name, rows in self.left.items():
            count = f"{len(rows):,} row{'s' * (len(rows) > 1)}"
            said.append(f"In {name}, {count} could not be written back ({rows[0]['reason']}).")
        return " ".join(said) or None

    def to_json(self) -> dict[str, Any]:
        tables = {name: vars(written) for name, written in self.tables.items()}
        return {"tables": tables, "refused": self.refusals, "left": self.left}


def write_back(
    services: Services, catalogue: Catalogue, request: WriteBackRequest, writer: Writer | None = None
) -> WriteBackReport:
    """An action that passes its `writer` holds the lease on `with_siblings` of the tables."""
    if not (chosen := usable_tables(services, [table for table in request.tables if table.kind is Kind.MOVED])):
        raise UsageError("Only a moved table is written back: a derived one follows its objects.")
    tables = with_siblings(services, catalogue, chosen)
    with ExitStack() as stack:
        if not (writer or request.dry_run):
            writer = stack.enter_context(open_writer(services, catalogue, tables, request.run_id, "write-back"))
        state = writer.state if writer else read_state(services, catalogue, tables)
        return _WritingBack(services, catalogue, replace(request, tables=chosen), tables, state, writer).run()


def with_siblings(services: Services, catalogue: Catalogue, tables: Sequence[Table]) -> list[Table]:
    """And the moved tables with the same objects, since an object is rewritten for all its rows at once."""
    shapes = {shape for table in tables for shape in _shapes(table)}
    others = [t for t in catalogue.tables if t not in tables and t.kind is Kind.MOVED and shapes & _shapes(t)]
    phases = read_phases(services, others) if others else {}
    return [t for t in catalogue.tables if t in tables or (t in others and phases[t.name].phase is not Phase.NONE)]


def obstacle(known: TableState) -> str | None:
    """Why a table cannot be written back now."""
    table = known.table
    if isinstance(table.inverse, NoInverse):
        return f"Table {table.name} cannot be written back: {table.inverse.reason}."
    if known.phase is Phase.NONE:
        return f"Table {table.name} has no phase. Record one with `edgekeeper phase set`."
    if not known.traits.takes_conditions and known.phase is not Phase.CUT_OVER:
        return (
            f"Table {table.name} can be written back only in cut-over: KV takes no conditions, "
            "so a write could replace one that the app has just made."
        )
    return known.hold and f"Table {table.name} is not written back while {known.hold}."


def _shapes(table: Table) -> set[tuple[str, str]]:
    return {(table.store, re.sub(r"\?P<\w+>", "", source.pattern.pattern)) for source in table.sources}


@dataclass
class _WritingBack:
    services: Services
    catalogue: Catalogue
    request: WriteBackRequest
    tables: Sequence[Table]
    state: State
    writer: Writer | None
    report: WriteBackReport = field(default_factory=WriteBackReport)

    def run(self) -> WriteBackReport:
        report, known = self.report, [self.state[table] for table in self.tables]
        blocked = {each.table: reason for each in known if (reason := obstacle(each))}
        report.refusals = {table.name: blocked[table] for table in self.request.tables if table in blocked}
        report.tables = {table.name: Written() for table in self.request.tables if table not in blocked}
        if not report.tables:
            return report
        compared = self._compare()
        carrying = Carrying(self.services, self.catalogue, self.state, known, self.writer, report.tables)
        free, chosen = (
            [each for each in known if each.table not in blocked],
            [self.state[t] for t in self.request.tables],
        )
        implied = {name for each in free if _is_implied(each) for name in _ahead(compared, each)}
        for _ in range(_PASSES):
            ahead, refused = self._past_the_brake(compared, free), set(carrying.refused)
            if not carrying.carry(ahead, chosen, compared):
                break
            if not self.writer or any(each.traits.settling_ms for each in known):  # A second look could be stale.
                implied = set()
                break
            earlier, compared = compared, self._compare()
            if self._keep_unused(self.writer, earlier, compared):
                compared = self._compare()
            if not carrying.to_try_again and carrying.refused.keys() <= refused:
                break
        self._conclude(compared, carrying, implied)
        return report

    def _compare(self) -> SyncReport:
        run_id, keys = self.request.run_id, self.request.keys
        request = SyncRequest(mode=Mode.CHECK, tables=self.tables, dry_run=not self.writer, keys=keys, run_id=run_id)
        compared = sync(self.services, self.catalogue, request, self.writer)
        self.report.compared |= compared.tables if self.writer else {}
        return compared

    def _past_the_brake(self, compared: SyncReport, tables: Sequence[TableState]) -> dict[TableState, list[Finding]]:
        """What is to be carried. A table that the brake holds, holds those that share its objects."""
        ahead = {known: list(_ahead(compared, known).values()) for known in tables if not _is_implied(known)}
        held: set[tuple[str, str]] = set()
        for known, findings in ahead.items():
            actions = Counter(found.ahead for found in findings)
            if not (deletes := actions[Action.DELETE]):
                continue
            in_d1 = known.parity.table_count if self.request.keys is None else self._count_rows(known.table)
            rows, earlier = in_d1 - actions[Action.INSERT] + deletes, read_count(self.services, known)
            harm = Harm(rows=deletes, earlier=earlier, table_rows=rows, empties_table=not in_d1, is_in_store=True)
            if (said := objection(known.table, harm)) and deletes > self.request.confirm.get(known.table.name, 0):
                self.report.refusals[known.table.name] = said
                held |= _shapes(known.table)
            elif said and self.writer:
                self.writer.lease.write([sa.delete(BRAKE_COUNTS).where(BRAKE_COUNTS.c.table_id == known.id)])
        return {known: findings for known, findings in ahead.items() if not held & _shapes(known.table)}

    def _count_rows(self, table: Table) -> int:
        query = sa.select(sa.func.count()).select_from(sa.table(table.name))
        return int(self.services.database(table.database).execute(query).rows[0][0])

    def _keep_unused(self, writer: Writer, earlier: SyncReport, later: SyncReport) -> bool:
        """Our own write must not come back as the deletion of a tag that the app has kept. Returns whether it would."""
        statements: list[Statement] = []
        for known in filter(_is_implied, map(self.state.__getitem__, self.tables)):
            before, after = (
                {(f.shard, known.fit.key_digest(f.key)) for f in findings if f.key and not f.source}
                for findings in (report.tables[known.table.name].comparison.findings for report in (earlier, later))
            )
            statements += store_agreements(known.id, dict.fromkeys(after - before, UNUSED.encode()))
        for statement in statements:
            writer.lease.write([statement])
        return bool(statements)

    def _conclude(self, compared: SyncReport, carrying: Carrying, implied: Collection[str]) -> None:
        is_explained = self.report.refusals or carrying.refused or carrying.to_try_again
        lasting = carrying.refused | dict.fromkeys(() if is_explained else implied, _NOT_IMPLIED)
        causes = {name: f"it cannot be written back: {cause}" for name, cause in lasting.items()}
        if self.writer and self._record_refusals(self.writer, compared, causes):
            compared = self._compare()
        causes |= carrying.to_try_again
        for name in self.report.tables:
            table, left = compared.tables[name].table, []
            for found in compared.tables[name].comparison.findings:
                if found.ahead_id in causes:
                    left.append(found.describe(self.catalogue, table) | {"reason": causes[found.ahead_id]})
                elif found.outcome in _IN_THE_WAY and not found.ahead_id:
                    left.append(found.describe(self.catalogue, table))
            self.report.left |= {name: left} if left else {}

    def _record_refusals(self, writer: Writer, compared: SyncReport, causes: Mapping[str, str]) -> bool:
        """So that `diff` and the checks name them. Returns whether any is new."""
        rows = []
        for known in map(self.state.__getitem__, self.tables):
            for name, found in _ahead(compared, known).items():
                if name in causes and known.refusals.get(name) != (found.shard, causes[name]):
                    known.refusals[name] = found.shard, causes[name]
                    rows.append({"table_id": known.id, "shard": found.shard, "change_id": name, "cause": causes[name]})
        for page in in_pages(rows):
            writer.lease.write([insert_rows(REFUSALS, page).prefix_with("OR REPLACE")])
        return bool(rows)


def _ahead(compared: SyncReport, known: TableState) -> dict[str, Finding]:
    """By their ids."""
    return {found.ahead_id: found for found in compared.tables[known.table.name].comparison.ahead}


def _is_implied(known: TableState) -> bool:
    return isinstance(known.table.inverse, Implied)
