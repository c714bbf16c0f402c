"""One message when something starts to fail, and one when it has recovered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from resources.alerts import Destination, Level
from resources.errors import EdgekeeperError

Told = dict[str, Level]
"""The subjects that a destination has heard are failing, and how badly."""

_LONGEST_CAUSE = 500
_MOST_LISTED = 10


@dataclass(frozen=True)
class Standing:
    """How a job, a check, a schedule or a sensor last fared."""

    subject: str
    level: Level
    link: str
    cause: str = ""
    command: str = "edgekeeper doctor"


def announce(
    standings: Sequence[Standing], destinations: Sequence[Destination], before: Mapping[str, Told]
) -> tuple[dict[str, Told], list[str]]:
    """Returns what each destination now knows, and the errors. What one of them missed, it gets next time."""
    after, errors = {}, []
    for destination in destinations:
        told = after[destination.identity] = dict(before.get(destination.identity, {}))
        # A warning that has grown into a failure is news. The other way round it is still the same incident.
        begun = [s for s in standings if s.level != "success" and told.get(s.subject) not in (s.level, "failure")]
        ended = [s for s in standings if s.level == "success" and s.subject in told]
        try:
            if begun:
                level: Level = "failure" if any(standing.level == "failure" for standing in begun) else "warning"
                _send(destination, "failed" if level == "failure" else "warned", begun, level)
                told.update({standing.subject: standing.level for standing in begun})
            if ended:
                _send(destination, "recovered", ended, "success")
                for standing in ended:
                    del told[standing.subject]
        except EdgekeeperError as error:
            errors.append(str(error))
    return after, errors


def _send(destination: Destination, verb: str, standings: Sequence[Standing], level: Level) -> None:
    """What goes wrong together is told together."""
    others = f" and {len(standings) - 1} more" if len(standings) > 1 else ""
    worst_first = sorted(standings, key=lambda standing: standing.level != "failure")
    paragraphs = [_paragraph(standing) for standing in worst_first[:_MOST_LISTED]]
    if unlisted := worst_first[_MOST_LISTED:]:
        paragraphs.append("Also: " + ", ".join(standing.subject for standing in unlisted))
    destination.send(f"Edgekeeper: {worst_first[0].subject}{others} {verb}", "\n\n".join(paragraphs), level)


def _paragraph(standing: Standing) -> str:
    if standing.level == "success":
        return f"{standing.subject} has recovered.\n{standing.link}"
    cause = " ".join(standing.cause.split())[:_LONGEST_CAUSE] or "It failed."
    return f"{standing.subject}: {cause}\n{standing.link}\nNext: {standing.command}"
