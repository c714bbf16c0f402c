"""An operator's decisions, as jobs, so that each has its place in the run history."""

from collections.abc import Iterator
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets.steps import Caller, records_errors
from assets.storage.catalogue import Catalogue, Phase
from assets.storage.control.gate import fresh_gates
from assets.storage.control.phase_change import change_phase
from assets.storage.control.settle import Side, settle
from assets.storage.control.undo import undo
from assets.storage.engine.sync import as_counts
from jobs.storage.sync import STORAGE_TAGS
from resources.errors import EdgekeeperError, UsageError
from resources.services import Databases, Services, Stores

Summary = dict[str, Any]

_TABLES = "Names, migration steps, or `all`."


class GateConfig(dg.Config):
    tables: list[str] = Field(["all"], description=_TABLES)


class PhaseConfig(dg.Config):
    tables: list[str] = Field(description=_TABLES)
    phase: Literal["r2-only", "dual-write", "cut-over"]
    force: bool = Field(False, description="Pass a closed gate, or leave cut-over.")


class SettleConfig(dg.Config):
    table: str
    conflicts: list[str] = Field(description="Ids from `edgekeeper diff`, or `all`.")
    side: Literal["r2", "d1"] = Field(description="Take R2's value, or keep D1's.")


class UndoConfig(dg.Config):
    run_id: str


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
    services = Services.using(databases, stores)
    if not config.tables:  # As the launchpad scaffolds it, beside the first phase.
        raise UsageError("No table is named. Under `tables`, give names, migration steps, or `all`.")
    tables, phase = catalogue.select(config.tables), Phase(config.phase)
    change = change_phase(services, catalogue, tables, phase, force=config.force, run_id=context.run.run_id)
    summary = change.to_json()
    caller.send(summary)
    yield dg.Output(summary, metadata=summary | {"only_in_d1": {t: len(r) for t, r in change.only_in_d1.items()}})
    if change.refusal:
        raise EdgekeeperError(change.refusal)


@dg.op
@records_errors
def try_gate(
    context: dg.OpExecutionContext,
    config: GateConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> dg.Output[Summary]:
    services = Services.using(databases, stores)
    found = fresh_gates(services, catalogue, catalogue.select(config.tables), context.run.run_id)
    summary: Summary = {
        "open": all(gate.is_open for gate in found),
        "tables": {g.table.name: g.to_json() for g in found},
    }
    caller.send(summary)
    return dg.Output(summary, metadata=summary)


@dg.op
@records_errors
def settle_conflicts(
    context: dg.OpExecutionContext,
    config: SettleConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> dg.Output[Summary]:
    services = Services.using(databases, stores)
    table, run_id = catalogue.table(config.table), context.run.run_id
    summary = {"settled": settle(services, catalogue, table, config.conflicts, Side(config.side), run_id)}
    caller.send(summary)
    return dg.Output(summary, metadata=summary)


@dg.op
@records_errors
def revert_changes(
    context: dg.OpExecutionContext,
    config: UndoConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> dg.Output[Summary]:
    services = Services.using(databases, stores)
    undone = undo(services, catalogue, config.run_id.strip(), context.run.run_id)
    tables: Summary = {name: {**as_counts(result.changed), "left": result.left} for name, result in undone.items()}
    caller.send({"tables": tables})
    return dg.Output({"tables": tables}, metadata={name: t | {"left": t["left"][:20]} for name, t in tables.items()})


def _job(name: str, op: dg.OpDefinition, description: str) -> dg.JobDefinition:
    graph = dg.GraphDefinition(name, node_defs=[op])
    return graph.to_job(description=description, executor_def=dg.in_process_executor, tags=STORAGE_TAGS)


CONTROL_JOBS = [
    _job("set_phase", record_phase, "Record what the app is doing with some tables."),
    _job("gate", try_gate, "Compare afresh, without the cache, and say what blocks cut-over."),
    _job("settle", settle_conflicts, "Settle conflicts for R2 or for D1."),
    _job("undo", revert_changes, "Revert a run's changes whose rows are still as it left them."),
]
