"""The asset check of the servers that somebody cares about: own, claimed or approved."""

from assets.checks import Check, CheckResult, Severity, as_code
from assets.fleet.health.concerns import Concern, ConcernKind, concerns_of
from assets.fleet.ledger.records import ServerRecord, read_servers
from assets.fleet.ledger.tables import asset_path, is_active, is_watched
from assets.fleet.site.masking import masked_url
from resources.services import Services

WATCHED_CHECK = Check(
    asset_path("servers"),
    "watched_servers_are_healthy",
    "No own, claimed or approved server is down. Drift, a hygiene hit, a certificate about to expire"
    " and a server that could not be seen are warnings.",
)

_NAMED = 5
_EXAMPLES = 50


def watched_servers(services: Services) -> list[ServerRecord]:
    return read_servers(services, is_watched & is_active)


def check_watched(services: Services) -> CheckResult:
    watched, now = watched_servers(services), services.now()
    ailing = [(masked_url(server.url), found) for server in watched if (found := concerns_of(server, now))]
    ailing.sort(key=lambda pair: pair[1][0].kind is not ConcernKind.DOWN)
    down = sum(found[0].kind is ConcernKind.DOWN for _, found in ailing)
    named = "".join(f" {as_code(url)}: {_kinds(found)}." for url, found in ailing[:_NAMED])
    examples = [{"server": url, "problem": each.text} for url, found in ailing for each in found]
    return CheckResult(
        not ailing,
        f"Watched servers: {len(watched):,}. Down: {down:,}. With a warning: {len(ailing) - down:,}.{named}",
        {"watched": len(watched), "down": down, "count": len(ailing)},
        examples[:_EXAMPLES],
        Severity.WARNING if ailing and not down else Severity.ERROR,
    )


def _kinds(concerns: list[Concern]) -> str:
    return ", ".join(dict.fromkeys(concern.kind for concern in concerns))
