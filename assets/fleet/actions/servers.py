"""Adding servers, and changing whether and how often they are checked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from assets.fleet.discovery.client_headers import SuggestedEntry
from assets.fleet.ledger import membership
from assets.fleet.ledger.membership import AddedServers
from assets.fleet.ledger.records import read_servers
from assets.fleet.ledger.tables import servers as servers_table
from assets.fleet.ledger.terms import DEFAULT_PERIOD, ServerState
from assets.fleet.rounds.capacity import fleet_capacity
from assets.fleet.site.masking import MASK, masked_url
from resources.clock import SECOND, parse_duration
from resources.errors import UsageError
from resources.mcp.guard import AddressGuard
from resources.mcp.urls import InvalidUrl, ServerUrl, parse_server_url
from resources.own_servers import read_own_servers
from resources.services import Services
from resources.settings import SETTINGS_FILE


@dataclass(frozen=True, slots=True)
class AddResult:
    servers: AddedServers
    warnings: list[str]
    """Why some of the servers will not be checked, or not on time."""


@dataclass(frozen=True, slots=True)
class ImportResult(AddResult):
    repeats: int
    bad_lines: list[str]
    entries: list[SuggestedEntry]
    """For the servers whose headers were left out."""


class NoUsableUrl(UsageError):
    def __init__(self, bad_lines: list[str]) -> None:
        super().__init__("The file has no usable URL. Write each like https://example.com/mcp.")
        self.bad_lines = bad_lines


@dataclass(frozen=True, slots=True)
class StateChange:
    url: str
    state: ServerState


@dataclass(frozen=True, slots=True)
class OptOutChange:
    target: str
    """A URL or a host."""
    servers: int
    """How many known servers an opt-out covers, or are active again after an opt-in."""


@dataclass(frozen=True, slots=True)
class MaintainerChange:
    url: str
    maintainer: str | None
    period_seconds: int


def add(services: Services, urls: Sequence[str]) -> AddResult:
    """The servers are due at once. One malformed URL adds none."""
    servers = []
    for number, url in enumerate(urls, start=1):
        try:
            servers.append(parse_server_url(url))
        except InvalidUrl as error:
            raise UsageError(f"URL {number} of {len(urls)}: {error} Nothing was added.") from None
    return AddResult(membership.add_servers(services, servers), _warnings(services, servers))


def import_list(services: Services, content: bytes, *, column: str | None = None, due_now: bool) -> ImportResult:
    """Add the servers in a file, and leave out its bad lines."""
    from assets.fleet.discovery.server_list import read_server_list  # Its decoder is slow to import.

    found = read_server_list(content, column)
    if not found.servers:
        raise NoUsableUrl(found.problems)
    added = membership.add_servers(services, found.servers, due_now=due_now)
    declared = {own.url for own in read_own_servers(services.settings.folder)}
    entries = [entry for entry in found.entries if entry.url not in declared]
    return ImportResult(added, _warnings(services, found.servers), found.repeats, found.problems, entries)


def unmasked(services: Services, shown: str) -> str:
    """Screens mask the secret in a URL. This finds the server that they mean; any other text stays as it is."""
    if MASK not in (shown := shown.strip()):
        return shown
    start = shown[: shown.index(MASK)]
    alike = read_servers(services, servers_table.c.url.between(start, f"{start}\x7f"))
    found = [server.url for server in alike if masked_url(server.url) == shown]
    if len(found) != 1:
        raise UsageError(f"{'Several servers are' if found else 'No server is'} shown as {shown}. Give the whole URL.")
    return found[0]


def pause(services: Services, url: str) -> StateChange:
    url = parse_server_url(url).url
    return StateChange(url, membership.pause(services, url))


def resume(services: Services, url: str) -> StateChange:
    url = parse_server_url(url).url
    return StateChange(url, membership.resume(services, url))


def remove(services: Services, url: str) -> StateChange:
    url = _undeclared(services, url, "Delete that entry to remove the server.")
    return StateChange(url, membership.remove(services, url))


def opt_out(services: Services, url_or_host: str) -> OptOutChange:
    target = _opt_out_target(url_or_host)
    return OptOutChange(target, membership.opt_out(services, target))


def opt_in(services: Services, url_or_host: str) -> OptOutChange:
    target = _opt_out_target(url_or_host)
    return OptOutChange(target, membership.opt_in(services, target))


def set_maintainer(services: Services, url: str, maintainer: str, period: str) -> MaintainerChange:
    """What `servers claim` does. `period` is written like 30m, 6h or 2d."""
    period_ms, url = _period_ms(period), _undeclared(services, url, "Set its `period` there.")
    membership.set_maintainer(services, url, maintainer, period_ms)
    return MaintainerChange(url, maintainer, period_ms // SECOND)


def clear_maintainer(services: Services, url: str) -> MaintainerChange:
    url = _undeclared(services, url, "Set its `period` there.")
    membership.set_maintainer(services, url, None, DEFAULT_PERIOD)
    return MaintainerChange(url, None, DEFAULT_PERIOD // SECOND)


def _warnings(services: Services, servers: Collection[ServerUrl]) -> list[str]:
    warnings, guard = [], AddressGuard(services.settings.probe.allow)
    if refused := [(server.url, cause) for server in servers if (cause := guard.refusal(server.url))]:
        (url, cause), *others = refused
        and_others = f" (and {len(others):,} more)" if others else ""
        warnings.append(f"Checks of {url}{and_others} will be refused: {cause}")
    if not (capacity := fleet_capacity(services)).fits:
        warnings.append(str(capacity))
    return warnings


def _period_ms(text: str) -> int:
    try:
        return parse_duration(text, least="10m", most="7d")
    except ValueError:
        raise UsageError("--period must lie between 10m and 7d, and be written like 30m, 6h or 2d.") from None


def _undeclared(services: Services, url: str, instead: str) -> str:
    """The canonical URL of a server that has no entry, which would undo what the command does."""
    url = parse_server_url(url).url
    if any(own.url == url for own in read_own_servers(services.settings.folder)):
        raise UsageError(f"{url} has a [[server]] entry in {SETTINGS_FILE}. {instead}")
    return url


def _opt_out_target(text: str) -> str:
    """A URL without a path stands for its host, because it is safer to check too little than too much."""
    server = parse_server_url(text if "://" in text else f"https://{text.strip()}")
    return server.url if server.url.rstrip("/").count("/") > 2 else server.host
