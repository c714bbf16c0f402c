"""Turns the form of each button into the launch of a job. The job decides whether that may be done."""

from collections.abc import Callable
from typing import Any

import dagster as dg
from starlette.datastructures import ImmutableMultiDict

from assets.storage.actions.settle import Side
from assets.storage.actions.sync import Mode
from assets.storage.catalogue import Table
from assets.storage.definitions.checks import checks_of
from assets.storage.definitions.specs import keys_to_fill
from jobs.storage import control, sync
from orchestration.storage.triggers import range_tags
from orchestration.web.pages.context import PageContext
from orchestration.web.pages.launching import Launch
from orchestration.web.pages.tables import chosen_phase, chosen_side
from resources.errors import UsageError

Form = ImmutableMultiDict[str, str]


def compare(context: PageContext, form: Form) -> Launch:
    checks = [check.key for table in _tables(context, form) for check in checks_of(table)]
    return Launch(f"Compare {_named(form)}", "audit", assets=[], checks=checks)


def dry_run(context: PageContext, form: Form) -> Launch:
    config = sync.DryRunConfig(job=_mode(form).value, tables=_names(context, form), confirm=_confirm(context, form))
    return Launch(f"Dry run of {_named(form)}", "dry_run", _for_op(sync.plan_changes, config))


def repair(context: PageContext, form: Form) -> Launch:
    tables, mode = _tables(context, form), _mode(form)
    return Launch(
        f"Repair {_named(form)}",
        mode.value,
        sync.sync_config(mode, _confirm(context, form)),
        range_tags() if any(table.sharding for table in tables) else {},
        keys_to_fill(context.catalogue, tables),
    )


def try_gate(context: PageContext, form: Form) -> Launch:
    config = control.GateConfig(tables=_names(context, form))
    return Launch(f"Try the gate of {_named(form)}", "gate", _for_op(control.try_gate, config))


def set_phase(context: PageContext, form: Form) -> Launch:
    phase = chosen_phase(form).value
    config = control.PhaseConfig(tables=_names(context, form), phase=phase, force="force" in form)
    return Launch(f"Put {_named(form)} in {phase}", "set_phase", _for_op(control.record_phase, config))


def settle(context: PageContext, form: Form) -> Launch:
    table, side = context.catalogue.table(form.get("table", "")), chosen_side(form)
    if not (conflicts := form.getlist("conflict")):
        raise UsageError("Nothing is selected.")
    config = control.SettleConfig(table=table.name, conflicts=conflicts, side=side.value)
    title = f"Settle {table.name} for {'D1' if side is Side.D1 else 'the store'}"
    return Launch(title, "settle", _for_op(control.settle_conflicts, config))


def undo(context: PageContext, form: Form) -> Launch:
    config = control.UndoConfig(run_id=form.get("id", ""))
    return Launch(f"Undo run {config.run_id[:8]}", "undo", _for_op(control.revert_changes, config))


def make_report(context: PageContext, form: Form) -> Launch:
    return Launch("Update the report", "probe_report")


ACTIONS: dict[str, Callable[[PageContext, Form], Launch]] = {
    action.__name__: action for action in (compare, dry_run, repair, try_gate, set_phase, settle, undo, make_report)
}


def _for_op(op: dg.OpDefinition, config: dg.Config) -> dict[str, Any]:
    return {"ops": {op.name: {"config": config.model_dump(mode="json", exclude_none=True)}}}


def _tables(context: PageContext, form: Form) -> list[Table]:
    return context.catalogue.select([form.get("table", "")])


def _names(context: PageContext, form: Form) -> list[str]:
    return [table.name for table in _tables(context, form)]


def _named(form: Form) -> str:
    return "all tables" if form["table"] == "all" else form["table"]


def _mode(form: Form) -> Mode:
    return Mode.RECONCILE if "delete" in form else Mode.BACKFILL


def _confirm(context: PageContext, form: Form) -> dict[str, int]:
    if not (rows := form.get("confirm", "").strip()):
        return {}
    if not (rows.isascii() and rows.isdigit() and len(rows) < 12):
        raise UsageError("The rows that may pass the brake must be a whole number.")
    return {context.catalogue.table(form["table"]).name: int(rows)}
