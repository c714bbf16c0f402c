"""`erase`."""

from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

import typer

from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.context import migration, run_op

if TYPE_CHECKING:
    from assets.storage.erasure.erase import Erasure

commands = typer.Typer()


@commands.command()
def erase(
    scope: Annotated[str, typer.Argument(help="One account's id or scope, such as users/42/, or its reference.")],
    yes: Annotated[bool, typer.Option("--yes", help="Erase for good. There is no undo.")] = False,
    as_json: Json = False,
) -> None:
    """Remove an account. Without --yes, only show what would go."""
    from assets.storage.catalogue import account_digest
    from assets.storage.erasure.action import EraseRequest
    from assets.storage.erasure.erase import Erasure
    from assets.storage.erasure.scope import accounts_of, scope_named
    from jobs.storage.erase import erase_account

    with migration() as (services, catalogue):
        accounts_of(catalogue)  # Without accounts there is no such job.
        reference = account_digest(scope_named(services, catalogue, scope))
        request = EraseRequest(scope, reference if yes else "", needs_preview=False)
        run = run_op(services, erase_account, {"account": reference, "confirm": request.confirm}, erase_request=request)
    erasure = run.result(Erasure)
    if as_json:
        print_json({"run_id": run.run_id, **erasure.to_json()} | ({"error": str(run.failure)} if run.failure else {}))
    else:
        _print(erasure, run.run_id, is_preview=not yes)
    if run.failure:
        note(str(run.failure))
        raise typer.Exit(run.failure.exit_status)


def _print(erasure: "Erasure", run_id: str, *, is_preview: bool) -> None:
    counts = {"rows": erasure.rows, "objects": erasure.objects, "mentions": erasure.mentions}
    lines = [[kind, place, count] for kind, places in counts.items() for place, count in places.items()]
    if lines:
        print_table(["would go" if is_preview else "removed", "in", "count"], lines)
    tables_by_reason = defaultdict(list)
    for table, reason in erasure.kept.items():
        tables_by_reason[reason].append(table)
    for reason, tables in tables_by_reason.items():
        say(f"Kept in {', '.join(tables)}: {reason}.")
    for problem in erasure.unreadable:
        say(f"Could not read {problem}")
    if erasure.erased:
        say(f"Erased. Run {run_id}.")
    elif is_preview and lines:
        say(f"Nothing was changed. Add --yes to erase for good. The account's reference is {erasure.reference}.")
    elif not erasure.problem:
        say("There is nothing to erase: no row or object of this account was found. Check the scope.")
