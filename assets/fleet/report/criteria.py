"""What the checker must achieve, judged by the figures of a window and of the one before it."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from assets.fleet.ledger.terms import ROUND_INTERVAL
from resources.clock import SECOND

SIGNED_SHARE_MAY_FALL = 0.1
RUNS_TO_COMPARE = 20


class CriterionVerdict(StrEnum):
    MET = "met"
    NOT_MET = "not met"
    NOT_JUDGED = "not judged"


class Criterion(NamedTuple):
    name: str
    target: str
    figure: str
    verdict: CriterionVerdict


_NEVER = [
    ("No server is checked twice within its gap", "servers_checked_twice", "server"),
    ("No host has two checks at once", "hosts_with_overlap", "host"),
    ("No probe job is lost", "jobs_unaccounted_for", "job"),
    ("No probe run lacks an attestation", "runs_without_attestation", "run"),
]


def criteria(current: dict[str, Any], previous: dict[str, Any]) -> Iterator[Criterion]:
    """Takes the report's JSON. Nothing is met by a window in which there was nothing to look at."""
    for name, field, noun in _NEVER:
        count = current[field]
        figure = f"{count:,} {noun}{'s' * (count != 1)}" if current["jobs"] else "No probe job in this window"
        yield Criterion(name, f"0 {noun}s", figure, _verdict(not count if current["jobs"] else None))
    yield _coverage(current)
    yield _round_time(current)
    yield _signed_share(current, previous)


def _coverage(current: dict[str, Any]) -> Criterion:
    name, target = "Every server is checked each day", "100%"
    if not (days := [day for day in current["days"] if day["listed"]]):
        return Criterion(name, target, "No whole day with a server in the fleet", _verdict(None))
    worst = min(days, key=lambda day: day["covered"] / day["listed"])
    figure = f"{worst['covered']:,} of {worst['listed']:,} on the worst day, which ended {_minute(worst['end'])}"
    return Criterion(name, target, figure, _verdict(worst["covered"] == worst["listed"]))


def _round_time(current: dict[str, Any]) -> Criterion:
    name, limit = "A round ends before the next is due", ROUND_INTERVAL // SECOND
    if not (slowest := current["slowest_rounds"]):
        return Criterion(name, f"Under {limit} s", "No round has ended in this window", _verdict(None))
    figure = f"Median {current['seconds_of_each_round']['median']:,.1f} s, slowest {slowest[0]['seconds']:,.1f} s"
    figure += f" at {_minute(slowest[0]['started_at'])}"
    return Criterion(name, f"Under {limit} s", figure, _verdict(slowest[0]["seconds"] < limit))


def _signed_share(current: dict[str, Any], previous: dict[str, Any]) -> Criterion:
    name, target = (
        "The share of signed runs holds",
        f"At most {100 * SIGNED_SHARE_MAY_FALL:.0f} points lower than before",
    )
    if min(current["runs"], previous["runs"]) < RUNS_TO_COMPARE:
        return Criterion(name, target, f"Both windows need {RUNS_TO_COMPARE} probe runs", _verdict(None))
    share, before = current["signed_share"], previous["signed_share"]
    return Criterion(
        name, target, f"{share:.1%}, after {before:.1%}", _verdict(share >= before - SIGNED_SHARE_MAY_FALL)
    )


def _verdict(holds: bool | None) -> CriterionVerdict:
    if holds is None:
        return CriterionVerdict.NOT_JUDGED
    return CriterionVerdict.MET if holds else CriterionVerdict.NOT_MET


def _minute(iso: str) -> str:
    return iso[:16].replace("T", " ")
