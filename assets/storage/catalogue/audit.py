"""A catalogue's own asset checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from assets.checks import Check, CheckResult, Severity
from assets.storage.catalogue.schema import Schema
from resources.services import Services


@dataclass(frozen=True)
class Audit:
    """One read of a database, which can answer several checks."""

    database: str
    checks: Sequence[Check]
    evaluate: Callable[[Services], Sequence[CheckResult]]  # One result for each check, in their order.


def table_check(table: Schema, name: str, description: str, severity: Severity = Severity.ERROR) -> Check:
    """A check that the UI shows on this table's asset."""
    return Check(("d1", table.database, table.name), name, description, severity)
