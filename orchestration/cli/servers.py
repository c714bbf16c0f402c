"""`edgekeeper servers …`: which servers are checked, and what is known about each."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from assets.fleet.ledger.terms import MIN_CHECK_GAP, ServerState
from orchestration.cli.console import Json, note, print_json, print_table, say
from orchestration.cli.context import open_services
from resources.clock import DAY, HOUR, MINUTE, to_iso
from resources.errors import EdgekeeperError, UsageError

if TYPE_CHECKING:
    from resources.mcp.urls import ServerUrl

commands = typer.Typer()

Url = Annotated[str, typer.Argument(metavar="URL")]
Target = Annotated[str, typer.Argument(metavar="URL_OR_HOST")]

_UNITS = {"m": MINUTE, "h": HOUR, "d": DAY}


def canonical(url: str) -> str:
    from resources.mcp.urls import parse_server_url

    return parse_server_url(url).url


@commands.command()
def add(urls: Annotated[list[str], typer.Argument(metavar="URL...")], as_json: Json = False) -> None:
    """Add servers. Each is due at once."""
    from resources.mcp.urls import InvalidUrl, parse_server_url

    servers = []
    for number, url in enumerate(urls, start=1):
        try:
            servers.append(parse_server_url(url))
        except InvalidUrl as error:
            raise UsageError(f"URL {number} of {len(urls)}: {error} Nothing was added.") from None
    _admit(servers, due_now=True, as_json=as_json)


@commands.command("import")
def import_(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="URLs one a line, CSV or JSON; - is standard input.")],
    now: Annotated[bool, typer.Option("--now", help="Make them due at once, not each at its slot.")] = False,
    column: Annotated[str | None, typer.Option(help="The column or field that holds the URLs.")] = None,
    as_json: Json = False,
) -> None:
    """Add the servers in a file. Bad lines are named and left out."""
    from assets.fleet.discovery.server_list import MOST_BYTES, read_server_list

    found = read_server_list(file.read(MOST_BYTES + 1), column)
    for problem in found.problems:
        note(problem)
    if not found.servers:
        raise UsageError("The file has no usable URL. Write each like https://example.com/mcp.")
    _admit(found.servers, due_now=now, as_json=as_json, repeats=found.repeats, bad=found.problems)


@commands.command()
def sync(as_json: Json = False) -> None:
    """Follow the MCP registry: the one in registry.url, or else the official one."""
    from orchestration.fleet.starting import run_sync
    from resources.registry.client import OFFICIAL_REGISTRY

    with open_services() as services:
        note("Reading the registry…")
        done = run_sync(services, None if services.settings.registry.url else OFFICIAL_REGISTRY)
    summary = (
        "The registry lists {listed:,} servers: {added:,} added, {removed:,} removed, {opted_out:,} opted out."
        " Entries without a usable address: {unusable:,}.\n{capacity}"
    )
    _tell(done, summary.format(**done), as_json)


@commands.command("list")
def list_(
    everything: Annotated[bool, typer.Option("--all", help="Also those that were removed.")] = False,
    as_json: Json = False,
) -> None:
    """Each server, what its latest check found, and when it is due."""
    from assets.fleet.ledger.history import list_servers

    with open_services() as services:
        shown = list_servers(services, with_removed=everything)
    if as_json:
        print_json({"servers": shown})
    elif not shown:
        say("The fleet is empty. Add servers with `edgekeeper servers add`, `import` or `sync`.")
    else:
        tools = {None: None, False: "as approved", True: "drifted"}
        print_table(
            ["Server", "State", "Status", "Tools", "Last check", "Next check"],
            (
                [*(server[name] for name in ("url", "state", "status")), tools[server["has_drifted"]]]
                + [_to_seconds(server[name]) for name in ("checked_at", "next_check_at")]
                for server in shown
            ),
        )


@commands.command()
def show(url: Url, as_json: Json = False) -> None:
    """One server: its latest assertions, its recent jobs, and how its tools changed."""
    from assets.fleet.ledger.history import describe_server
    from orchestration.cli.server_view import print_server

    with open_services() as services:
        server = describe_server(services, canonical(url))
    (print_json if as_json else print_server)(server)


@commands.command("check-now")
def check_now(url: Url, as_json: Json = False) -> None:
    """Check one server now, unless it was checked in the last ten minutes or its host is busy."""
    from assets.fleet.ledger.history import why_unclaimable
    from orchestration.fleet.starting import run_round

    url = canonical(url)
    with open_services() as services:
        obstacle = why_unclaimable(services, url)
        if obstacle or not run_round(services, only_url=url)[1].jobs:
            obstacle = obstacle or why_unclaimable(services, url) or "its host was busy. Try again in a few seconds"
            raise EdgekeeperError(f"{url} cannot be checked now: {obstacle}.")
    show(url, as_json)


@commands.command()
def approve(url: Url, as_json: Json = False) -> None:
    """Make the tools last seen the baseline. A later check that finds other names or schemas fails."""
    from assets.fleet.ledger import membership

    with open_services() as services:
        membership.approve(services, url := canonical(url))
    _tell({"url": url, "approved": True}, f"The tools last seen at {url} are now its baseline.", as_json)


@commands.command()
def pause(url: Url, as_json: Json = False) -> None:
    """Stop checking a server until it is resumed."""
    from assets.fleet.ledger import membership

    with open_services() as services:
        _tell_state(url, membership.pause(services, canonical(url)), as_json)


@commands.command()
def resume(url: Url, as_json: Json = False) -> None:
    """Check a paused server again."""
    from assets.fleet.ledger import membership

    with open_services() as services:
        _tell_state(url, membership.resume(services, canonical(url)), as_json)


@commands.command()
def remove(url: Url, as_json: Json = False) -> None:
    """Take a server out of the fleet. A sync does not bring it back; `add` does."""
    from assets.fleet.ledger import membership

    with open_services() as services:
        _tell_state(url, membership.remove(services, canonical(url)), as_json)


@commands.command("opt-out")
def opt_out(target: Target, as_json: Json = False) -> None:
    """Never check this URL, or any on this host, whatever is added or synced."""
    from assets.fleet.ledger import membership

    with open_services() as services:
        covered = membership.opt_out(services, target := _url_or_host(target))
    _tell({"target": target, "servers": covered}, f"{target} has opted out. Servers affected: {covered:,}.", as_json)


@commands.command("opt-in")
def opt_in(target: Target, as_json: Json = False) -> None:
    """Withdraw an opt-out."""
    from assets.fleet.ledger import membership

    with open_services() as services:
        active = membership.opt_in(services, target := _url_or_host(target))
    _tell({"target": target, "servers": active}, f"{target} may be checked. Active servers: {active:,}.", as_json)


@commands.command()
def claim(
    url: Url,
    maintainer: Annotated[str, typer.Option(help="Who has shown you that the server is theirs.")] = "its maintainer",
    period: Annotated[str, typer.Option(help="From 10m to 7d.")] = "1h",
    as_json: Json = False,
) -> None:
    """Record a maintainer's claim, which gives the server a period of its own."""
    from assets.fleet.ledger.membership import set_maintainer

    written = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(m|h|d)(?:ins?|inutes?|ours?|ays?)?", period.strip().lower())
    length = round(float(written[1]) * _UNITS[written[2]]) if written else 0
    if not MIN_CHECK_GAP <= length <= 7 * DAY:
        raise UsageError("--period must lie between 10m and 7d, and be written like 30m, 6h or 2d.")
    with open_services() as services:
        set_maintainer(services, url := canonical(url), maintainer, length)
    terms = {"url": url, "maintainer": maintainer, "period_seconds": length // 1000}
    _tell(terms, f"{url} is claimed by {maintainer}, and checked every {period}.", as_json)


@commands.command()
def unclaim(url: Url, as_json: Json = False) -> None:
    """Withdraw a maintainer's claim, which puts the server back on 12 hours."""
    from assets.fleet.ledger.membership import set_maintainer

    with open_services() as services:
        set_maintainer(services, url := canonical(url), None)
    _tell({"url": url, "maintainer": None}, f"{url} is unclaimed, and checked every 12 hours.", as_json)


def _admit(servers: "Iterable[ServerUrl]", *, due_now: bool, as_json: bool, **read: Any) -> None:
    from assets.fleet.ledger.history import with_iso_times
    from assets.fleet.ledger.membership import add_servers
    from assets.fleet.rounds.capacity import fleet_capacity
    from resources.mcp.guard import AddressGuard

    with open_services() as services:
        admission, fit = add_servers(services, servers, due_now=due_now), fleet_capacity(services)
        guard = AddressGuard(services.settings.probe.allow)
    if refused := [(server.url, why) for server in servers if (why := guard.refusal(server.url))]:
        others = f" (and {len(refused) - 1:,} more)" if refused[1:] else ""
        note(f"Checks of {refused[0][0]}{others} will be refused: {refused[0][1]}")
    if not fit.fits:
        note(str(fit))
    counts = {"Added": admission.added, "Already in the fleet": admission.known, "Opted out": admission.opted_out}
    counts |= {"Repeats": read.get("repeats", 0), "Bad lines": len(read.get("bad", ()))}
    sentences = [f"{what}: {number:,}." for what, number in counts.items() if number or what == "Added"]
    if due_now and admission.added:
        sentences.append("They are due now. Run `edgekeeper round`, or leave `edgekeeper ui` running.")
    elif admission.first_due_at and admission.last_due_at:
        first, last = (_to_seconds(to_iso(due)) for due in (admission.first_due_at, admission.last_due_at))
        sentences.append(f"Their first checks are due from {first} to {last}.")
    _tell(with_iso_times(asdict(admission)) | read, " ".join(sentences), as_json)


def _url_or_host(target: str) -> str:
    """A URL without a path stands for its host: leaving too much alone is the safer mistake."""
    from resources.mcp.urls import parse_server_url

    server = parse_server_url(target if "://" in target else f"https://{target.strip()}")
    return server.url if server.url.rstrip("/").count("/") > 2 else server.host


def _to_seconds(iso: str | None) -> str | None:
    return iso and f"{iso[:19]}Z"


def _tell_state(url: str, state: ServerState, as_json: bool) -> None:
    _tell({"url": canonical(url), "state": state}, f"{canonical(url)} is {state.replace('_', ' ')}.", as_json)


def _tell(document: dict[str, Any], sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        say(sentence)
