"""What is wrong with a server now. The asset check, `servers list --failing` and the alerts all go by this."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from assets.fleet.ledger.records import ServerRecord
from assets.fleet.ledger.tables import Expression, is_active, is_watched, servers
from assets.fleet.ledger.terms import OVERDUE_AFTER, Health, ServerState
from assets.fleet.probe.observation import ServerStatus
from resources.clock import DAY, duration_in_words, to_minute
from resources.digest import digest

CERTIFICATE_WARNING = 14 * DAY


class ConcernKind(StrEnum):
    DOWN = "down"
    DRIFTED = "drifted"
    HYGIENE = "hygiene"
    CERTIFICATE = "certificate"
    CREDENTIALS = "credentials"
    BLOCKED = "blocked"
    UNSEEN = "unseen"  # Nothing is known to be wrong, because we could not look.


@dataclass(frozen=True, slots=True)
class Concern:
    kind: ConcernKind
    text: str
    """It may hold a tool's name, which is the server's own text."""
    occasion: str = ""
    """The same for as long as this concern lasts, and different for the next one of its kind."""


def concerns_of(server: ServerRecord, now: int) -> list[Concern]:
    """The gravest first. A server that is not being checked has none."""
    return list(_concerns(server, now)) if server.state == ServerState.ACTIVE else []


def may_have_concerns(now: int) -> Expression:
    """A condition that spares reading the listed servers of which nothing is wrong."""
    is_expiring = servers.c.certificate_expires_at <= now + CERTIFICATE_WARNING
    return is_active & (is_watched | (servers.c.health != Health.UP) | (servers.c.hygiene != "[]") | is_expiring)


def _concerns(server: ServerRecord, now: int) -> Iterator[Concern]:
    if server.down_since:
        yield outage(server.down_since, server.problem or "the check failed")
    if server.has_drifted:
        yield Concern(ConcernKind.DRIFTED, "Its tools have drifted from those approved.", str(server.drifted_at))
    for hit in server.new_hygiene_hits:
        yield Concern(ConcernKind.HYGIENE, f"Hygiene hit in {hit}.", digest(str(hit)))
    if (expires_at := server.certificate_expires_at) and expires_at - now <= CERTIFICATE_WARNING:
        when = f"expires in {duration_in_words(expires_at - now)}," if expires_at > now else "expired"
        yield Concern(ConcernKind.CERTIFICATE, f"Its certificate {when} at {to_minute(expires_at)}.", str(expires_at))
    if server.has_headers and server.status in (ServerStatus.AUTH_GATED, ServerStatus.REFUSED):
        text = f"Its headers do not get us in: {server.problem or 'the server asks for credentials'}."
        yield Concern(ConcernKind.CREDENTIALS, text, str(server.tools_seen_at or ""))
    elif server.is_watched and server.status == ServerStatus.BLOCKED:
        yield Concern(ConcernKind.BLOCKED, "Its address is not public HTTPS. Name its network in probe.allow.")
    elif server.is_watched and not server.down_since and (gap := _unseen(server, now)):
        yield Concern(ConcernKind.UNSEEN, gap)


def outage(since: int, reason: str) -> Concern:
    return Concern(ConcernKind.DOWN, f"Down since {to_minute(since)}: {reason}.", str(since))


def _unseen(server: ServerRecord, now: int) -> str | None:
    if server.checked_at is None:
        return "It has not been checked yet."
    if now - server.checked_at > server.period_ms * 3 // 2 + OVERDUE_AFTER:
        return f"It has not been checked since {to_minute(server.checked_at)}."
    if server.health == Health.UNKNOWN:
        return f"Its latest check could not tell whether it is up: {server.problem or server.status}."
    if server.approved_at and server.has_drifted is None:
        return "Its latest check could not see its tools, to compare them with those approved."
    return None
