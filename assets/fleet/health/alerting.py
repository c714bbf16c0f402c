"""Tells people about watched servers: one alert for each incident or other concern, and one for each recovery."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from assets.fleet.health.concerns import Concern, ConcernKind, concerns_of, outage
from assets.fleet.health.watched import watched_servers
from assets.fleet.ledger import outbox
from assets.fleet.ledger.history import drift_of
from assets.fleet.ledger.mass_failures import MassFailure, track_mass_failures
from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.outbox import RECOVERED, THE_FLEET, ServerAlert
from assets.fleet.ledger.records import ServerRecord
from assets.fleet.probe.change_text import change_heading
from assets.fleet.probe.tools import ToolChange
from assets.fleet.site.masking import masked_url
from resources.alerts import Destination, Level, destinations, ui_address
from resources.clock import HOUR, duration_in_words, to_minute
from resources.errors import EdgekeeperError
from resources.services import Services

_HEADLINES: dict[str, str] = {
    ConcernKind.DOWN: "is down",
    ConcernKind.DRIFTED: "has drifted",
    ConcernKind.HYGIENE: "has a hygiene hit",
    ConcernKind.CERTIFICATE: "has a certificate about to expire",
    ConcernKind.CREDENTIALS: "no longer takes its credentials",
    RECOVERED: "has recovered",
}
_MOST_IN_FULL = 10
_MOST_LINES = 5
_MOST_NAMED = 50
_LONGEST_HEADING = 100


def send_server_alerts(services: Services) -> list[str]:
    """Any number of processes may call it at any time. Returns the errors of destinations, which get theirs later."""
    by_identity = {destination.identity: destination for destination in destinations(services.settings)}
    if not by_identity:
        return []
    token, claimed = outbox.raise_and_claim(services, list(_current_alerts(services)), list(by_identity))
    errors = []
    for identity, alerts in claimed.items():
        try:
            for message in _in_messages(alerts):
                _send(by_identity[identity], message, ui_address(services.settings))
                outbox.mark_sent(services, identity, message)
        except EdgekeeperError as error:
            errors.append(str(error))
    if errors:
        outbox.release(services, token)
    return errors


def _current_alerts(services: Services) -> Iterator[ServerAlert]:
    """Everything that should have been told by now, oldest first. The outbox drops what it has already."""
    watched, clock, now = watched_servers(services), services.database_now(), services.now()
    queries = [*track_mass_failures(clock), outbox.recoveries_query(clock), outbox.NEWLY_DRIFTED]
    *_, latest, recoveries, newly_drifted = open_ledger(services).batch(queries)
    failures = [MassFailure(*row) for row in latest.rows]
    for failure in reversed(failures):
        if failure.ended_at is None or failure.ended_at > now - HOUR:
            yield from _mass_failure_alerts(failure, watched)
    for server_id, url, started_at, ended_at, reason, was_told in recoveries.rows:
        if not was_told:
            if any(failure.covers(started_at) for failure in failures):
                continue
            yield _alert(server_id, url, outage(started_at, reason))
        text = f"Up again at {to_minute(ended_at)}, after {duration_in_words(ended_at - started_at)}."
        yield ServerAlert(server_id, RECOVERED, str(started_at), masked_url(url), text)
    for server in watched:
        for concern in concerns_of(server, now):
            if concern.kind is ConcernKind.DRIFTED and (server.id,) in newly_drifted.rows:
                concern = replace(concern, text=f"{concern.text} {_in_brief(drift_of(services, server))}")
            if _is_news(concern, server, failures):
                yield _alert(server.id, server.url, concern)


def _is_news(concern: Concern, server: ServerRecord, failures: Sequence[MassFailure]) -> bool:
    if concern.kind is not ConcernKind.DOWN:
        return bool(concern.occasion)  # What has never worked, or was merely not seen, is for the asset check.
    # One that went down with the fleet has been told of, unless it is found down again after the fleet came back.
    assert server.down_since
    assert server.checked_at
    ends = [failure.ended_at for failure in failures if failure.covers(server.down_since)]
    return all(end and server.checked_at > end for end in ends)


def _mass_failure_alerts(failure: MassFailure, watched: Sequence[ServerRecord]) -> Iterator[ServerAlert]:
    lines = [
        f"Servers on {failure.failed_hosts:,} of the {failure.checked_hosts:,} hosts just checked went down at once,"
        f" from {to_minute(failure.started_at)}. The fault may be in Edgekeeper's own network."
    ]
    among = [server for server in watched if server.down_since and failure.covers(server.down_since)]
    lines += [f"{masked_url(server.url)}: {server.problem}." for server in among[:_MOST_NAMED]]
    occasion, subject = str(failure.started_at), "much of the fleet"
    yield ServerAlert(THE_FLEET, ConcernKind.DOWN, occasion, subject, "\n".join(lines))
    if failure.ended_at:
        text = f"Most hosts are up again at {to_minute(failure.ended_at)}."
        yield ServerAlert(THE_FLEET, RECOVERED, occasion, subject, text)


def _in_brief(changes: Sequence[ToolChange]) -> str:
    headings = [change_heading(change)[:_LONGEST_HEADING] for change in changes[:_MOST_LINES]]
    return "; ".join(headings) + ("; and more." if changes[_MOST_LINES:] else ".")


def _alert(server_id: int, url: str, concern: Concern) -> ServerAlert:
    return ServerAlert(server_id, concern.kind, concern.occasion, masked_url(url), _inert(concern.text))


def _inert(text: str) -> str:
    """A tool's name must not add a line, hide text, or mention a whole channel in a chat."""
    return "".join(letter if letter.isprintable() and letter not in "@<>`[]" else "?" for letter in text)


