"""The migration, one table, and the preview of each thing that a button does to tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dagster as dg
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from assets.storage.actions.recent_runs import journalled_objects, journalled_rows, writing_runs
from assets.storage.actions.reveal import BothSides, both_sides
from assets.storage.actions.settle import EVERY_CONFLICT, Side
from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.changes import Counts
from assets.storage.compare.sides import differing_columns
from assets.storage.state.differences import Difference, read_differences
from assets.storage.state.run_counts import read_counts
from assets.storage.state.verdicts import UNRESOLVED, read_parities
from orchestration.web.pages.context import PageContext
from orchestration.web.pages.launching import ACTION_TAG
from orchestration.web.pages.paging import PER_PAGE, page_number
from orchestration.web.pages.table_status import table_statuses
from resources.errors import UsageError

EVERY_TABLE = "all"
PHASE_MEANINGS = {
    Phase.R2_ONLY: "The app reads and writes objects only. Edgekeeper keeps the rows in step with them.",
    Phase.DUAL_WRITE: "The app writes both sides, and reads D1 first. Seven days without a repair open the gate.",
    Phase.SWITCHING: "The app's old version writes objects, and its new one rows. Changes are carried both ways.",
    Phase.CUT_OVER: "The app uses D1 alone. Edgekeeper writes no more rows, and reports objects that still change.",
}
_RUNS_SHOWN = _ROWS_SHOWN = 10


class ShownDifference(NamedTuple):
    listed: Difference
    row: str
    source: str
    sides: BothSides | None = None

    @property
    def columns(self) -> list[str]:
        return differing_columns(self.listed.reason)


def migration(context: PageContext, request: Request) -> Response:
    has_storage = context.services.settings.has_storage
    statuses = table_statuses(context.services, context.catalogue.tables) if has_storage else []
    return context.render(
        request, "migration.html", statuses=statuses, phases=PHASE_MEANINGS, **_written(context, request)
    )


def table_page(context: PageContext, request: Request) -> Response:
    services, table = context.services, named_table(context, request)
    (status,) = table_statuses(services, [table])
    chosen, page = request.query_params.get("outcome"), page_number(request)
    listed = [each for each in read_differences(services, status.parity) if not chosen or each.outcome == chosen]
    written_back = context.instance.get_runs(dg.RunsFilter(job_name="write_back"), limit=_RUNS_SHOWN)
    runs = writing_runs(services, table, _RUNS_SHOWN, [run.run_id for run in written_back])
    recorded = context.instance.get_runs(dg.RunsFilter(run_ids=[run.run_id for run in runs])) if runs else []
    return context.render(
        request,
        "table.html",
        status=status,
        table=table,
        unresolved={outcome: count for outcome in UNRESOLVED if (count := status.parity.outcomes[outcome])},
        differences=_masked(context.catalogue, table, listed[(page - 1) * PER_PAGE : page * PER_PAGE]),
        listed=len(listed),
        page=page,
        per_page=PER_PAGE,
        runs=runs,
        jobs={run.run_id: run.tags.get(ACTION_TAG, run.job_name) for run in recorded},
        phases=PHASE_MEANINGS,
        **_written(context, request),
    )


def reveal(context: PageContext, request: Request, form: ImmutableMultiDict[str, str]) -> Response:
    """A POST, so that no link, history or prefetch shows a value."""
    table, wanted = named_table(context, request), form.getlist("difference")[:PER_PAGE]
    (parity,) = read_parities(context.services, [table])
    if not (listed := [each for each in read_differences(context.services, parity) if each.reference in wanted]):
        raise UsageError("A later comparison no longer lists that. Reload the page.")
    revealed = [
        ShownDifference(each, ", ".join(map(str, each.key or ())), each.source or "", sides)
        for each, sides in zip(listed, both_sides(context.services, context.catalogue, table, listed), strict=True)
    ]
    return context.render(request, "revealed.html", table=table, differences=revealed)


def preview_repair(context: PageContext, request: Request) -> Response:
    return _preview(context, request, "preview_repair.html")


def preview_write_back(context: PageContext, request: Request) -> Response:
    return _preview(context, request, "preview_write_back.html")


def preview_phase(context: PageContext, request: Request) -> Response:
    phase = chosen_phase(request.query_params)
    return _preview(context, request, "preview_phase.html", phase=phase, meaning=PHASE_MEANINGS[phase])


def preview_settle(context: PageContext, request: Request) -> Response:
    table, side = named_table(context, request), chosen_side(request.query_params)
    (status,) = table_statuses(context.services, [table])
    if not (conflicts := request.query_params.getlist("conflict")):
        raise UsageError("Nothing is selected. Tick the rows to settle, and then choose a side.")
    chosen = [
        each
        for each in read_differences(context.services, status.parity)
        if each.conflict in conflicts or (each.conflict and EVERY_CONFLICT in conflicts and _is_in_all(each))
    ]
    possible = [each for each in chosen if side is Side.D1 or each.can_take_source]
    return context.render(
        request,
        "preview_settle.html",
        name=table.name,
        table=table,
        side=side,
        is_all=EVERY_CONFLICT in conflicts,
        total=status.to_settle,
        differences=_masked(context.catalogue, table, possible[:PER_PAGE]),
        rowless=len(chosen) - len(possible),
    )


def preview_undo(context: PageContext, request: Request) -> Response:
    table, run_id = named_table(context, request), request.query_params.get("id", "")
    counts = _counts(context, run_id)
    rows = journalled_rows(context.services, context.catalogue, run_id, _ROWS_SHOWN) if counts else []
    objects = journalled_objects(context.services, context.catalogue, run_id, _ROWS_SHOWN)
    values = {"run_id": run_id, "counts": counts, "rows": rows, "objects": objects}
    return context.render(request, "preview_undo.html", name=table.name, **values)


def named_table(context: PageContext, request: Request) -> Table:
    try:
        return context.catalogue.table(request.path_params["name"])
    except UsageError as error:
        raise HTTPException(404, str(error)) from None


def named_tables(context: PageContext, request: Request) -> Sequence[Table]:
    is_all = request.path_params["name"] == EVERY_TABLE
    return context.catalogue.tables if is_all else [named_table(context, request)]


def chosen_phase(form: ImmutableMultiDict[str, str]) -> Phase:
    if (phase := form.get("phase", "")) not in PHASE_MEANINGS:
        raise UsageError(f"Choose a phase: {', '.join(PHASE_MEANINGS)}.")
    return Phase(phase)


def chosen_side(form: ImmutableMultiDict[str, str]) -> Side:
    if (side := form.get("side", "")) not in list(Side):
        raise UsageError("Choose the side to keep.")
    return Side(side)


def _preview(context: PageContext, request: Request, template: str, **values: Any) -> Response:
    statuses = table_statuses(context.services, named_tables(context, request))
    return context.render(request, template, name=request.path_params["name"], statuses=statuses, **values)


def _is_in_all(difference: Difference) -> bool:
    return difference.outcome is not Outcome.UNREADABLE


def _written(context: PageContext, request: Request) -> dict[str, Any]:
    """By the run whose outcome the page shows."""
    run_id = request.query_params.get("run")
    return {"written": _counts(context, run_id) if run_id and context.services.settings.has_storage else {}}


def _counts(context: PageContext, run_id: str) -> dict[str, Counts]:
    counts = read_counts(context.services, [run_id], context.catalogue.tables)
    return {name: each for name, each in counts.items() if each.total}


def _masked(catalogue: Catalogue, table: Table, differences: Sequence[Difference]) -> list[ShownDifference]:
    def row(key: Any) -> str:
        return ", ".join(catalogue.mask_row_key(table, key)) if key and len(key) == len(table.key) else ""

    return [ShownDifference(each, row(each.key), catalogue.mask_object_key(each.source or "")) for each in differences]
