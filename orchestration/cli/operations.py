"""Commands that look after the installation itself."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from orchestration.cli.console import Json, announce, note, print_json, print_table, say
from orchestration.cli.context import open_services

commands = typer.Typer()


@commands.command()
def doctor(as_json: Json = False) -> None:
    """Try every connection and permission that the settings need. It changes nothing in the app's data."""
    from assets.operations.doctor import Trial, diagnose, trials
    from orchestration.operations.instance_health import try_instance

    with open_services() as services:
        found = []
        dagster: Trial = "dagster", partial(try_instance, services.settings)
        for trial in [*trials(services), dagster]:
            found.append(diagnosis := diagnose(trial))
            if not as_json:
                say(f"{diagnosis.status:<7}  {diagnosis.name:<14}  {diagnosis.detail}")
    passed = all(diagnosis.status != "failed" for diagnosis in found)
    if as_json:
        print_json({"passed": passed, "checks": [asdict(diagnosis) for diagnosis in found]})
    raise typer.Exit(0 if passed else 1)


@commands.command()
def housekeeping(as_json: Json = False) -> None:
    """Delete what is past its retention: expired rows, the journal, old ledger detail and old Dagster runs."""
    from orchestration.operations.starting import run_housekeeping

    with open_services() as services:
        run_id, expired = run_housekeeping(services)
    if as_json:
        print_json({"run_id": run_id, "removed": expired.counts})
    else:
        print_table(["What", "Removed"], expired.counts.items())


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The file to write.")], as_json: Json = False) -> None:
    """Copy the ops database and the signing key into one file. Keep it as secret as the key."""
    from assets.operations.backup import back_up

    with open_services() as services:
        copied = back_up(services, file)
    if as_json:
        print_json({"file": str(file), **asdict(copied)})
    else:
        key = "and the signing key" if copied.has_key else "(there is no signing key on this machine)"
        say(f"Saved {sum(copied.rows.values()):,} rows {key} in {file}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `edgekeeper backup`.")],
    force: Annotated[bool, typer.Option("--force", help="Replace a ledger or a key that is already here.")] = False,
    phases: Annotated[bool, typer.Option("--phases", help="Restore every phase: none has changed since.")] = False,
    as_json: Json = False,
) -> None:
    """Put a backup into the ops database and the key file. Stop `edgekeeper ui` first."""
    from assets.operations import backup

    with open_services() as services:
        copied = backup.restore(services, file, force=force, with_phases=phases)
    if as_json:
        print_json(asdict(copied))
    else:
        key = " and the signing key" if copied.has_key else ""
        say(f"Restored {sum(copied.rows.values()):,} rows{key}, as of {copied.taken_at}.")
    if copied.phases_left_out:
        note(
            f"{copied.phases_left_out} phases were left out, as their tables may have been cut over since. "
            "`edgekeeper init --take-over` adopts those that the app's databases record."
        )


@commands.command()
def worker(
    slots: Annotated[int, typer.Option(min=1, max=200, help="Steps that run at once.")] = 20, as_json: Json = False
) -> None:
    """Run shards and partitions on this machine, for a server whose settings have a [cluster]."""
    from orchestration.operations.worker import run_worker
    from resources.settings import load_settings

    def on_ready(name: str) -> None:
        announce(f"Worker {name} is ready, with {slots} slots.", {"name": name, "slots": slots}, as_json)

    run_worker(load_settings(), slots, on_ready)
