"""The report's JSON as a table for people: a figure in each row, and a window in each column."""

from collections.abc import Iterator
from typing import Any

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
}
_ROUNDS = {
    "rounds_one_by_one": ("Rounds", "{:,.0f}"),
    "jobs_in_each_round": ("Jobs a round: median, p95, most", "{:,.0f}"),
    "seconds_of_each_round": ("A round: median, p95, slowest", "{:,.1f} s"),
    "rounds": ("Five-minute slots with a job", "{:,.0f}"),
    "jobs_per_round": ("Jobs a slot: median, p95, most", "{:,.0f}"),
    "round_seconds_from_first_job": ("A slot, from its first job: median, p95, slowest", "{:,.1f} s"),
    "round_seconds_from_mark": ("A slot, from its start: median, p95, slowest", "{:,.1f} s"),
}


def figure_headings(report: dict[str, Any]) -> tuple[str, str, str]:
    return "Figure", f"Last {report['hours']} h", f"The {report['hours']} h before"


def figure_rows(report: dict[str, Any]) -> list[tuple[str, str, str]]:
    both = zip(_in_words(report["current"]), _in_words(report["previous"]), strict=True)
    return [(label, current, previous) for (label, current), (_, previous) in both]


def _in_words(figures: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, label in _COUNTS.items():
        yield label, f"{figures[name]:,.0f}"
    yield "Signed share", "-" if figures["signed_share"] is None else f"{figures['signed_share']:.1%}"
    for number, day in enumerate(figures["days"], start=1):
        yield f"Servers covered on day {number}", f"{day['covered']:,} of {day['listed']:,}"
    for name, (label, form) in _ROUNDS.items():
        values = figures[name].values() if isinstance(figures[name], dict) else [figures[name]]
        yield label, " / ".join(form.format(value) for value in values if value is not None) or "-"
