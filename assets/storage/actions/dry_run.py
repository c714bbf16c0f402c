"""What a backfill or reconcile would do, and what that costs on Cloudflare, beside the free allowance."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from assets.storage.actions.pace import Pace, pace_of
from assets.storage.actions.sync import Mode, SyncReport, SyncRequest, TableReport, sync
from assets.storage.catalogue import Catalogue, Kind, Outcome, Phase, Table
from assets.storage.state.ownership import TAKE_OVER
from assets.storage.state.verdicts import FOR_A_PERSON
from resources.services import Services
from resources.settings import BUCKET

_KEYS_PER_LISTING = 1000
_OPS_WRITES = 3  # The journal's entry, its status, and the agreement. A moved table's has an intent too.
# The unit, its price in dollars for a million, the free allowance, and what that is for.
_PRICES = {
    "r2_class_a": ("R2 listings (class A)", 4.50, 1_000_000, "month"),
    "r2_class_b": ("R2 reads (class B)", 0.36, 10_000_000, "month"),
    "kv_lists": ("KV listings", 5.00, 1_000, "day"),
    "kv_reads": ("KV reads", 0.50, 100_000, "day"),
    "d1_rows_read": ("D1 rows read", 0.001, 5_000_000, "day"),
    "d1_rows_written": ("D1 rows written", 1.00, 100_000, "day"),
}


@dataclass(frozen=True)
class Cost:
    what: str
    count: int
    dollars: float
    free_allowance: int
    per: str
    fits_free_allowance: bool

    @property
    def price(self) -> str:
        return f"${self.dollars:.4f}"

    @property
    def share(self) -> str:
        return f"{self.count / self.free_allowance:.1%} of {self.free_allowance:,} a {self.per}"


@dataclass(frozen=True)
class DryRun:
    tables: dict[str, dict[str, Any]]  # The counts, and the phase.
    brakes: list[str]  # Why the real run would stop.
    warnings: list[str]
    estimate: dict[str, Cost]
    schedule: str | None = None  # How often the tables of namespaces will be compared, and at what price.
    compared: list[TableReport] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "compared"}
        return plain | {"estimate": {name: vars(cost) for name, cost in self.estimate.items()}}


def dry_run(
    services: Services,
    catalogue: Catalogue,
    mode: Mode,
    tables: Sequence[Table],
    shards: Collection[str],
    confirm: Mapping[str, int],
) -> DryRun:
    # Not cached, or the reads would go uncounted.
    request = SyncRequest(
        mode=mode, tables=tables, shards=shards, confirm=confirm, dry_run=True, cached=False, is_summary=True
    )
    report = sync(services, catalogue, request)
    compared = report.tables.values()
    foreign = [
        f"Nothing is written to {each.table.name}: {each.parity.problem}. {TAKE_OVER}"
        for each in compared
        if each.parity.problem
    ]
    namespaced = [each.parity for each in compared if each.table.store != BUCKET]
    pace = pace_of(services.settings, namespaced) if namespaced else None
    return DryRun(
        {each.table.name: vars(each.counts) | {"phase": each.phase.value} for each in compared},
        [*foreign[:1], *(each.objection for each in compared if each.objection)],
        [f"{each.table.name}: {warning}." for each in compared for warning in _warnings(each)],
        _estimate(report, pace),
        _daily_price(pace) if pace else None,
        list(compared),
    )


def _daily_price(pace: Pace) -> str:
    runs = math.ceil(24 / pace.hours)
    costs = [_cost("kv_lists", runs * pace.listings), _cost("kv_reads", runs * pace.reads)]
    said = f"{pace} In a day that is {costs[0].count:,} listings and {costs[1].count:,} reads"
    said += f", or ${sum(cost.dollars for cost in costs):.4f} at list price."
    if all(cost.fits_free_allowance for cost in costs):
        return said
    return f"{said} It is more than the free plan allows, on which KV would then refuse the app too."


def _warnings(report: TableReport) -> list[str]:
    found = report.parity.describe([*FOR_A_PERSON, Outcome.UNREADABLE, Outcome.STRANDED])
    gaps = [] if report.phase is Phase.CUT_OVER else report.parity.gaps
    return [*([f"{found}. See `edgekeeper diff {report.table.name}`"] if found else []), *gaps]


def _estimate(report: SyncReport, pace: Pace | None) -> dict[str, Cost]:
    """D1 bills a write for the row and for each index on it, and a read for each row that a statement carries."""
    written = read = 0
    for each in report.tables.values():
        table, changes, is_moved = each.table, each.counts.total, each.table.kind is Kind.MOVED
        written += changes * (2 + len(table.indexes) + _OPS_WRITES + is_moved)
        read += each.comparison.table_count * (1 + is_moved) + 3 * changes
    counts = {}
    if bucket := report.listing.of.get(BUCKET):
        counts["r2_class_a"] = sum(math.ceil(count / _KEYS_PER_LISTING) for count in bucket.counts.values())
        counts["r2_class_b"] = report.objects_read[BUCKET]
    if pace:
        listed = (count for name, each in report.listing.of.items() if name != BUCKET for count in each.counts.values())
        counts["kv_lists"] = max(sum(math.ceil(count / _KEYS_PER_LISTING) for count in listed), 1)
        counts["kv_reads"] = report.objects_read.total() - report.objects_read[BUCKET]
    counts |= {"d1_rows_read": read, "d1_rows_written": written}
    return {name: _cost(name, count) for name, count in counts.items()}


def _cost(name: str, count: int) -> Cost:
    what, price, free, period = _PRICES[name]
    return Cost(what, count, round(count * price / 1e6, 6), free, period, count <= free)
