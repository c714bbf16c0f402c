"""One message when something starts to fail, and one when it has recovered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resources.alerts import Destination, Level
from resources.errors import EdgekeeperError

SentAlerts = dict[str, Level]
"""The subjects that a destination has heard are failing, and how badly."""

_LONGEST_CAUSE = 500
_MOST_LISTED = 10


@dataclass(frozen=True)
class HealthStatus:
    """How a job, a check, a schedule or a sensor last fared."""

    subject: str
    level: Level
    link: str
    cause: str = ""
    command: str = "edgekeeper doctor"


def send_alerts(
    statuses: Sequence[HealthStatus], destinations: Sequence[Destination], before: Mapping[str, SentAlerts]
) -> tuple[dict[str, SentAlerts], list[str]]:
    """Returns what each destination now knows, and the errors. What one of them missed, it gets next time."""
    after, errors = {}, []
    for destination in destinations:
        sent = after[destination.identity] = dict(before.get(destination.identity, {}))
        # A warning that becomes a failure is sent again. A failure that becomes a warning is not.
        begun = [s for s in statuses if s.level != "success" and sent.get(s.subject) not in (s.level, "failure")]
        ended = [s for s in statuses if s.level == "success" and s.subject in sent]
        try:
            if begun:
                level: Level = "failure" if any(status.level == "failure" for status in begun) else "warning"
                _send(destination, "failed" if level == "failure" else "warned", begun, level)
                sent.update({status.subject: status.level for status in begun})
            if ended:
                _send(destination, "recovered", ended, "success")
                for status in ended:
                    del sent[status.subject]
        except EdgekeeperError as error:
            errors.append(str(error))
    return after, errors


def _send(destination: Destination, verb: str, statuses: Sequence[HealthStatus], level: Level) -> None:
    """One message for all that changed since the last tick."""
    others = f" and {len(statuses) - 1} more" if len(statuses) > 1 else ""
    worst_first = sorted(statuses, key=lambda status: status.level != "failure")
    paragraphs = [_paragraph(status) for status in worst_first[:_MOST_LISTED]]
    if unlisted := worst_first[_MOST_LISTED:]:
        paragraphs.append("Also: " + ", ".join(status.subject for status in unlisted))
    destination.send(f"Edgekeeper: {worst_first[0].subject}{others} {verb}", "\n\n".join(paragraphs), level)


def _paragraph(status: HealthStatus) -> str:
    if status.level == "success":
        return f"{status.subject} has recovered.\n{status.link}"
    cause = " ".join(status.cause.split())[:_LONGEST_CAUSE] or "It failed."
    return f"{status.subject}: {cause}\n{status.link}\nNext: {status.command}"
