"""Evaluates invariants inside the database, so that only counts and a few examples ever leave it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from resources.database.base import Database

SAMPLE = 200
REREAD_SECONDS = 0.5
_ROWS_FOR_ONE_REQUEST = 100_000  # D1 serves the app nothing during a request, and ends one after 30 seconds.


@dataclass(frozen=True, kw_only=True, eq=False)
class Scan:
    """One pass over some rows. Each invariant, in words, has the SQL condition under which a row breaks it."""

    table: str
    rows: str | None = None  # What to select from, if not the table itself.
    by_account: bool = False  # A breach is named by its `user_sub`, and otherwise by its `rowid`.
    always: Mapping[str, str] = field(default_factory=dict)
    normally: Mapping[str, str] = field(default_factory=dict)

    @property
    def invariants(self) -> dict[str, str]:
        return {**self.always, **self.normally}

    def sql(self) -> str:
        conditions = [f"({condition})" for condition in self.invariants.values()]
        return f"""
            SELECT invariant, subject, total FROM (
              SELECT flag.key AS invariant, subject, count(*) OVER (PARTITION BY flag.key) AS total,
                     row_number() OVER (PARTITION BY flag.key ORDER BY subject) AS place
              FROM (SELECT {"user_sub" if self.by_account else "rowid"} AS subject,
                           json_array({", ".join(conditions)}) AS flags
                    FROM {self.rows or self.table} WHERE {" OR ".join(conditions)}) AS broken,
                   json_each(broken.flags) AS flag
              WHERE flag.value)
            WHERE place <= {SAMPLE}""".strip()


@dataclass(frozen=True)
class Breach:
    scan: Scan
    invariant: str
    count: int
    subjects: list[object]  # At most `SAMPLE`, and not yet masked.

    @property
    def is_error(self) -> bool:
        return self.invariant in self.scan.always


def find_breaches(database: Database, scans: Sequence[Scan]) -> list[Breach]:
    sizes = database.batch(f"SELECT max(rowid) FROM {table}" for table in sorted({scan.table for scan in scans}))
    together = sum(size.scalar() or 0 for size in sizes) <= _ROWS_FOR_ONE_REQUEST
    first = _read(database, scans, together)
    return confirmed(first, lambda: _read(database, dict.fromkeys(breach.scan for breach in first), together))


def confirmed(first: Sequence[Breach], read_again: Callable[[], Iterable[Breach]]) -> list[Breach]:
    """The app writes in more than one transaction, so only what is broken in two reads is reported."""
    if not first:
        return []
    time.sleep(REREAD_SECONDS)
    earlier = {breach.invariant: breach for breach in first}
    lasting = (_in_both(earlier[breach.invariant], breach) for breach in read_again() if breach.invariant in earlier)
    return [breach for breach in lasting if breach.count]


def _read(database: Database, scans: Iterable[Scan], together: bool) -> list[Breach]:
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