def _in_messages(alerts: Sequence[ServerAlert]) -> Iterator[list[ServerAlert]]:
    """Problems share a message, and so do recoveries. One server's alerts stay in their order."""
    turns: dict[int, int] = {}
    numbered = []
    for alert in alerts:
        turn = turns.get(alert.server_id, 0)
        turns[alert.server_id] = turn = turn + (turn % 2 != (alert.kind == RECOVERED))
        numbered.append((turn, alert))
    for _, message in groupby(sorted(numbered, key=lambda pair: pair[0]), lambda pair: pair[0]):
        yield [alert for _, alert in message]


def _send(destination: Destination, alerts: Sequence[ServerAlert], ui: str) -> None:
    by_server: dict[int, list[ServerAlert]] = {}
    for alert in sorted(alerts, key=lambda alert: list(_HEADLINES).index(alert.kind)):
        by_server.setdefault(alert.server_id, []).append(alert)
    groups = list(by_server.values())
    first, paragraphs = groups[0][0], [_paragraph(group) for group in groups[:_MOST_IN_FULL]]
    if rest := [f"{group[0].subject} {_HEADLINES[group[0].kind]}" for group in groups[_MOST_IN_FULL:]]:
        paragraphs.append(f"Also: {', '.join(rest[:_MOST_NAMED])}{', …' * (len(rest) > _MOST_NAMED)}")
    others = f", and {len(groups) - 1:,} more" if groups[1:] else ""
    level: Level = "success" if first.kind == RECOVERED else "failure" if first.kind == ConcernKind.DOWN else "warning"
    body = "\n\n".join([*paragraphs, f"{ui}/assets/d1/ops/servers?view=checks"])
    destination.send(f"Edgekeeper: {first.subject} {_HEADLINES[first.kind]}{others}", body, level)


def _paragraph(alerts: Sequence[ServerAlert]) -> str:
    first, lines = alerts[0], [alert.text for alert in alerts[:_MOST_LINES]]
    if more := alerts[_MOST_LINES:]:
        lines.append(f"And {len(more)} more.")
    if first.server_id == THE_FLEET and first.kind != RECOVERED:
        lines.append("Next: edgekeeper servers list --failing")
    elif first.kind != RECOVERED:
        command = "changes" if first.kind == ConcernKind.DRIFTED else "show"
        lines.append(f"Next: edgekeeper servers {command} {shlex.quote(first.subject)}")
    return "\n".join([first.subject, *lines])
