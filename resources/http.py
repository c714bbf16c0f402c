"""The HTTP client for services that the operator has named: D1, the registry, webhooks and the heartbeat."""

import logging
from typing import Any

import httpx

logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log every URL, and some of them are secrets.


def client_for(url: str, **options: Any) -> httpx.Client:
    """For requests to this URL's server. It obeys HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY."""
    # Loading the certificates costs more than a local request.
    return httpx.Client(verify=not url.lower().startswith("http:"), **options)
