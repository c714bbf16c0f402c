"""Checking one server outside the fleet. It needs neither the ledger nor a key."""

import asyncio

from assets.fleet.probe.observation import Observation
from assets.fleet.probe.prober import Prober
from resources.mcp.urls import parse_server_url
from resources.settings import Settings


def probe_once(settings: Settings, url: str) -> Observation:
    """Nothing is signed or stored."""
    url = parse_server_url(url).url
    return asyncio.run(Prober(settings.probe.allow, settings.probe.contact).check(url))
