"""What an operator does to the fleet's servers, as jobs. `check_server` is in `round`."""

import dagster as dg
from pydantic import Field

from assets.display import SERVERS_PAGE, counted, server_page
from assets.fleet.actions import review, servers
from assets.fleet.definitions.events import show_fleet
from assets.fleet.ledger.membership import AddedServers
from assets.fleet.probe.change_text import change_heading, changed_lines
from assets.fleet.site.masking import masked, masked_url, url_secrets
from jobs.actions import Ending, action_job, finish
from jobs.fleet.naming import ServerConfig, named_server
from resources.errors import UsageError
from resources.services import Databases, Services

_SHORT_DIGEST = 12
_LONGEST_TEXT = 500


class AddConfig(dg.Config):
    urls: list[str] = Field(description="Each like https://example.com/mcp.")


class ImportConfig(dg.Config):
    text: str = Field(description="URLs one a line, CSV or JSON. The run's record keeps it, so leave out any token.")
    column: str | None = Field(None, description="The column or field that holds the URLs, if several could.")
    due_now: bool = Field(False, description="Make them due at once, not spread over 12 hours.")


class ApproveConfig(ServerConfig):
    tools: str = Field("", description="The digest that `review_server` shows. Any other tools are then refused.")
    force: bool = Field(False, description="Also accept hygiene hits. It counts only together with `tools`.")


class ClaimConfig(ServerConfig):
    maintainer: str = Field("its maintainer", description="Who has shown you that the server is theirs.")
    period: str = Field("1h", description="How often to check it, from 10m to 7d: like 30m, 6h or 2d.")


class TargetConfig(dg.Config):
    target: str = Field(description="One server's URL, or a host for all of its servers.")


