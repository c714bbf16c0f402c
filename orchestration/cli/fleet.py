"""Commands that check servers, and that read what the checks found."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from orchestration.cli import servers
from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.context import open_services
from orchestration.cli.servers import Url

_MOST_PROBLEMS = 5

commands = typer.Typer()
commands.add_typer(servers.commands, name="servers", help="Manage the fleet of MCP servers.", no_args_is_help=True)


@commands.command("round")
def round_(as_json: Json = False) -> None:
    """Check the servers that are due, now."""
    from assets.fleet.health.watched import check_watched
    from assets.fleet.ledger.opening import open_ledger
    from assets.fleet.ledger.rounds import servers_due
    from assets.fleet.probe.tools import visible
    from orchestration.fleet.starting import run_round

    with open_services() as services:
        open_ledger(services)  # A mistake in a [[server]] entry stops it here, before any run.
        note("Checking the servers that are due…")
        run_id, summary = run_round(services)
        still_due, watched = servers_due(services), check_watched(services)
    if as_json:
        return print_json({"run_id": run_id, **asdict(summary), "still_due": still_due})
    if summary.jobs:
        say(f"{summary.jobs:,} jobs, {summary.runs:,} runs, {summary.signed:,} signed, in {summary.seconds:.1f} s.")
    else:
        say("No server was ready for a check. `edgekeeper servers list` shows when each is due.")
    if still_due:
        say(f"Still due: {still_due:,}. The next round goes on with them.")
    for example in watched.examples[:_MOST_PROBLEMS]:
        say(visible(f"{example['server']}: {example['problem']}"))
    if watched.examples[_MOST_PROBLEMS:]:
        say("`edgekeeper servers list --failing` has more.")


@commands.command()
def attestation(url: Url, as_json: Json = False) -> None:
    """Print a server's latest signed DSSE envelope."""
    from assets.fleet.ledger.history import latest_envelope

    with open_services() as services:
        envelope, why_newer_is_unsigned = latest_envelope(services, url)
    if why_newer_is_unsigned:
        note(f"This is not the latest run. That one is unsigned: {why_newer_is_unsigned}")
    say(envelope)


@commands.command()
def report(
    hours: Annotated[int, typer.Option(min=1, max=24 * 366, help="The length of the window.")] = 72,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as one page.")] = None,
    as_json: Json = False,
) -> None:
    """How well the fleet was checked in the last hours, beside the hours before."""
    from assets.fleet.actions.report import make_report

    with open_services() as services:
        figures = make_report(services, hours, html)
    if html:
        note(f"Wrote {html}.")
    if as_json:
        print_json(figures.document)
    else:
        print_table(
            ["Criterion", "Target", "Figure", "Verdict"], ([*each.values()] for each in figures.document["criteria"])
        )
        say()
        print_table(figures.headings, figures.rows())


@commands.command()
def publish(
    folder: Annotated[
        Path | None, typer.Argument(metavar="FOLDER", help="Default: the setting publish.folder.", show_default=False)
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a static site with a page, JSON, a badge and an envelope for each public server."""
    from assets.fleet.actions.publish import publish_site

    with open_services() as services:
        site = publish_site(services, folder)
    if site.grouped:
        note(f"To keep within publish.max_files, {site.grouped:,} servers share their files and have no badge file.")
    if as_json:
        return print_json(asdict(site))
    say(f"Servers: {site.servers:,}. Files: {site.files:,}. Written: {site.written:,}. Removed: {site.removed:,}.")
    say(f"Open {Path(site.folder, 'index.html')}, or upload the folder.")
