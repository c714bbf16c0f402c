"""`phase set`, `gate`, `settle` and `undo`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.context import migration, run_op
from orchestration.cli.storage import Tables, print_counts
from resources.errors import UsageError

commands = typer.Typer()
phase_commands = typer.Typer(help="Record what the app is doing with a table.", no_args_is_help=True)
commands.add_typer(phase_commands, name="phase")


class NewPhase(StrEnum):
    R2_ONLY = "r2-only"
    DUAL_WRITE = "dual-write"
    CUT_OVER = "cut-over"


@phase_commands.command("set")
def set_phase(
    table: Annotated[str, typer.Argument(help="A table, a migration step, or `all`.")],
    phase: NewPhase,
    force: Annotated[bool, typer.Option("--force", help="Pass a closed gate, or leave cut-over.")] = False,
    as_json: Json = False,
) -> None:
    """Record a phase. Any way into cut-over passes the gate or is forced."""
    with migration() as (services, catalogue):
        catalogue.select([table])
        config = {"tables": [table], "phase": phase.value, "force": force}
        change, refusal = run_op(services, "set_phase", "record_phase", config)
    if as_json:
        print_json(change | {"phase": phase.value} | ({"error": str(refusal)} if refusal else {}))
    else:
        if change["closed_gates"]:
            _print_gates(change["closed_gates"])
        if rows := [[name, row] for name, keys in change["only_in_d1"].items() for row in keys]:
            print_table(["table", "row that exists only in D1"], rows)
        if not refusal:
            say(f"Now in {phase}: {', '.join(change['changed'])}." if change["changed"] else f"Already in {phase}.")
    if refusal:
        note(str(refusal))
        raise typer.Exit(refusal.exit_status)


@commands.command()
def gate(
    name: Annotated[str | None, typer.Argument(metavar="[TABLE]", help="By default every table.")] = None,
    table: Tables = None,
    as_json: Json = False,
) -> None:
    """Say what blocks cut-over, and until when. The exit status is 1 while anything does."""
    names = [*filter(None, [name]), *(table or [])] or ["all"]
    with migration() as (services, catalogue):
        catalogue.select(names)
        gates, _ = run_op(services, "gate", "try_gate", {"tables": names})
    if as_json:
        print_json(gates)
    else:
        _print_gates(gates["tables"])
    raise typer.Exit(0 if gates["open"] else 1)


@commands.command()
def settle(
    table: str,
    conflicts: Annotated[list[str], typer.Argument(metavar="ID...", help="From `edgekeeper diff TABLE`, or `all`.")],
    take_r2: Annotated[bool, typer.Option("--take-r2", help="Write the object's values into the row.")] = False,
    keep_d1: Annotated[bool, typer.Option("--keep-d1", help="Accept the table as it is.")] = False,
    as_json: Json = False,
) -> None:
    """Settle conflicts for one side."""
    if take_r2 == keep_d1:
        raise UsageError("Say which side is right: either --take-r2 or --keep-d1.")
    with migration() as (services, catalogue):
        config = {"table": catalogue.table(table).name, "conflicts": conflicts, "side": "r2" if take_r2 else "d1"}
        result, _ = run_op(services, "settle", "settle_conflicts", config)
    if as_json:
        return print_json(result)
    say(f"Settled {result['settled']:,} for {'R2' if take_r2 else 'D1'}. Run {result['run_id']}.")


@commands.command()
def undo(run_id: str, as_json: Json = False) -> None:
    """Revert a run's changes whose rows are still as it left them, and list the rest."""
    with migration() as (services, _):
        result, _failure = run_op(services, "undo", "revert_changes", {"run_id": run_id})
    if as_json:
        return print_json(result)
    print_counts(result["tables"])
    if left := [[name, row["row"], row["reason"]] for name, table in result["tables"].items() for row in table["left"]]:
        print_table(["table", "row left as it is", "because"], left)
    say(f"Run {result['run_id']}. The next reconcile makes the same changes again unless their cause is put right.")


def _print_gates(gates: dict[str, dict[str, Any]]) -> None:
    print_table(
        ["table", "phase", "gate", "earliest (UTC)", "blocked by"],
        (
            [name, found["phase"], "open", None, None]
            if found["open"]
            else [
                name,
                found["phase"],
                "closed",
                found["earliest"][:16].replace("T", " "),
                "; ".join(found["blockers"]),
            ]
            for name, found in gates.items()
        ),
    )