@action_job("add_servers")
def add(context: dg.OpExecutionContext, config: AddConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Add servers to the fleet. Each is due at once."""
    if not config.urls:
        raise UsageError("No server is named. Under `urls`, give one or more like https://example.com/mcp.")
    result = servers.add(services := Services.using(databases), config.urls)
    show_fleet(context, services)
    secrets = [secret for url in config.urls for secret in url_secrets(url)]
    yield from finish(masked(" ".join([_added(result.servers), *result.warnings]), secrets), SERVERS_PAGE)


@action_job("import_servers")
def import_list(context: dg.OpExecutionContext, config: ImportConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Add the servers in a pasted list. Bad lines are named and left out."""
    services = Services.using(databases)
    result = servers.import_list(services, config.text.encode(), column=config.column, due_now=config.due_now)
    show_fleet(context, services)
    said = [_added(result.servers), *result.warnings]
    said += [f"Left out {counted(len(result.bad_lines), 'bad line')}."] if result.bad_lines else []
    said += ["Headers were left out: only a [[server]] entry in edgekeeper.toml sends any."] if result.entries else []
    yield from finish(" ".join(said), SERVERS_PAGE, bad_lines=({"problem": line} for line in result.bad_lines))


@action_job("pause_server")
def pause(context: dg.OpExecutionContext, config: ServerConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Stop checking a server until it is resumed."""
    with named_server(services := Services.using(databases), config.url) as url:
        yield from _state_changed(context, services, servers.pause(services, url))


@action_job("resume_server")
def resume(context: dg.OpExecutionContext, config: ServerConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Check a paused server again."""
    with named_server(services := Services.using(databases), config.url) as url:
        yield from _state_changed(context, services, servers.resume(services, url))


@action_job("remove_server")
def remove(context: dg.OpExecutionContext, config: ServerConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Take a server out of the fleet. A sync does not bring it back, but adding it does."""
    with named_server(services := Services.using(databases), config.url) as url:
        yield from _state_changed(context, services, servers.remove(services, url))


@action_job("review_server")
def show_changes(config: ServerConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Show what an approval would accept: how a server's tools differ from its baseline. Changes nothing."""
    with named_server(services := Services.using(databases), config.url) as url:
        found = review.review(services, url)
    url, digest = masked_url(found.server.url), (found.server.tools_digest or "")[:_SHORT_DIGEST]
    since = "since its approval" if found.server.approved_at else "and no approval yet"
    yield from finish(
        f"{url} has {counted(len(found.changes), 'change')} {since}. To approve just these, give `tools: '{digest}'`.",
        server_page(url),
        changes=_changes(found),
        hygiene_hits=({"hit": str(hit)} for hit in found.server.hygiene),
    )


@action_job("approve_server")
def approve(context: dg.OpExecutionContext, config: ApproveConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Make a server's tools, as last seen, its baseline. Any later change of meaning is drift."""
    with named_server(services := Services.using(databases), config.url) as url:
        found, tools = review.review(services, url), config.tools.strip()
        if config.force and not tools:  # The launchpad keeps its config, so `force` may be left from another server.
            raise UsageError("Not approved: `force` needs `tools`, the digest that the job `review_server` shows.")
        if tools and (len(tools) < _SHORT_DIGEST or not (found.server.tools_digest or "").startswith(tools)):
            raise UsageError(f"Not approved: the tools last seen at {masked_url(url)} are not the reviewed ones.")
        review.approve(services, found, force=config.force)
        yield from _changed(context, services, url, "is approved as last seen", changes=_changes(found))


@action_job("claim_server")
def claim(context: dg.OpExecutionContext, config: ClaimConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Record a server's maintainer, and give it a period of its own."""
    with named_server(services := Services.using(databases), config.url) as url:
        servers.set_maintainer(services, url, config.maintainer, config.period)
        yield from _changed(context, services, url, f"is claimed, and is checked every {config.period}")


@action_job("unclaim_server")
def unclaim(context: dg.OpExecutionContext, config: ServerConfig, databases: dg.ResourceParam[Databases]) -> Ending:
    """Forget a server's maintainer, and check it every 12 hours again."""
    with named_server(services := Services.using(databases), config.url) as url:
        servers.clear_maintainer(services, url)
        yield from _changed(context, services, url, "has no maintainer, and is checked every 12 hours")


@action_job("opt_out")
def record_opt_out(
    context: dg.OpExecutionContext, config: TargetConfig, databases: dg.ResourceParam[Databases]
) -> Ending:
    """Never check a URL, or any on a host, whatever is added or synced."""
    services = Services.using(databases)
    done = servers.opt_out(services, servers.unmasked(services, config.target))
    show_fleet(context, services)
    said = f"{masked_url(done.target)} has opted out, which covers {counted(done.servers, 'known server')}."
    yield from finish(said, SERVERS_PAGE)


@action_job("opt_in")
def withdraw_opt_out(
    context: dg.OpExecutionContext, config: TargetConfig, databases: dg.ResourceParam[Databases]
) -> Ending:
    """Withdraw an opt-out."""
    services = Services.using(databases)
    done = servers.opt_in(services, servers.unmasked(services, config.target))
    show_fleet(context, services)
    said = f"{masked_url(done.target)} may be checked, and has {counted(done.servers, 'active server')}."
    yield from finish(said, SERVERS_PAGE)


SERVER_JOBS = [add, import_list, pause, resume, remove, show_changes, approve, claim, unclaim]
SERVER_JOBS += [record_opt_out, withdraw_opt_out]


def _changed(
    context: dg.OpExecutionContext, services: Services, url: str, news: str, **shown: list[dict[str, str]]
) -> Ending:
    show_fleet(context, services)
    return finish(f"{masked_url(url)} {news}.", server_page(masked_url(url)), failure=None, value=None, **shown)


def _state_changed(context: dg.OpExecutionContext, services: Services, change: servers.StateChange) -> Ending:
    return _changed(context, services, change.url, f"is {change.state.replace('_', ' ')}")


def _added(added: AddedServers) -> str:
    others = [f"{added.known:,} already in the fleet"] * bool(added.known)
    others += [f"{added.opted_out:,} opted out"] * bool(added.opted_out)
    return f"Added {counted(added.added, 'server')}" + (f" ({', '.join(others)})." if others else ".")


def _changes(found: review.Review) -> list[dict[str, str]]:
    def side(lines: list[str], sign: str) -> str:
        text = " ".join(line[1:].strip() for line in lines if line.startswith(sign))
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… (the page has all of it)"

    return [
        {"change": change_heading(change), "old": side(lines, "-"), "new": side(lines, "+")}
        for change in found.changes
        for lines in [changed_lines(change)]
    ]
