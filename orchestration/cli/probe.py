"""The command `probe`, and how it shows what it found."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestration.cli.change_view import print_changes
from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.servers import Url

if TYPE_CHECKING:
    from assets.fleet.probe.observation import Observation

commands = typer.Typer()


@commands.command()
def probe(
    url: Url,
    header: Annotated[
        list[str] | None,
        typer.Option(
            "--header", "-H", metavar='"NAME: VALUE"', help="Send this header to the server. May be repeated."
        ),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0.1, max=600, help="For the whole check. Default: 10.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail unless the tools and instructions are as in this file.")
    ] = None,
    save_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the tools and instructions to this file.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Also fail on any risk, or if no tools were seen.")] = False,
    as_json: Json = False,
) -> None:
    """Check one MCP server now. Nothing is signed or recorded.

    Exits with 1 if a check FAILED, the server could not be examined, or it has drifted from its baseline.
    """
    from assets.fleet.actions.probe import probe_once
    from assets.fleet.probe.observation import ServerStatus
    from resources.mcp.guard import advice
    from resources.settings import load_settings

    outcome = probe_once(
        load_settings(),
        url,
        header_lines=header or (),
        seconds=timeout,
        baseline_file=baseline,
        save_to=save_baseline,
        strict=strict,
        warn=note,
    )
    seen = outcome.observation
    if as_json:
        print_json(seen.to_json() | {"passed": not outcome.failures, "failures": outcome.failures})
    elif seen.status != ServerStatus.BLOCKED:
        _print_observation(seen)
    if outcome.is_saved:
        note(f"Wrote {save_baseline}.")
    if seen.status == ServerStatus.BLOCKED and seen.reason:
        note(f"{seen.url} was not checked, because {advice(seen.reason.params.get('rule'))}.")
    elif outcome.failures:
        note(f"Not passed: {'; '.join(outcome.failures)}.")
    raise typer.Exit(1 if outcome.failures else 0)


def _print_observation(seen: "Observation") -> None:
    say(f"{seen.url}: {seen.status}" + (f": {seen.reason}" if seen.reason else ""))
    facts = {
        "protocol revision": seen.protocol_revision,
        "toolset fingerprint": seen.toolset_fingerprint,
        "schema fingerprint": seen.schema_fingerprint,
        "retry after": seen.retry_after and f"{seen.retry_after:.0f} s",
    }
    say("".join(f"  {name:<21}{value}\n" for name, value in facts.items() if value))
    rows = [
        (each.check, each.status, each.reason or ", ".join(f"{name}: {value}" for name, value in each.evidence.items()))
        for each in seen.assertions
    ]
    print_table(["check", "status", "detail"], rows)
    if seen.invalid_tools:
        say("\nInvalid tools:")
        say("\n".join(f"  {tool.name}: {tool.field} {tool.problem}" for tool in seen.invalid_tools))
    if seen.hygiene_hits:
        say("\nHygiene hits:")
        say("\n".join(f"  {hit}" for hit in seen.hygiene_hits))
    if seen.changes:
        say("\nChanges since the baseline:")
        print_changes(seen.changes)
