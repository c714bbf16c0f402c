"""The figures of a window beside those of the window before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from assets.fleet.report.figures import Figures
from resources.services import Services

_COUNTS = {
    "jobs": "Jobs",
    "runs": "Runs",
    "attestations": "Attestations",
    "jobs_without_finish_time": "Jobs without a finish time",
    "jobs_unaccounted_for": "Jobs unaccounted for",
    "runs_without_attestation": "Runs without an attestation",
    "killed_workers": "Killed workers",
    "servers_checked_twice": "Servers checked twice",
    "hosts_with_overlap": "Hosts with overlap",
    "runs_per_day": "Runs a day",
    "rounds": "Rounds",
}
_SPREADS = {
    "jobs_per_round": ("Jobs a round: median, p95, most", "{:,.0f}"),
    "round_seconds_from_first_job": ("Round from its first job: median, p95, slowest", "{:,.1f} s"),
    "round_seconds_from_mark": ("Round from the five-minute mark: median, p95, slowest", "{:,.1f} s"),
}


@dataclass(frozen=True)
class FleetReport:
    hours: int
    current: Figures
    previous: Figures

    @classmethod
    def read(cls, services: Services, hours: int) -> Self:
        return cls(hours, *Figures.with_previous(services, hours))

    @cached_property
    def document(self) -> dict[str, Any]:
        return {"hours": self.hours, "current": self.current.to_json(), "previous": self.previous.to_json()}

    @property
    def headings(self) -> tuple[str, str, str]:
        return "Figure", f"Last {self.hours} h", f"The {self.hours} h before"

    def rows(self) -> list[tuple[str, str, str]]:
        both = zip(_in_words(self.document["current"]), _in_words(self.document["previous"]), strict=True)
        return [(label, current, previous) for (label, current), (_, previous) in both]

    def markdown(self) -> str:
        return "\n".join(f"| {' | '.join(row)} |" for row in [self.headings, ("---",) * 3, *self.rows()])


def _in_words(figures: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, label in _COUNTS.items():
        yield label, f"{figures[name]:,.0f}"
    yield "Signed share", "-" if figures["signed_share"] is None else f"{figures['signed_share']:.1%}"
    for number, day in enumerate(figures["days"], start=1):
        yield f"Servers covered on day {number}", f"{day['covered']:,} of {day['listed']:,}"
    for name, (label, form) in _SPREADS.items():
        yield label, " / ".join(form.format(value) for value in figures[name].values() if value is not None) or "-"
