"""An operator's decisions, as jobs, so that each has its place in the run history."""

from typing import Literal

import dagster as dg
from pydantic import Field

from assets.display import counted, page_of_tables
from assets.steps import Caller
from assets.storage.actions import gate
from assets.storage.actions.phase import change_phase
from assets.storage.actions.settle import Side, settle
from assets.storage.actions.undo import undo_runs
from assets.storage.catalogue import Catalogue, Phase
from assets.storage.definitions import results
from assets.storage.definitions.events import show_tables
from assets.storage.definitions.keys import select_tables, table_name
from assets.storage.state.run_counts import read_counts
from jobs.actions import Ending, action_job, finish
from jobs.storage.sync import STORAGE_TAGS, TABLE_HELP, TABLES_HELP
from jobs.storage.tables import become_the_writer, create_missing, list_differences
from resources.clock import from_iso
from resources.errors import UsageError
from resources.services import Databases, Services, Stores


class GateConfig(dg.Config):
    tables: list[str] = Field(["all"], description=TABLES_HELP)


class PhaseConfig(dg.Config):
    tables: list[str] = Field(description=TABLES_HELP)
    phase: Literal["r2-only", "dual-write", "switching", "cut-over"] = Field(
        description="What the app does with them: r2-only, dual-write, switching or cut-over."
    )
    force: bool = Field(False, description="Pass a closed gate, or go on while the two sides differ.")


class SettleConfig(dg.Config):
    table: str = Field(description=TABLE_HELP)
    conflicts: list[str] = Field(description="Ids, in quotes, from the job `diff` or a check's examples. Or `all`.")
    side: Literal["r2", "d1"] = Field(description="`r2` makes the row match its object. `d1` accepts D1 as it is.")


class UndoConfig(dg.Config):
    run_id: str = Field(description="In quotes: a run's id, whole or its first eight characters, or a backfill's.")
    since: str | None = Field(None, description="An ISO time, in UTC unless it says otherwise. Earlier changes stay.")


@action_job("set_phase", STORAGE_TAGS)
def record_phase(
    context: dg.OpExecutionContext,
    config: PhaseConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Ending:
    """Catch up, and record what the app is doing with some tables."""
    services = Services.using(databases, stores).reporting_to(context.log.info)
    if not config.tables:  # As the launchpad scaffolds it, beside the first phase.
        raise UsageError("No table is named. Under `tables`, give names, migration steps, or `all`.")
    tables, phase = select_tables(catalogue, config.tables), Phase(config.phase)
    change = change_phase(services, catalogue, tables, phase, force=config.force, run_id=context.run.run_id)
    show_tables(context, services, change.compared.values(), with_gate=True if change.closed_gates else None)
    caller.send(change)
    forced, left = ", by force" * config.force, sum(map(len, change.left_behind.values()))
    said = f"Now in {phase}{forced}: {', '.join(change.changed)}." if change.changed else f"Already in {phase}."
    said += f" Still unresolved: {counted(left, 'row')}." if left else ""
    said += f" Left out as derived: {', '.join(change.left_out)}." if change.left_out else ""
    yield from finish(
        said,
        page_of_tables(tables),
        failure=change.refusal,
        caught_up=({"table": name, **results.count_columns(counts)} for name, counts in change.caught_up.items()),
        written_back=({"table": name, **vars(written)} for name, written in change.written_back.items()),
        gates=results.gate_rows(change.closed_gates),
        only_in_d1=({"table": name, "row": key} for name, keys in change.only_in_d1.items() for key in keys),
        unresolved=results.findings_by_table(change.left_behind),
        never_matched=({"table": name, "gap": gap} for name, gaps in change.gaps.items() for gap in gaps),
    )


@action_job("gate", STORAGE_TAGS)
def try_gate(
    context: dg.OpExecutionContext,
    config: GateConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Ending:
    """Compare afresh, without the cache. Fails while anything blocks cut-over."""
    services = Services.using(databases, stores).reporting_to(context.log.info)
    report = gate.try_gate(services, catalogue, select_tables(catalogue, config.tables), context.run.run_id)
    show_tables(context, services, report.compared, with_gate=True)
    caller.send(report)
    closed = [f"{found.table.name}: {found.blockers[0]}" for found in report.gates if not found.is_open]
    others = f". It is closed for {counted(len(closed) - 1, 'more table')}" if closed[1:] else ""
    yield from finish(
        f"The gate is open for {', '.join(found.table.name for found in report.gates)}.",
        page_of_tables([found.table for found in report.gates]),
        failure=None if report.is_open else f"The gate is closed. {next(iter(closed), 'No table exists')}{others}.",
        gates=results.gate_rows(report.gates),
        unresolved=results.unresolved_rows(report.compared),
    )


@action_job("settle", STORAGE_TAGS)
def settle_conflicts(
    context: dg.OpExecutionContext,
    config: SettleConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Ending:
    """Settle conflicts, or accept invalid and stranded objects."""
    services = Services.using(databases, stores).reporting_to(context.log.info)
    if not (conflicts := [conflict.strip() for conflict in config.conflicts]):
        raise UsageError("No conflict is named. Under `conflicts`, give ids from the job `diff`, or `all`.")
    table = catalogue.table(table_name(config.table))
    settlement = settle(services, catalogue, table, conflicts, Side(config.side), context.run.run_id)
    show_tables(context, services, settlement.compared)
    caller.send(settlement)
    yield from finish(
        f"Settled {settlement.settled:,} in {table.name} for {config.side.upper()}.",
        page_of_tables([table]),
        failure=settlement.failure,
        written=results.example_rows(catalogue, settlement.compared),
        unresolved=results.unresolved_rows(settlement.compared),
    )


@action_job("undo", STORAGE_TAGS)
def revert_changes(
    context: dg.OpExecutionContext,
    config: UndoConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Ending:
    """Revert a run's changes. Fails if a row has changed since, and leaves that row."""
    services, typed = Services.using(databases, stores).reporting_to(context.log.info), config.run_id.strip()
    try:
        since = from_iso(config.since) if config.since else 0
    except ValueError:
        raise UsageError("`since` takes a time such as 2027-01-04T15:30:00Z.") from None
    writers = [
        run.run_id
        for run in context.instance.get_runs(dg.RunsFilter(tags={"dagster/backfill": typed}))  # Newest first.
        if any(counts.total for counts in read_counts(services, [run.run_id], catalogue.tables).values())
    ]
    report = undo_runs(services, catalogue, writers or [typed], context.run.run_id, since)
    show_tables(context, services, report.compared)
    caller.send(report)
    objects = sum(table.objects for table in report.tables.values())
    done = [results.in_words(table.counts for table in report.tables.values())]
    done += [f"{counted(objects, 'object')} put back"] * bool(objects)
    yield from finish(
        f"Undid {typed[:8]}: {', '.join(filter(None, done)) or 'nothing was left to revert'}.",
        page_of_tables([compared.table for compared in report.compared]),
        failure=f"Rows that were not reverted: {report.left:,}." if report.left else None,
        tables=(
            {"table": name, **results.count_columns(table.counts), "objects": table.objects or None}
            for name, table in report.tables.items()
        ),
        left_as_it_is=({"table": name, **row} for name, table in report.tables.items() for row in table.left),
    )


CONTROL_JOBS = [record_phase, try_gate, settle_conflicts, revert_changes]
CONTROL_JOBS += [list_differences, create_missing, become_the_writer]
