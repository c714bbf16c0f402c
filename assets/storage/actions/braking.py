"""Gathers what the brake needs to know about a run's plans, and asks it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa

from assets.storage.actions.table_run import TableRun
from assets.storage.agreement import Agreement
from assets.storage.apply.foreign_keys import cascading_rows, stored_values
from assets.storage.apply.lookups import with_ids
from assets.storage.catalogue import Kind, Schema
from assets.storage.catalogue.schema import Key
from assets.storage.changes import Change
from assets.storage.plan.brake import Harm, is_counted, objection
from assets.storage.state.agreements import NOT_STORED, read_agreements
from assets.storage.state.brake_counts import read_count
from resources.services import Services

_COUNTED_AFRESH = 1000  # Rows. Counting reads each, so a run over some keys takes a larger table's count from `ops`.
_Rows = set[tuple[str, Key]]  # By table and primary key.


def apply_brake(services: Services, runs: Sequence[TableRun], confirm: Mapping[str, int]) -> None:
    """Sets each run's `objection`. Children come first, since a row that its own table deletes is no cascade."""
    by_table: dict[Schema, TableRun] = {run.table: run for run in runs if run.planned}
    deleted: _Rows = set()
    for table in reversed(runs[0].known.introspection.parents_first(list(by_table)) if by_table else []):
        run = by_table[table]
        counted = _count(services, run)
        deletes = [change for change in counted if change.after is None]
        own, cascade = _lost_rows(services, run, deletes)
        run.planned_cascade = len(cascade - deleted - own)
        if counted:
            harm = _harm(services, run, counted, deletes, {name for name, _ in own | cascade})
            run.objection = objection(run.table, harm)
            if run.objection and harm.rows <= confirm.get(table.name, 0):
                run.objection, run.is_confirmed = None, True
                run.are_prior_rows_confirmed |= bool(harm.prior)
        deleted |= set() if run.objection else own


def _count(services: Services, run: TableRun) -> list[Change]:
    """Marks the planned changes that count, and returns them."""
    known, counted = run.known, []
    if known.table.kind is Kind.DERIVED:
        _recall_last_writes(services, run)
    is_filled = known.is_filled
    for finding in run.planned:
        if not (change := finding.change) or change.key in run.inserted or change.key in run.counted:
            continue
        verdict = known.verdicts.get(finding.shard)
        is_new = bool(verdict and finding.uploaded > verdict.compared_at)
        is_spared = change.is_expiry and (change.earlier.is_ours or not known.may_have_prior_rows)
        if not (finding.is_refused or is_spared) and is_counted(
            run.table, run.phase, change, is_filled=is_filled, is_object_new=is_new
        ):
            change.counted = 1
            counted.append(change)
    return counted


def _recall_last_writes(services: Services, run: TableRun) -> None:
    """A derived table is compared without its agreements, which are only of our own writes."""
    changes = [found.change for found in run.planned if found.change]
    changes = changes if run.known.is_filled else [change for change in changes if change.before]
    places = {change: change.place for change in changes if change.place}
    stored = read_agreements(services.ops, run.known.id, list(places.values()))
    for change, place in places.items():
        change.earlier = Agreement.decode(stored.get(place, NOT_STORED).agreed)
        if change.before and change.after:
            change.agreement = change.agreement.replace(mark=change.earlier.mark)


def _harm(services: Services, run: TableRun, counted: list[Change], deletes: list[Change], losing: set[str]) -> Harm:
    """`losing`: the tables that would lose rows, this one's own or by a cascade."""
    known, cascaded = run.known, run.counts.cascaded + run.planned_cascade
    if run.counted_earlier is None:
        run.counted_earlier = read_count(services, known)
    tables = known.introspection.tables(run.table.database)
    harm = Harm(
        rows=len(run.counted) + len(counted) + cascaded,
        cascaded=cascaded,
        prior=sum(not change.earlier.is_ours for change in deletes) if known.may_have_prior_rows else 0,
        earlier=run.counted_earlier,
        emptied_by_triggers=sorted({name for table in losing for name in tables[table].emptied_by_triggers}),
    )
    is_partial, counted_last = run.comparison.is_partial, known.parity.table_count
    if is_partial and not known.parity.uncompared and counted_last > max(_COUNTED_AFRESH, 2 * len(deletes)):
        return replace(harm, table_rows=counted_last)
    is_all_deletes = len(deletes) == len(run.planned) >= (0 if is_partial else run.comparison.table_count)
    if not is_all_deletes and harm.rows + harm.earlier <= run.table.brake.rows:
        return harm
    rows = services.database(run.table.database).execute(sa.select(sa.func.count()).select_from(run.table.sql)).scalar()
    return replace(harm, table_rows=rows + run.counts.deleted, empties_table=is_all_deletes and len(deletes) >= rows)


def _lost_rows(services: Services, run: TableRun, deletes: list[Change]) -> tuple[_Rows, _Rows]:
    """Those that are deleted, and those that they take along."""
    if not deletes:
        return set(), set()
    table, info, database = run.table, run.known.info, services.database(run.table.database)
    tables = run.known.introspection.tables(table.database)
    if table.lookups:
        deletes = with_ids(database, tables, table, run.known.fit, deletes).changes
    own = {(info.name, key) for key in stored_values(database, info, table, info.whole.key, deletes).values()}
    return own, cascading_rows(database, tables, info, table.key, [change.key for change in deletes])
