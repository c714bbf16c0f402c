"""An operator's decisions, as jobs, so that each has its place in the run history."""

from collections.abc import Iterator
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets.storage.catalogue import Phase
from assets.storage.control.gate import fresh_gates
from assets.storage.control.phase_change import change_phase
from assets.storage.control.settle import Side, settle
from assets.storage.control.undo import undo
from assets.storage.engine.sync import as_counts
from assets.storage.load import load_catalogue
from jobs.storage.sync import STORAGE_TAGS
from resources.errors import EdgekeeperError, UsageError
from resources.services import Services

Summary = dict[str, Any]

_TABLES = "Names, migration steps such as P1, or `all`."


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
def record_phase(
    context: dg.OpExecutionContext, config: PhaseConfig, services: dg.ResourceParam[Services]
) -> Iterator[dg.Output[Summary]]:
    if not config.tables:  # As the launchpad scaffolds it, beside the first phase.
        raise UsageError("No table is named. Under `tables`, give names, migration steps, or `all`.")
    catalogue = load_catalogue(services.settings)
    tables, phase = catalogue.select(config.tables), Phase(config.phase)
    change = change_phase(services, catalogue, tables, phase, force=config.force, run_id=context.run.run_id)
    summary = change.to_json()
    yield dg.Output(summary, metadata=summary | {"only_in_d1": {t: len(r) for t, r in change.only_in_d1.items()}})
    if change.refusal:
        raise EdgekeeperError(change.refusal)


@dg.op
def try_gate(
    context: dg.OpExecutionContext, config: GateConfig, services: dg.ResourceParam[Services]
) -> dg.Output[Summary]:
    catalogue = load_catalogue(services.settings)
    found = fresh_gates(services, catalogue, catalogue.select(config.tables), context.run.run_id)
    summary: Summary = {
        "open": all(gate.is_open for gate in found),
        "tables": {g.table.name: g.to_json() for g in found},
    }
    return dg.Output(summary, metadata=summary)


@dg.op
def settle_conflicts(
    context: dg.OpExecutionContext, config: SettleConfig, services: dg.ResourceParam[Services]
) -> dg.Output[Summary]:
    catalogue = load_catalogue(services.settings)
    table, run_id = catalogue.table(config.table), context.run.run_id
    summary = {"settled": settle(services, catalogue, table, config.conflicts, Side(config.side), run_id)}
    return dg.Output(summary, metadata=summary)


@dg.op
def revert_changes(
    context: dg.OpExecutionContext, config: UndoConfig, services: dg.ResourceParam[Services]
) -> dg.Output[Summary]:
    undone = undo(services, load_catalogue(services.settings), config.run_id.strip(), context.run.run_id)
    tables: Summary = {name: {**as_counts(result.changed), "left": result.left} for name, result in undone.items()}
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
