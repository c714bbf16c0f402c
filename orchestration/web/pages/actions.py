"""Turns the form of each button into the launch of a job. The job decides whether that may be done."""

from collections.abc import Callable
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from assets.fleet.site.masking import masked_url
from assets.storage.actions.settle import Side
from assets.storage.actions.sync import Mode
from assets.storage.catalogue import Table
from assets.storage.definitions.checks import checks_of
from assets.storage.definitions.specs import keys_to_fill
from jobs.storage.sync import range_tags, sync_config
from orchestration.web.pages.context import PageContext
from orchestration.web.pages.launching import Launch
from orchestration.web.pages.servers import job_url, named_server
from orchestration.web.pages.tables import EVERY_TABLE, chosen_phase, chosen_side
from resources.errors import UsageError
from resources.mcp.urls import InvalidUrl, parse_server_url

Form = ImmutableMultiDict[str, str]
Button = Callable[[PageContext, Form], Launch]

ACTIONS: dict[str, Button] = {}


def _action(button: Button) -> Button:
    """Its name is the `data-action` of its buttons."""
    ACTIONS[button.__name__] = button
    return button


@_action
def compare(context: PageContext, form: Form) -> Launch:
    checks = [check.key for table in _tables(context, form) for check in checks_of(table)]
    return Launch(f"Compare {_named(form)}", "audit", assets=[], checks=checks)


@_action
def dry_run(context: PageContext, form: Form) -> Launch:
    config = _op("plan_changes", job=_mode(form).value, tables=_names(context, form), confirm=_confirm(context, form))
    return Launch(f"Dry run of {_named(form)}", "dry_run", config)


@_action
def repair(context: PageContext, form: Form) -> Launch:
    tables, mode = _tables(context, form), _mode(form)
    return Launch(
        f"Repair {_named(form)}",
        mode.value,
        sync_config(mode, _confirm(context, form)),
        range_tags() if any(table.sharding for table in tables) else {},
        None if form["table"] == EVERY_TABLE else keys_to_fill(context.catalogue, tables),
    )


@_action
def write_back(context: PageContext, form: Form) -> Launch:
    tables, is_dry = _names(context, form), "dry_run" in form
    config = _op("carry_rows_to_store", tables=tables, dry_run=is_dry, confirm=_confirm(context, form))
    return Launch(f"{'Dry run of writing' if is_dry else 'Write'} {_named(form)} back", "write_back", config)


@_action
def try_gate(context: PageContext, form: Form) -> Launch:
    config = _op("try_gate", tables=_names(context, form))
    return Launch(f"Try the gate of {_named(form)}", "gate", config)


@_action
def set_phase(context: PageContext, form: Form) -> Launch:
    phase = chosen_phase(form).value
    config = _op("record_phase", tables=_names(context, form), phase=phase, force="force" in form)
    return Launch(f"Put {_named(form)} in {phase}", "set_phase", config)


@_action
def settle(context: PageContext, form: Form) -> Launch:
    table, side = context.catalogue.table(form.get("table", "")), chosen_side(form)
    if not (conflicts := form.getlist("conflict")):
        raise UsageError("Nothing is selected.")
    config = _op("settle_conflicts", table=table.name, conflicts=conflicts, side=side.value)
    return Launch(f"Settle {table.name} for {'D1' if side is Side.D1 else 'the store'}", "settle", config)


@_action
def undo(context: PageContext, form: Form) -> Launch:
    run_id = form.get("id", "")
    return Launch(f"Undo run {run_id[:8]}", "undo", _op("revert_changes", run_id=run_id))


@_action
def take_over(context: PageContext, form: Form) -> Launch:
    return Launch("Take over", "take_over")


@_action
def add_servers(context: PageContext, form: Form) -> Launch:
    """A mistyped URL is refused here, while it is still in its field."""
    if not (urls := form.get("urls", "").split()):
        raise UsageError("Give at least one URL, like https://example.com/mcp.")
    for number, url in enumerate(urls, start=1):
        try:
            parse_server_url(url)
        except InvalidUrl as error:
            raise UsageError(f"URL {number} of {len(urls)}: {error}") from None
    return Launch("Add servers", "add_servers", _op("add", urls=urls))


@_action
def pause(context: PageContext, form: Form) -> Launch:
    return _for_server(context, form, "Pause", "pause_server", "pause")


@_action
def resume(context: PageContext, form: Form) -> Launch:
    return _for_server(context, form, "Resume", "resume_server", "resume")


@_action
def check_now(context: PageContext, form: Form) -> Launch:
    return _for_server(context, form, "Check", "check_server", "plan_check")


@_action
def approve(context: PageContext, form: Form) -> Launch:
    """`tools` is the digest of those that the review showed."""
    reviewed = {"tools": form.get("tools", ""), "force": "force" in form}
    return _for_server(context, form, "Approve", "approve_server", "approve", **reviewed)


@_action
def run_round(context: PageContext, form: Form) -> Launch:
    return Launch("Check all that are due", "probe_round")


@_action
def make_report(context: PageContext, form: Form) -> Launch:
    return Launch("Update the report", "probe_report")


def _op(name: str, **config: Any) -> dict[str, Any]:
    return {"ops": {name: {"config": config}}}


def _for_server(context: PageContext, form: Form, verb: str, job: str, op: str, **config: Any) -> Launch:
    server = named_server(context, form)
    return Launch(f"{verb} {masked_url(server.url)[:100]}", job, _op(op, url=job_url(context, server), **config))


def _tables(context: PageContext, form: Form) -> list[Table]:
    name, catalogue = form.get("table", ""), context.catalogue
    return list(catalogue.tables) if name == EVERY_TABLE else [catalogue.table(name)]


def _names(context: PageContext, form: Form) -> list[str]:
    tables = _tables(context, form)
    return [EVERY_TABLE] if form["table"] == EVERY_TABLE else [table.name for table in tables]


def _named(form: Form) -> str:
    return "all tables" if form["table"] == EVERY_TABLE else form["table"]


def _mode(form: Form) -> Mode:
    return Mode.RECONCILE if "delete" in form else Mode.BACKFILL


def _confirm(context: PageContext, form: Form) -> dict[str, int]:
    if not (rows := form.get("confirm", "").strip()):
        return {}
    if not (rows.isascii() and rows.isdigit() and len(rows) < 12):
        raise UsageError("The rows that may pass the brake must be a whole number.")
    return {context.catalogue.table(form["table"]).name: int(rows)}
