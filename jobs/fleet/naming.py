"""How a job is told which server is meant, and how it speaks of one: with any secret in the URL masked."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from pydantic import Field

from assets.fleet.actions.servers import unmasked
from assets.fleet.ledger.records import find_server
from assets.fleet.site.masking import masked, url_secrets
from resources.errors import EdgekeeperError, UsageError
from resources.mcp.urls import parse_server_url
from resources.services import Services


class ServerConfig(dg.Config):
    url: str = Field(description="The server's URL: whole, or with its secret masked as the screens show it.")


@contextmanager
def named_server(services: Services, text: str) -> Iterator[str]:
    """The URL of a server that the ledger knows."""
    with secrets_masked(url := parse_server_url(unmasked(services, text)).url):
        yield find_server(services, url).url


@contextmanager
def secrets_masked(url: str) -> Iterator[None]:
    try:
        yield
    except EdgekeeperError as error:
        kind = UsageError if isinstance(error, UsageError) else EdgekeeperError
        raise kind(masked(str(error), url_secrets(url))) from None
