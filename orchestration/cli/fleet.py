"""Commands of the probe half: run a round, and read what rounds found."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from orchestration.cli import servers
from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.context import open_services
from orchestration.cli.servers import Url, canonical

commands = typer.Typer()
commands.add_typer(servers.commands, name="servers", help="Manage the fleet of MCP servers.", no_args_is_help=True)


@commands.command("round")
def round_(as_json: Json = False) -> None:
    """Check the servers that are due, now."""
    from assets.fleet.ledger.rounds import has_work
    from orchestration.fleet.starting import run_round

    with open_services() as services:
        note("Checking the servers that are due…")
        run_id, summary = run_round(services)
        if has_work(services):
            note("More servers are due than this round took. The next one goes on with them.")
    if as_json:
        print_json({"run_id": run_id, **asdict(summary)})
    elif summary.jobs:
        say(f"{summary.jobs:,} jobs, {summary.runs:,} runs, {summary.signed:,} signed, in {summary.seconds:.1f} s.")
    else:
        say("No server was ready for a check. `edgekeeper servers list` shows when each is due.")


@commands.command()
def attestation(url: Url, as_json: Json = False) -> None:
    """Print a server's latest signed DSSE envelope."""
    from assets.fleet.ledger.history import latest_envelope

    with open_services() as services:
        envelope, why_newer_is_unsigned = latest_envelope(services, canonical(url))
    if why_newer_is_unsigned:
        note(f"This is not the latest run. That one is unsigned: {why_newer_is_unsigned}")
    say(envelope)


@commands.command()
def report(
    hours: Annotated[int, typer.Option(min=1, max=24 * 366, help="The length of the window.")] = 72,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as one page.")] = None,
    as_json: Json = False,
) -> None:
    """The acceptance figures for the last hours, beside those for the hours before."""
    from assets.fleet.report.summary import FleetReport

    with open_services() as services:
        figures = FleetReport.read(services, hours)
        if html:
            from assets.fleet.report.page import render_page

            html.write_text(render_page(services, figures), "utf-8")
            note(f"Wrote {html}.")
    if as_json:
        print_json(figures.document)
    else:
        print_table(figures.headings, figures.rows())
