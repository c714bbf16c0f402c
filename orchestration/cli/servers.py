"""`edgekeeper servers …`: which servers are checked, and what is known about each."""

from dataclasses import asdict
from typing import Annotated

import typer

from orchestration.cli import review_view
from orchestration.cli import server_view as view
from orchestration.cli.console import Json, note, print_json
from orchestration.cli.context import open_services

commands = typer.Typer()

Url = Annotated[str, typer.Argument(metavar="URL")]
UrlOrHost = Annotated[str, typer.Argument(metavar="URL_OR_HOST")]


@commands.command()
def add(urls: Annotated[list[str], typer.Argument(metavar="URL...")], as_json: Json = False) -> None:
    """Add servers. Each is due at once."""
    from assets.fleet.actions import servers

    with open_services() as services:
        view.print_added(servers.add(services, urls), as_json)


@commands.command("import")
def import_(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="URLs one a line, CSV or JSON; - is standard input.")],
    now: Annotated[bool, typer.Option("--now", help="Make them due at once, not spread over 12 hours.")] = False,
    column: Annotated[str | None, typer.Option(help="The column or field that holds the URLs.")] = None,
    as_json: Json = False,
) -> None:
    """Add the servers in a file. Bad lines are named and left out."""
    from assets.fleet.actions import servers
    from assets.fleet.discovery.server_list import MOST_BYTES

    with open_services() as services:
        try:
            imported = servers.import_list(services, file.read(MOST_BYTES + 1), column=column, due_now=now)
        except servers.NoUsableUrl as error:
            view.note_each(error.bad_lines)
            raise
    view.print_imported(imported, now, as_json)


@commands.command()
def sync(as_json: Json = False) -> None:
    """Follow the MCP registry: the one in registry.url, or else the official one."""
    from orchestration.fleet.starting import run_registry_sync

    with open_services() as services:
        note("Reading the registry…")
        view.print_synced(*run_registry_sync(services), as_json)


@commands.command("list")
def list_(
    everything: Annotated[bool, typer.Option("--all", help="Also those that were removed.")] = False,
    failing: Annotated[bool, typer.Option("--failing", help="Only those of which something is wrong.")] = False,
    as_json: Json = False,
) -> None:
    """Each server, what its latest check found, and when it is due."""
    from assets.fleet.health.descriptions import list_servers

    with open_services() as services:
        listed = list_servers(services, with_removed=everything, failing=failing)
    if as_json:
        return print_json({"servers": listed})
    (view.print_failing if failing else view.print_servers)(listed)


@commands.command()
def show(url: Url, as_json: Json = False) -> None:
    """One server: its health, incidents, latest assertions and probe jobs, and how its tools changed."""
    from assets.fleet.health.descriptions import describe_server

    with open_services() as services:
        (print_json if as_json else view.print_server)(describe_server(services, url))


@commands.command("check-now")
def check_now(url: Url, as_json: Json = False) -> None:
    """Check one server now, unless it was checked in the last ten minutes (an own one: four) or its host is busy."""
    from orchestration.fleet.starting import check_server

    with open_services() as services:
        check_server(services, url)
    show(url, as_json)


@commands.command()
def changes(url: Url, as_json: Json = False) -> None:
    """The old and new text and schemas of what changed since the approval, or without one, from check to check."""
    from assets.fleet.actions.review import Review, recent_changes, review
    from resources.clock import to_iso

    with open_services() as services:
        found = review(services, url)
        history = recent_changes(services, found.server)
    is_approved = found.server.approved_at is not None
    if as_json:
        events = [{"seen_at": to_iso(e.seen_at), "changes": [each.to_json() for each in e.changes]} for e in history]
        return print_json(Review(found.server, found.changes if is_approved else []).to_json() | {"history": events})
    if history and not is_approved:
        return review_view.print_history(history)
    review_view.print_review(found)


@commands.command()
def approve(
    url: Url,
    force: Annotated[bool, typer.Option("--force", help="Also accept its hygiene hits.")] = False,
    as_json: Json = False,
) -> None:
    """Show the tools last seen, and make them the baseline. Any later change of meaning is drift."""
    from assets.fleet.actions import review

    with open_services() as services:
        found = review.review(services, url)
        if not as_json:
            review_view.print_review(found)
        review.approve(services, found, force=force)
    accepted = {name: found.to_json()[name] for name in ("url", "changes", "hygiene_hits")}
    sentence = f"\nThe tools last seen at {found.server.url} are now its baseline."
    view.print_result(accepted | {"approved": True}, sentence, as_json)


@commands.command()
def pause(url: Url, as_json: Json = False) -> None:
    """Stop checking a server until it is resumed."""
    from assets.fleet.actions import servers

    with open_services() as services:
        view.print_state(servers.pause(services, url), as_json)


@commands.command()
def resume(url: Url, as_json: Json = False) -> None:
    """Check a paused server again."""
    from assets.fleet.actions import servers

    with open_services() as services:
        view.print_state(servers.resume(services, url), as_json)


@commands.command()
def remove(url: Url, as_json: Json = False) -> None:
    """Take a server out of the fleet. A sync does not bring it back; `add` does."""
    from assets.fleet.actions import servers

    with open_services() as services:
        view.print_state(servers.remove(services, url), as_json)


@commands.command("opt-out")
def opt_out(target: UrlOrHost, as_json: Json = False) -> None:
    """Never check this URL, or any on this host, whatever is added or synced."""
    from assets.fleet.actions import servers

    with open_services() as services:
        done = servers.opt_out(services, target)
    view.print_result(asdict(done), f"{done.target} has opted out. Servers affected: {done.servers:,}.", as_json)


@commands.command("opt-in")
def opt_in(target: UrlOrHost, as_json: Json = False) -> None:
    """Withdraw an opt-out."""
    from assets.fleet.actions import servers

    with open_services() as services:
        done = servers.opt_in(services, target)
    view.print_result(asdict(done), f"{done.target} may be checked. Active servers: {done.servers:,}.", as_json)


@commands.command("claim")
def set_maintainer(
    url: Url,
    maintainer: Annotated[str, typer.Option(help="Who has shown you that the server is theirs.")] = "its maintainer",
    period: Annotated[str, typer.Option(help="How often to check it: from 10m to 7d.")] = "1h",
    as_json: Json = False,
) -> None:
    """Record a server's maintainer, and give it a period of its own."""
    from assets.fleet.actions import servers

    with open_services() as services:
        done = servers.set_maintainer(services, url, maintainer, period)
    view.print_result(asdict(done), f"{done.url} belongs to {maintainer}, and is checked every {period}.", as_json)


@commands.command("unclaim")
def clear_maintainer(url: Url, as_json: Json = False) -> None:
    """Forget a server's maintainer, and check it every 12 hours again."""
    from assets.fleet.actions import servers

    with open_services() as services:
        done = servers.clear_maintainer(services, url)
    view.print_result(asdict(done), f"{done.url} has no maintainer, and is checked every 12 hours.", as_json)
