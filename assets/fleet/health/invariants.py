"""What must hold in the ledger, judged on its last 24 hours."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from resources.services import Services

if TYPE_CHECKING:
    from assets.fleet.report.figures import Figures

_EXAMPLES = 10
_SIGNED_SHARE_MAY_FALL = 0.1
_RUNS_TO_COMPARE = 20


@dataclass(frozen=True, slots=True)
class Finding:
    passed: bool
    summary: str
    evidence: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Rule:
    """Its name and description are those of the function that judges it."""

    table: str
    judge: Callable[["Figures", "Figures"], Finding]
    is_error: bool = True


def no_server_checked_twice(today: "Figures", _: "Figures") -> Finding:
    """No server has two jobs requested less than ten minutes apart."""
    return _none_of(today.servers_with("is_repeat").url, "Servers requested twice within ten minutes")


def no_host_overlap(today: "Figures", _: "Figures") -> Finding:
    """No host has two jobs whose spans, from claim to finish, intersect."""
    return _none_of(today.servers_with("overlaps").host.unique(), "Hosts with overlapping jobs")


def every_job_accounted_for(today: "Figures", _: "Figures") -> Finding:
    """Every job ends with a run or a recorded reason, and none is left open."""
    return _none_of(today.jobs.id[today.jobs.is_unaccounted], "Jobs left open, or ended with neither run nor reason")


def every_run_attested(today: "Figures", _: "Figures") -> Finding:
    """Every run has one attestation record, signed or unsigned."""
    return _none_of(today.jobs.id[today.jobs.lacks_attestation], "Jobs whose run has no attestation")


def nothing_overdue(today: "Figures", _: "Figures") -> Finding:
    """No active server has been due for more than an hour, unless its host asked us to wait."""
    return _none_of(today.overdue.url, "Servers due for more than an hour")


def daily_coverage(today: "Figures", _: "Figures") -> Finding:
    """Every server that was listed for all of the last 24 hours was checked in them."""
    is_covered = today.coverage(today.end)
    return _none_of(today.servers.url[is_covered.index[~is_covered]], "Servers not checked for a day")


def signed_share_holds(today: "Figures", yesterday: "Figures") -> Finding:
    """The share of runs that are signed is not over ten points below that of the day before."""
    share, before = today.signed_share, yesterday.signed_share
    if share is None or before is None or min(today.count("has_run"), yesterday.count("has_run")) < _RUNS_TO_COMPARE:
        return Finding(True, "Too few runs to compare two days.")
    summary = f"{share:.1%} of runs were signed, and {before:.1%} the day before."
    return Finding(share >= before - _SIGNED_SHARE_MAY_FALL, summary, {"share": share, "day_before": before})


RULES = [
    Rule("jobs", no_server_checked_twice),
    Rule("jobs", no_host_overlap),
    Rule("jobs", every_job_accounted_for),
    Rule("attestations", every_run_attested),
    Rule("servers", nothing_overdue),
    Rule("servers", daily_coverage, is_error=False),
    Rule("attestations", signed_share_holds, is_error=False),
]


def audit_ledger(services: Services) -> dict[Rule, Finding]:
    from assets.fleet.report.figures import Figures

    days = Figures.with_previous(services, hours=24)
    return {rule: rule.judge(*days) for rule in RULES}


def _none_of(offenders: Iterable[Any], what: str) -> Finding:
    found = list(offenders)
    examples = [str(offender) for offender in found[:_EXAMPLES]]
    return Finding(not found, f"{what}: {len(found):,}.", {"count": len(found), "examples": examples})
