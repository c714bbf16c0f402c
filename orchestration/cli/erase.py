"""`erase`."""

from typing import Annotated, Any

import typer

from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.context import migration, run_op

commands = typer.Typer()


@commands.command()
def erase(
    scope: Annotated[str, typer.Argument(help="One account's scope, such as users/42/.")],
    yes: Annotated[bool, typer.Option("--yes", help="Erase for good. There is no undo.")] = False,
    as_json: Json = False,
) -> None:
    """Remove an account. Without --yes, only show what would go."""
    from assets.storage.erasure.scope import in_hand, one_scope

    with migration() as (services, catalogue), in_hand(one_scope(catalogue, scope)) as reference:
        result, failure = run_op(services, "erase", "erase_account", {"account": reference, "confirm": yes})
    if as_json:
        print_json(result | ({"error": str(failure)} if failure else {}))
    else:
        _print(result, is_preview=not yes)
    if failure:
        note(str(failure))
        raise typer.Exit(failure.exit_status)


def _print(result: dict[str, Any], *, is_preview: bool) -> None:
    lines = [
        [kind, place, count]
        for kind in ("rows", "objects", "mentions")
        for place, count in sorted(result[kind].items())
    ]
    if lines:
        print_table(["would go" if is_preview else "removed", "in", "count"], lines)
    elif not result["unreadable"]:
        say("No row or object of this account was found. If that is a surprise, check the scope.")
    for problem in result["unreadable"]:
        say(f"Could not read {problem}")
    if is_preview:
        say(f"Nothing was changed. Add --yes to erase for good, or launch `erase` in the UI for {result['reference']}.")
    elif result["erased"]:
        say(f"Erased. Run {result['run_id']}.")
