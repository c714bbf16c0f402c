"""Makes the fleet follow the registry."""

import time
from dataclasses import asdict, dataclass
from typing import Any

from assets.fleet.ledger.membership import add_listed, delist, listed_urls
from assets.fleet.probe.prober import user_agent
from assets.fleet.rounds.capacity import FleetCapacity, fleet_capacity
from resources.errors import EdgekeeperError
from resources.mcp.guard import AddressGuard
from resources.registry.client import Sleep, read_registry
from resources.services import Services


@dataclass(frozen=True, slots=True)
class RegistryChanges:
    listed: int
    added: int
    removed: int
    opted_out: int
    unusable: int


@dataclass(frozen=True, slots=True)
class RegistrySync:
    changes: RegistryChanges | None
    """None if there is no registry to follow."""
    capacity: FleetCapacity

    def to_json(self) -> dict[str, Any]:
        capacity = {"active": self.capacity.servers, "fits": self.capacity.fits, "capacity": str(self.capacity)}
        return (asdict(self.changes) if self.changes else {}) | capacity


def sync_fleet(services: Services, registry_url: str | None, sleep: Sleep = time.sleep) -> RegistrySync:
    """Follow that registry, or else the one in the settings, and see whether rounds can still keep up."""
    registry_url = registry_url or services.settings.registry.url
    return RegistrySync(_follow(services, registry_url, sleep) if registry_url else None, fleet_capacity(services))


def _follow(services: Services, registry_url: str, sleep: Sleep) -> RegistryChanges:
    """Add what is listed and, if every page was read, drop what no longer is."""
    probe = services.settings.probe
    before = listed_urls(services)
    listing = read_registry(registry_url, user_agent(probe.contact), services.progress, sleep)
    guard = AddressGuard(probe.allow)
    usable = {server: sorted(names) for server, names in listing.names.items() if not guard.refusal(server.url)}
    stored = add_listed(services, usable)
    if failure := listing.failure or (before and not usable and "it lists no server at all"):
        raise EdgekeeperError(
            f"The registry could not be read to its end: {failure}."
            f" Added {stored.added:,} servers and removed none. Check registry.url, or try again later."
        )
    gone = before - {server.url for server in usable}
    delist(services, gone)
    unusable = listing.unusable + len(listing.names) - len(usable)
    return RegistryChanges(len(usable), stored.added, len(gone), stored.opted_out, unusable)
