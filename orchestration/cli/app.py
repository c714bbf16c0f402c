"""Joins the commands, and turns a failure into one line and an exit status."""

import atexit
import gc
import json
import sqlite3
import sys
from typing import Annotated

import typer

from assets.gc_tuning import skip_the_imports
from orchestration.cli import attestation, control, erase, fleet, operations, planning, probe, start, storage, survey
from orchestration.cli.console import note, say
from resources.errors import OUT_OF_MEMORY, EdgekeeperError, sqlite_advice

app = typer.Typer(
    help="Move a live app's state from R2 into D1, prove that both agree, and monitor MCP servers.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (start, storage, control, erase, survey, probe, fleet, attestation, planning, operations):
    app.add_typer(module.commands)

_WRONG_PATH = (FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError)
# httpx's own command line, and mako's coloured tracebacks, with click, rich and pygments. Both allow for their absence.
_NOT_IMPORTED = ("httpx._main", "mako.ext.pygmentplugin")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"edgekeeper {version('edgekeeper')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    # Or Python collects everything that was imported, which takes longer than most commands.
    atexit.register(gc.freeze)
    skip_the_imports()
    for name in _NOT_IMPORTED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    # `--json` belongs to each command, but is as often typed before it.
    arguments = sys.argv[2:] + sys.argv[1:2] if sys.argv[1:2] == ["--json"] else sys.argv[1:]
    try:
        sys.exit(app(arguments, prog_name="edgekeeper", standalone_mode=False))
    except EdgekeeperError as error:
        message, status = str(error), error.exit_status
    except typer.TyperException as error:
        message, status = error.format_message(), error.exit_code
    except OSError as error:
        message = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
        status = 2 if isinstance(error, _WRONG_PATH) else 1
    except MemoryError:
        message, status = OUT_OF_MEMORY, 1
    except typer.Abort:
        message, status = "Stopped.", 130
    except Exception as error:  # Dagster's history and the request budget are SQLite files outside the seam.
        if not isinstance(cause := getattr(error, "orig", error), sqlite3.OperationalError):
            raise
        message, status = f"A database in the home folder cannot be used: {cause}.{sqlite_advice(cause)}", 1
    note(message)
    if "--json" in arguments:
        print(json.dumps({"error": message}))
    sys.exit(status)
