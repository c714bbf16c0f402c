"""An operator's decisions, as jobs, so that each has its place in the run history."""

from collections.abc import Iterator
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets.steps import Caller, records_errors
from assets.storage.actions import gate
from assets.storage.actions.phase import change_phase
from assets.storage.actions.settle import Side, settle
from assets.storage.actions.undo import undo
from assets.storage.catalogue import Catalogue, Phase
from assets.storage.definitions.events import show_tables
from jobs.storage.sync import STORAGE_TAGS
from jobs.storage.tables import become_the_writer, create_missing, list_differences
from resources.clock import from_iso
from resources.errors import EdgekeeperError, UsageError
from resources.services import Databases, Services, Stores

Summary = dict[str, Any]

TABLES_HELP = "Names, migration steps, or `all`."
_ITEMS_SHOWN = 20


class GateConfig(dg.Config):
    tables: list[str] = Field(["all"], description=TABLES_HELP)


class PhaseConfig(dg.Config):
    tables: list[str] = Field(description=TABLES_HELP)
    phase: Literal["r2-only", "dual-write", "switching", "cut-over"]
    force: bool = Field(False, description="Pass a closed gate, or go on while the two sides differ.")


class SettleConfig(dg.Config):
    table: str
    conflicts: list[str] = Field(description="Ids from `edgekeeper diff` or a check's examples, or `all`.")
    side: Literal["r2", "d1"] = Field(description="Take R2's value, or accept D1 as it is.")


class UndoConfig(dg.Config):
    run_id: str = Field(description="The whole id, or its first eight characters.")
    since: str | None = Field(None, description="An ISO time, in UTC unless it says otherwise. Earlier changes stay.")


@dg.op(out=dg.Out(dict))
@records_errors
def record_phase(
    context: dg.OpExecutionContext,
    config: PhaseConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Iterator[dg.Output[Summary]]:
    services = Services.using(databases, stores).reporting_to(context.log.info)
    if not config.tables:  # As the launchpad scaffolds it, beside the first phase.
        raise UsageError("No table is named. Under `tables`, give names, migration steps, or `all`.")
    tables, phase = catalogue.select(config.tables), Phase(config.phase)
    change = change_phase(services, catalogue, tables, phase, force=config.force, run_id=context.run.run_id)
    show_tables(context, services, change.compared.values(), with_gate=True if change.closed_gates else None)
    caller.send(change)
    yield from finish(change.to_json(), change.refusal)


@dg.op(out=dg.Out(dict))
@records_errors
def try_gate(
    context: dg.OpExecutionContext,
    config: GateConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Iterator[dg.Output[Summary]]:
    services = Services.using(databases, stores).reporting_to(context.log.info)
    report = gate.try_gate(services, catalogue, catalogue.select(config.tables), context.run.run_id)
    show_tables(context, services, report.compared, with_gate=True)
    caller.send(report)
    closed = "; ".join(f"{found.table.name}: {found.blockers[0]}" for found in report.gates if not found.is_open)
    yield from finish(report.to_json(), None if report.is_open else f"The gate is closed. {closed}.")


@dg.op(out=dg.Out(dict))
@records_errors
def settle_conflicts(
    context: dg.OpExecutionContext,
    config: SettleConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Iterator[dg.Output[Summary]]:
    services = Services.using(databases, stores).reporting_to(context.log.info)
    table, run_id = catalogue.table(config.table), context.run.run_id
    settlement = settle(services, catalogue, table, config.conflicts, Side(config.side), run_id)
    show_tables(context, services, settlement.compared)
    caller.send(settlement)
    yield from finish({"settled": settlement.settled}, settlement.failure)


@dg.op(out=dg.Out(dict))
@records_errors
def revert_changes(
    context: dg.OpExecutionContext,
    config: UndoConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Iterator[dg.Output[Summary]]:
    services = Services.using(databases, stores).reporting_to(context.log.info)
    try:
        since = from_iso(config.since) if config.since else 0
    except ValueError:
        raise UsageError("`since` takes a time such as 2027-01-04T15:30:00Z.") from None
    report = undo(services, catalogue, config.run_id.strip(), context.run.run_id, since)
    show_tables(context, services, report.compared)
    caller.send(report)
    yield from finish(report.to_json(), f"Rows that were not reverted: {report.left:,}." if report.left else None)


def finish(summary: Summary, failure: str | None) -> Iterator[dg.Output[Summary]]:
    yield dg.Output(shortened := _shortened(summary), metadata=shortened)
    if failure:
        raise EdgekeeperError(failure)


def _shortened(value: Any) -> Any:
    """A run's record holds examples, and not every row."""
    if isinstance(value, dict):
        return {name: _shortened(member) for name, member in value.items()}
    if isinstance(value, list) and len(value) > _ITEMS_SHOWN:
        return [*value[:_ITEMS_SHOWN], f"and {len(value) - _ITEMS_SHOWN:,} more"]
    return value


def control_job(name: str, op: dg.OpDefinition, description: str) -> dg.JobDefinition:
    graph = dg.GraphDefinition(name, node_defs=[op])
    return graph.to_job(description=description, executor_def=dg.in_process_executor, tags=STORAGE_TAGS)


CONTROL_JOBS = [
    list_differences,
    create_missing,
    become_the_writer,
    control_job("set_phase", record_phase, "Catch up, and record what the app is doing with some tables."),
    control_job("gate", try_gate, "Compare afresh, without the cache. Fails while anything blocks cut-over."),
    control_job("settle", settle_conflicts, "Settle conflicts, or accept invalid and stranded objects."),
    control_job(
        "undo", revert_changes, "Revert a run's changes. Fails if a row has changed since, and leaves that row."
    ),
]
