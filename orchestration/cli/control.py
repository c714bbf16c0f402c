"""`phase set`, `gate`, `settle`, `write-back` and `undo`."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.context import migration, run_op
from orchestration.cli.storage import Confirm, Tables, parse_confirmation, print_counts
from resources.clock import to_iso
from resources.errors import EdgekeeperError, UsageError

if TYPE_CHECKING:
    from assets.storage.actions.carrying import Written
    from assets.storage.actions.gate import Gate
    from assets.storage.actions.phase import PhaseChange

commands = typer.Typer()
phase_commands = typer.Typer(help="Record what the app is doing with a table.", no_args_is_help=True)
commands.add_typer(phase_commands, name="phase")

_ROWS_SHOWN = 20  # Of each table. `--json` has them all.


class NewPhase(StrEnum):
    R2_ONLY = "r2-only"
    DUAL_WRITE = "dual-write"
    SWITCHING = "switching"
    CUT_OVER = "cut-over"


@phase_commands.command("set")
def set_phase(
    table: Annotated[str, typer.Argument(help="A table, a migration step, or `all`.")],
    phase: NewPhase,
    force: Annotated[
        bool, typer.Option("--force", help="Pass a closed gate, or go on while the two sides differ.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Catch up, and record a phase. Any way into cut-over passes the gate or is forced."""
    from assets.storage.actions.phase import PhaseChange
    from jobs.storage.control import record_phase

    with migration() as (services, catalogue):
        catalogue.select([table])
        run = run_op(services, record_phase, {"tables": [table], "phase": phase.value, "force": force})
    change = run.result(PhaseChange)
    if not as_json:
        _print_change(change)
    _finish({"run_id": run.run_id, **change.to_json()}, run.failure, as_json)


@commands.command()
def gate(
    name: Annotated[str | None, typer.Argument(metavar="[TABLE]", help="By default every moved table.")] = None,
    table: Tables = None,
    as_json: Json = False,
) -> None:
    """Say what blocks cut-over, and until when. The exit status is 1 while anything does."""
    from assets.storage.actions.gate import GateReport
    from jobs.storage.control import try_gate

    names = [*filter(None, [name]), *(table or [])] or ["all"]
    with migration() as (services, catalogue):
        catalogue.select(names)
        run = run_op(services, try_gate, {"tables": names})
    report = run.result(GateReport)
    if as_json:
        print_json({"run_id": run.run_id, **report.to_json()})
    else:
        _print_gates(report.gates)
        _print_left_out(report.left_out)
    raise typer.Exit(1 if run.failure else 0)


@commands.command()
def settle(
    table: str,
    conflicts: Annotated[list[str], typer.Argument(metavar="ID...", help="From `edgekeeper diff TABLE`, or `all`.")],
    take_r2: Annotated[bool, typer.Option("--take-r2", help="Make the row match its object.")] = False,
    keep_d1: Annotated[bool, typer.Option("--keep-d1", help="Accept the table as it is.")] = False,
    as_json: Json = False,
) -> None:
    """Settle conflicts and stranded objects for one side, or accept that an invalid object makes no row."""
    from assets.storage.actions.settle import Settlement
    from jobs.storage.control import settle_conflicts

    if take_r2 == keep_d1:
        raise UsageError("Say which side is right: either --take-r2 or --keep-d1.")
    with migration() as (services, catalogue):
        config = {"table": catalogue.table(table).name, "conflicts": conflicts, "side": "r2" if take_r2 else "d1"}
        run = run_op(services, settle_conflicts, config)
    settled = run.result(Settlement).settled
    if not as_json:
        say(f"Settled {settled:,} for {'R2' if take_r2 else 'D1'}. Run {run.run_id}.")
    _finish({"run_id": run.run_id, "settled": settled}, run.failure, as_json)


@commands.command("write-back")
def write_back(
    table: Tables = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and write nothing.")] = False,
    confirm: Confirm = None,
    as_json: Json = False,
) -> None:
    """Carry D1's inserts, updates and deletes to the store. The exit status is 1 if any is left."""
    from assets.storage.actions.write_back import WriteBackReport
    from jobs.storage.write_back import carry_rows_to_store

    with migration() as (services, catalogue):
        catalogue.select(table or [])
        confirmed = {catalogue.table(name).name: rows for name, rows in map(parse_confirmation, confirm or [])}
        config = {"tables": table or ["all"], "dry_run": dry_run, "confirm": confirmed}
        run = run_op(services, carry_rows_to_store, config)
    report = run.result(WriteBackReport)
    if not as_json:
        _print_written(report.tables)
        _print_findings(report.left)
        if report.tables:
            say("Dry run: nothing was written." if dry_run else f"Run {run.run_id}.")
    _finish({"run_id": run.run_id, **report.to_json()}, run.failure, as_json)


