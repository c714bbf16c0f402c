"""Reads every page of the registry's listing."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import httpx
import tenacity
from pydantic import AliasPath, BaseModel, Field, ValidationError

from resources.http import client_for
from resources.mcp.headers import parse_retry_after
from resources.mcp.urls import InvalidUrl, ServerUrl, parse_server_url

OFFICIAL_REGISTRY = "https://registry.modelcontextprotocol.io"

Sleep = Callable[[float], None]

_OFFICIAL = "io.modelcontextprotocol.registry/official"
_MOST_PAGES = 10_000
_TRIES = 6  # For each page, over half a minute.
_MOST_SECONDS = 300  # Of waiting for one page, where the registry asks for it.
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class _Variable(BaseModel):
    default: str | int | None = None
    is_secret: bool | None = Field(None, alias="isSecret")


class _Remote(BaseModel):
    url: str
    variables: dict[str, _Variable] | None = None

    def address(self) -> ServerUrl:
        """The URL with each placeholder's default. Raises `InvalidUrl` if one has none."""
        defaults = {
            name: str(variable.default)
            for name, variable in (self.variables or {}).items()
            if variable.default is not None and not variable.is_secret
        }
        return parse_server_url(_PLACEHOLDER.sub(lambda found: defaults.get(found[1], found[0]), self.url))


class _RegistryRecord(BaseModel):
    name: str = Field(validation_alias=AliasPath("server", "name"))
    remotes: list[Any] | None = Field(None, validation_alias=AliasPath("server", "remotes"))
    status: str = Field("active", validation_alias=AliasPath("_meta", _OFFICIAL, "status"))
    is_latest: bool = Field(True, validation_alias=AliasPath("_meta", _OFFICIAL, "isLatest"))


class _RegistryPage(BaseModel):
    servers: list[Any]
    next_cursor: str | None = Field(None, validation_alias=AliasPath("metadata", "nextCursor"))


class _EndlessListing(Exception):
    pass


@dataclass
class RegistryListing:
    names: dict[ServerUrl, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Each address, and the names that list it."""
    unusable: int = 0
    """Entries without an address that could be checked."""
    failure: str | None = None
    """Why the listing is incomplete, if it is."""

    def take(self, entry: Any) -> None:
        try:
            record = _RegistryRecord.model_validate(entry)
        except ValidationError:
            self.unusable += 1
            return
        if record.status == "deleted" or not record.is_latest:
            return
        for remote in record.remotes or ():
            try:
                self.names[_Remote.model_validate(remote).address()].add(record.name)
            except (ValidationError, InvalidUrl):
                self.unusable += 1


def read_registry(base_url: str, user_agent: str, progress: Callable[[str], None], sleep: Sleep) -> RegistryListing:
    """The whole listing each time: a missed update or deletion then heals by itself."""
    listing = RegistryListing()
    try:
        with client_for(base_url, base_url=base_url, headers={"User-Agent": user_agent}, timeout=30) as client:
            for number, entry in enumerate(_entries(client, _patiently(sleep, progress)), start=1):
                listing.take(entry)
                if number % 2000 == 0:
                    progress(f"Read {number:,} records of the registry.")
    except httpx.HTTPStatusError as error:
        listing.failure = f"it answered HTTP {error.response.status_code}"
        if asked := parse_retry_after(error.response.headers):
            listing.failure += f", and asked us to wait {asked:,.0f} s"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        listing.failure = f"it did not answer ({type(error).__name__})"
    except ValidationError:
        listing.failure = "a reply was not a page of servers"
    except _EndlessListing:
        listing.failure = "its pages never end"
    return listing


def _entries(client: httpx.Client, retrying: tenacity.Retrying) -> Iterator[Any]:
    cursor: str | None = None
    seen: set[str | None] = set()
    while cursor not in seen and len(seen) < _MOST_PAGES:
        seen.add(cursor)
        page = retrying(_page, client, cursor)
        yield from page.servers
        if not (cursor := page.next_cursor):
            return
    raise _EndlessListing


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code == 429 or error.response.is_server_error
    return isinstance(error, httpx.TransportError)


def _pause(state: tenacity.RetryCallState) -> float:
    """Twice as long each time, and at least as long as the registry asks."""
    error = state.outcome and state.outcome.exception()
    asked = parse_retry_after(error.response.headers) if isinstance(error, httpx.HTTPStatusError) else None
    return max(asked or 0, tenacity.wait_exponential()(state))


def _patiently(sleep: Sleep, progress: Callable[[str], None]) -> tenacity.Retrying:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=_pause,
        stop=lambda state: state.attempt_number >= _TRIES or state.idle_for + state.upcoming_sleep > _MOST_SECONDS,
        before_sleep=lambda state: progress(f"The registry failed. Trying again in {state.upcoming_sleep:.0f} s."),
        sleep=sleep,
        reraise=True,
    )


def _page(client: httpx.Client, cursor: str | None) -> _RegistryPage:
    query = {"version": "latest", "limit": "100"} | ({"cursor": cursor} if cursor else {})
    return _RegistryPage.model_validate_json(client.get("v0.1/servers", params=query).raise_for_status().content)
