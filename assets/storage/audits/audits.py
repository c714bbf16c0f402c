"""Which audits an installation has, and running one."""

from collections.abc import Iterator, Sequence

from assets.checks import ROOM_CHECK, Check, CheckResult, Severity
from assets.storage.catalogue import Audit, Catalogue
from assets.storage.erasure.check import erasure_audit
from assets.storage.preflight import is_named
from resources.database.address import OPS
from resources.errors import EdgekeeperError
from resources.services import Services
from resources.settings import Settings

D1_MAX_BYTES = 10_000_000_000
_WARN_AT, _FAIL_AT = 0.8, 0.95


def audits_for(settings: Settings, catalogue: Catalogue | None) -> Iterator[Audit]:
    """Without a bucket there is no catalogue. A database that is left unnamed has no checks, not passing ones."""
    yield _size_audit(OPS, "attestations")
    if catalogue is None:
        return
    if catalogue.accounts:
        yield erasure_audit(catalogue)
    audits = [*_size_audits(catalogue), *catalogue.audits]
    yield from (audit for audit in audits if audit.database == OPS or is_named(settings, audit.database))


def _size_audits(catalogue: Catalogue) -> list[Audit]:
    """A database is no asset, so its check shows on its first table."""
    first_tables = {table.database: table.name for table in reversed(catalogue.schemas)}
    return [_size_audit(database, table) for database, table in first_tables.items()]


def run_audit(services: Services, audit: Audit) -> Sequence[CheckResult]:
    """A database that cannot be read fails its own checks and no others."""
    try:
        results = audit.evaluate(services)
    except EdgekeeperError as error:
        return [CheckResult(False, f"Could not be audited. {error}")] * len(audit.checks)
    if not isinstance(results, Sequence) or len(results) != len(audit.checks):
        mistake = f"The audit must return a list with one CheckResult for each of its {len(audit.checks)} checks."
        return [CheckResult(False, mistake)] * len(audit.checks)
    return results


def _size_audit(database: str, table: str) -> Audit:
    def evaluate(services: Services) -> list[CheckResult]:
        size = (services.ops if database == OPS else services.database(database)).size()
        used = size / D1_MAX_BYTES
        summary = f"Database {database} holds {size / 1e6:,.1f} MB, {used:.0%} of D1's 10 GB."
        figures = {"bytes": size, "percent": round(100 * used, 2)}
        return [CheckResult(used < _WARN_AT, summary, figures, severity=Severity.ERROR if used >= _FAIL_AT else None)]

    description = f"The {database} database is under {_WARN_AT:.0%} of D1's limit. From {_FAIL_AT:.0%} it is an error."
    check = Check(("d1", database, table), ROOM_CHECK, description, Severity.WARNING)
    return Audit(database, [check], evaluate)