@commands.command()
def undo(
    run_id: str,
    since: Annotated[str | None, typer.Option(help="An ISO time. The run's earlier changes stay.")] = None,
    as_json: Json = False,
) -> None:
    """Revert a run's changes. A row that has changed since is left and listed, and the exit status is then 1."""
    from assets.storage.actions.undo import UndoReport
    from jobs.storage.control import revert_changes

    with migration() as (services, _):
        run = run_op(services, revert_changes, {"run_id": run_id, "since": since})
    report = run.result(UndoReport)
    if not as_json:
        print_counts({name: vars(table.counts) | {"objects": table.objects} for name, table in report.tables.items()})
        left = {name: [list(row.values()) for row in table.left] for name, table in report.tables.items()}
        _print_some(["row left as it is", "because"], left)
        if any(table.counts.total for table in report.tables.values()):
            say(f"Run {run.run_id}. The next reconcile makes the same changes again unless their cause is put right.")
        elif any(table.objects for table in report.tables.values()):
            say(f"Run {run.run_id}. D1 still has its changes, so the next write-back carries them again.")
        elif not report.left:
            say("Nothing of that run is left to revert.")
    _finish({"run_id": run.run_id, **report.to_json()}, run.failure, as_json)


def _print_change(change: "PhaseChange") -> None:
    if change.caught_up:
        say("Caught up first:")
        print_counts({name: vars(counts) for name, counts in change.caught_up.items()})
    if change.written_back:
        say("Wrote back first:")
        _print_written(change.written_back)
    if change.closed_gates:
        _print_gates(change.closed_gates)
    _print_some(
        ["row that exists only in D1"], {name: [[key] for key in keys] for name, keys in change.only_in_d1.items()}
    )
    if change.phase == "r2-only":  # The app reads no row yet, so none is left behind.
        for name, rows in change.left_behind.items():
            say(f"In {name}, {len(rows):,} to backfill or look at. See `edgekeeper diff {name}`.")
    elif not change.closed_gates:
        _print_findings(change.left_behind)
        for name, rows in change.left_behind.items():
            say(f"In {name}, {len(rows):,} left behind. See `edgekeeper diff {name}`.")
    for name, gaps in change.gaps.items():
        say(f"In {name}, {'; '.join(gaps)}.")
    if not change.refusal:
        _print_left_out(change.left_out)
        say(f"Now in {change.phase}: {', '.join(change.changed)}." if change.changed else f"Already in {change.phase}.")


def _print_written(tables: Mapping[str, "Written"]) -> None:
    if tables:
        print_table(["table", "written", "deleted"], ([name, t.written, t.deleted] for name, t in tables.items()))


def _print_findings(by_table: Mapping[str, Iterable[Mapping[str, str]]]) -> None:
    headings = ["outcome", "row", "object", "reason"]
    _print_some(headings, {name: ([row[h] for h in headings] for row in rows) for name, rows in by_table.items()})


def _print_gates(gates: Iterable["Gate"]) -> None:
    rows: list[list[str | None]] = []
    for found in gates:
        can_open = not found.is_open and found.table.kind == "moved" and found.phase != "cut-over"
        earliest = to_iso(found.earliest)[:16].replace("T", " ") if can_open else None
        first, *rest = found.blockers or ["-"]
        rows.append([found.table.name, found.phase, "open" if found.is_open else "closed", earliest, first])
        rows += [["", "", "", "", blocker] for blocker in rest]
    print_table(["table", "phase", "gate", "earliest (UTC)", "blocked by"], rows)


def _print_left_out(derived: Sequence[str]) -> None:
    if derived:
        say(f"Left out, since a derived table is never cut over: {', '.join(derived)}.")


def _print_some(headings: Sequence[str], by_table: Mapping[str, Iterable[Sequence[str]]]) -> None:
    lines: list[list[str]] = []
    for name, rows in by_table.items():
        rest = iter(rows)
        lines += [[name, *row] for row in islice(rest, _ROWS_SHOWN)]
        if more := sum(1 for _ in rest):
            lines.append([name, f"and {more:,} more", *[""] * (len(headings) - 1)])
    if lines:
        print_table(["table", *headings], lines)


def _finish(document: dict[str, Any], failure: EdgekeeperError | None, as_json: bool) -> None:
    if as_json:
        print_json(document | ({"error": str(failure)} if failure else {}))
    if failure:
        note(str(failure))
        raise typer.Exit(failure.exit_status)
