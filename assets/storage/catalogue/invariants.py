"""Evaluates invariants inside the database, so that only counts and a few examples ever leave it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from assets.checks import CheckResult
from assets.storage.catalogue.accounts import Accounts
from assets.storage.catalogue.catalogue import mask_addresses
from assets.storage.catalogue.source import MASK
from resources.database.base import Database

SAMPLE = 200
REREAD_SECONDS = 0.5
_EXAMPLES = 5
_ROWS_FOR_ONE_REQUEST = 100_000  # D1 serves the app nothing during a request, and ends one after 30 seconds.


@dataclass(frozen=True, kw_only=True, eq=False)
class Invariants:
    """One pass over some rows. Each invariant, in words, has the SQL condition under which a row breaks it."""

    table: str
    rows: str | None = None  # What to select from, if not the table itself.
    account_column: str | None = None  # A breach is named by the scope in this column, and otherwise by its `rowid`.
    always: Mapping[str, str] = field(default_factory=dict)
    normally: Mapping[str, str] = field(default_factory=dict)  # Broken only by a crash or a race in the app.

    @property
    def invariants(self) -> dict[str, str]:
        return {**self.always, **self.normally}

    def sql(self) -> str:
        conditions = [f"({condition})" for condition in self.invariants.values()]
        return f"""
            SELECT invariant, subject, total FROM (
              SELECT flag.key AS invariant, subject, count(*) OVER (PARTITION BY flag.key) AS total,
                     row_number() OVER (PARTITION BY flag.key ORDER BY subject) AS place
              FROM (SELECT {self.account_column or "rowid"} AS subject,
                           json_array({", ".join(conditions)}) AS flags
                    FROM {self.rows or self.table} WHERE {" OR ".join(conditions)}) AS broken,
                   json_each(broken.flags) AS flag
              WHERE flag.value)
            WHERE place <= {SAMPLE}""".strip()


@dataclass(frozen=True)
class Breach:
    scan: Invariants
    invariant: str
    count: int
    subjects: list[object]  # At most `SAMPLE`, and not yet masked.

    @property
    def is_error(self) -> bool:
        return self.invariant in self.scan.always


def find_breaches(database: Database, scans: Sequence[Invariants]) -> list[Breach]:
    sizes = database.batch(f"SELECT max(rowid) FROM {table}" for table in sorted({scan.table for scan in scans}))
    together = sum(size.scalar() or 0 for size in sizes) <= _ROWS_FOR_ONE_REQUEST
    first = _read(database, scans, together)
    return confirmed(first, lambda: _read(database, dict.fromkeys(breach.scan for breach in first), together))


def breach_result(breaches: Sequence[Breach], accounts: Accounts | None = None) -> CheckResult:
    """Passes if there are none. An account is shown only if `accounts` says that it is anonymous."""
    rows: list[dict[str, str | int]] = [
        {
            "invariant": breach.invariant,
            "broken": breach.count,
            "examples": ", ".join(_example(breach.scan, subject, accounts) for subject in breach.subjects[:_EXAMPLES]),
        }
        for breach in breaches
    ]
    broken = " ".join(f"{row['invariant']}: not so for {row['broken']:,} ({row['examples']})." for row in rows)
    return CheckResult(not rows, broken or "Every invariant holds.", {"broken": sum(b.count for b in breaches)}, rows)


def confirmed(first: Sequence[Breach], read_again: Callable[[], Iterable[Breach]]) -> list[Breach]:
    """The app writes in more than one transaction, so only what is broken in two reads is reported."""
    if not first:
        return []
    time.sleep(REREAD_SECONDS)
    earlier = {breach.invariant: breach for breach in first}
    lasting = (_in_both(earlier[breach.invariant], breach) for breach in read_again() if breach.invariant in earlier)
    return [breach for breach in lasting if breach.count]


def _read(database: Database, scans: Iterable[Invariants], together: bool) -> list[Breach]:
    statements = {scan: scan.sql() for scan in scans}
    results = database.batch(statements.values()) if together else map(database.execute, statements.values())
    breaches = []
    for scan, result in zip(statements, results, strict=True):
        for position, invariant in enumerate(scan.invariants):
            if rows := [row for row in result.rows if row[0] == position]:
                breaches.append(Breach(scan, invariant, rows[0][2], [subject for _, subject, _ in rows]))
    return breaches


def _in_both(first: Breach, second: Breach) -> Breach:
    subjects = [subject for subject in second.subjects if subject in first.subjects]
    count = len(subjects) if max(first.count, second.count) <= SAMPLE else min(first.count, second.count)
    return Breach(second.scan, second.invariant, count, subjects)


def _example(scan: Invariants, subject: object, accounts: Accounts | None) -> str:
    if not scan.account_column:
        return f"{scan.table} rowid {subject}"
    # The column can hold any text, which may be anybody's name.
    return mask_addresses(accounts.mask(str(subject))) if accounts and accounts.is_scope(subject) else MASK
