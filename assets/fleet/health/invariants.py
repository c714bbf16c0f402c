"""The asset checks of the ledger. Each looks at its last 24 hours. To add one, write a function under `@_check`."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from assets.checks import Check, CheckResult, Severity
from assets.fleet.health.double_checks import double_checks
from assets.fleet.ledger.tables import asset_path
from assets.fleet.report.criteria import RUNS_TO_COMPARE, SIGNED_SHARE_MAY_FALL
from assets.fleet.site.masking import masked_url
from resources.clock import HOUR
from resources.services import Services

if TYPE_CHECKING:
    from assets.fleet.report.figures import Figures

Evaluate = Callable[["Figures", "Figures"], CheckResult]
"""Takes the figures of the last 24 hours, and those of the 24 before."""

LEDGER_CHECKS: dict[Check, Evaluate] = {}

_EXAMPLES = 10
_REPEATS, _OVERLAPS = "Servers requested again too soon", "Hosts with overlapping jobs"


def audit_ledger(services: Services) -> dict[Check, CheckResult]:
    from assets.fleet.report.figures import Figures

    days = Figures.with_previous(services, hours=24)
    return {check: evaluate(*days) for check, evaluate in LEDGER_CHECKS.items()}


def audit_double_checks(services: Services, hours: int) -> dict[Check, CheckResult]:
    """The two of them that each round evaluates."""
    found, period = double_checks(services, hours * HOUR), " in the last hour" if hours == 1 else ""
    results = _none_of("server", found.urls, _REPEATS + period), _none_of("host", found.hosts, _OVERLAPS + period)
    return dict(zip(DOUBLE_CHECKS, results, strict=True))


def _check(table: str, severity: Severity = Severity.ERROR) -> Callable[[Evaluate], Evaluate]:
    """The function's name and docstring become the check's name and description."""

    def register(evaluate: Evaluate) -> Evaluate:
        LEDGER_CHECKS[Check(asset_path(table), evaluate.__name__, evaluate.__doc__ or "", severity)] = evaluate
        return evaluate

    return register


@_check("jobs")
def no_server_checked_twice(today: "Figures", _: "Figures") -> CheckResult:
    """No server has two probe jobs requested less than ten minutes apart, or four if it is an own server."""
    return _none_of("server", today.servers_with("is_repeat").url, _REPEATS)


@_check("jobs")
def no_host_overlap(today: "Figures", _: "Figures") -> CheckResult:
    """No host had two probe jobs open at the same time."""
    return _none_of("host", today.servers_with("overlaps").host.unique(), _OVERLAPS)


DOUBLE_CHECKS = tuple(LEDGER_CHECKS)  # The two above.


@_check("jobs")
def every_job_accounted_for(today: "Figures", _: "Figures") -> CheckResult:
    """Every probe job ends with a probe run or a recorded reason, and none is left open."""
    unaccounted = today.jobs.id[today.jobs.is_unaccounted]
    return _none_of("job", unaccounted, "Jobs left open, or ended with neither run nor reason")


@_check("attestations")
def every_run_attested(today: "Figures", _: "Figures") -> CheckResult:
    """Every probe run has one attestation record, signed or unsigned."""
    return _none_of("job", today.jobs.id[today.jobs.lacks_attestation], "Jobs whose run has no attestation")


@_check("servers")
def nothing_overdue(today: "Figures", _: "Figures") -> CheckResult:
    """No active server has been due for more than an hour, unless its host asked us to wait."""
    return _none_of("server", today.overdue.url, "Servers due for more than an hour")


@_check("servers", Severity.WARNING)
def daily_coverage(today: "Figures", _: "Figures") -> CheckResult:
    """Every server that was in the fleet for all of the last 24 hours was checked in them."""
    is_covered = today.coverage(today.end)
    return _none_of("server", today.servers.url[is_covered.index[~is_covered]], "Servers not checked for a day")


@_check("attestations", Severity.WARNING)
def signed_share_holds(today: "Figures", yesterday: "Figures") -> CheckResult:
    """The share of probe runs that are signed is not over ten points below that of the day before."""
    share, before = today.signed_share, yesterday.signed_share
    if share is None or before is None or min(today.count("has_run"), yesterday.count("has_run")) < RUNS_TO_COMPARE:
        return CheckResult(True, "Too few runs to compare two days.")
    description = f"{share:.1%} of runs were signed, and {before:.1%} the day before."
    return CheckResult(share >= before - SIGNED_SHARE_MAY_FALL, description, {"share": share, "day_before": before})


def _none_of(column: str, offenders: Iterable[Any], what: str) -> CheckResult:
    found = list(offenders)
    examples = [{column: masked_url(str(offender))} for offender in found[:_EXAMPLES]]
    return CheckResult(not found, f"{what}: {len(found):,}.", {"count": len(found)}, examples)
