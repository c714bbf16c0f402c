"""What a run costs on Cloudflare, beside the free allowance."""

import math
from typing import Any

from assets.storage.catalogue import Kind
from assets.storage.engine.sync import Report

_KEYS_PER_LISTING = 1000
_JOURNAL_WRITES = 2  # The intention, then its fate.
# The unit, its price in dollars for a million, the free allowance, and what that is for.
_PRICES = {
    "r2_class_a": ("R2 listings (class A)", 4.50, 1_000_000, "month"),
    "r2_class_b": ("R2 reads (class B)", 0.36, 10_000_000, "month"),
    "d1_rows_read": ("D1 rows read", 0.001, 5_000_000, "day"),
    "d1_rows_written": ("D1 rows written", 1.00, 100_000, "day"),
}


def estimate(dry_run: Report) -> dict[str, dict[str, Any]]:
    """D1 bills a write for the row and for each index on it, and a read for each row that a statement carries."""
    written = read = 0
    for report in dry_run.tables.values():
        table, changes = report.table, report.changed.total()
        written += changes * (2 + len(table.indexes) + _JOURNAL_WRITES + (table.kind is Kind.MOVED))
        read += report.comparison.table_count + 3 * changes
    counts = {
        "r2_class_a": sum(math.ceil(count / _KEYS_PER_LISTING) for count in dry_run.object_counts.values()),
        "r2_class_b": dry_run.objects_read,
        "d1_rows_read": read,
        "d1_rows_written": written,
    }
    return {
        name: {
            "what": what,
            "count": counts[name],
            "dollars": round(counts[name] * price / 1e6, 6),
            "free_allowance": free,
            "per": period,
            "fits_free_allowance": counts[name] <= free,
        }
        for name, (what, price, free, period) in _PRICES.items()
    }
