"""What one observation says about a server's health."""

from assets.fleet.ledger.terms import Health
from assets.fleet.probe.observation import Observation, ServerStatus
from resources.mcp.reasons import TransportCode

_UP = (ServerStatus.OK, ServerStatus.AUTH_GATED)
_DOWN = (ServerStatus.NOT_MCP, ServerStatus.ERROR, ServerStatus.TIMEOUT, ServerStatus.UNREACHABLE)
_BROKEN_OFF = (TransportCode.UNANSWERED, TransportCode.REPLY_BROKEN)


def health_of(seen: Observation) -> Health:
    if seen.status in _UP:
        return Health.UP
    if seen.status in _DOWN or is_in_maintenance(seen) or (seen.reason and seen.reason.key in _BROKEN_OFF):
        return Health.DOWN
    return Health.UNKNOWN


def is_in_maintenance(seen: Observation) -> bool:
    """A 503 with `Retry-After`. Unlike a 429, it is about this server and not about us."""
    return seen.status is ServerStatus.RATE_LIMITED and bool(seen.reason and seen.reason.params.get("status") == 503)
