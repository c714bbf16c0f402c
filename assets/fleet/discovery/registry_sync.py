"""Makes the fleet follow the registry."""

from assets.fleet.ledger.membership import add_listed, delist, listed_urls
from assets.fleet.probe.prober import user_agent
from resources.errors import EdgekeeperError
from resources.mcp.guard import AddressGuard
from resources.registry.client import read_registry
from resources.services import Services


def sync_fleet(services: Services, registry_url: str) -> dict[str, int]:
    """Add what is listed and, if every page was read, drop what no longer is."""
    probe = services.settings.probe
    before = listed_urls(services)
    listing = read_registry(registry_url, user_agent(probe.contact), services.progress)
    guard = AddressGuard(probe.allow)
    usable = {server: sorted(names) for server, names in listing.names.items() if not guard.refusal(server.url)}
    admission = add_listed(services, usable)
    if failure := listing.failure or (before and not usable and "it lists no server at all"):
        raise EdgekeeperError(
            f"The registry could not be read to its end: {failure}."
            f" Added {admission.added:,} servers and removed none. Check registry.url, or try again later."
        )
    gone = before - {server.url for server in usable}
    delist(services, gone)
    return {
        "listed": len(usable),
        "added": admission.added,
        "removed": len(gone),
        "opted_out": admission.opted_out,
        "unusable": listing.unusable + len(listing.names) - len(usable),
    }
