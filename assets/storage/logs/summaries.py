"""Summing up days of logs, and deleting old ones."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import sqlalchemy as sa

from assets.storage.catalogue import Catalogue, Prefix
from assets.storage.catalogue.log_format import LogEntry
from resources.clock import DAY, to_iso
from resources.database.statements import insert_rows, to_json
from resources.errors import StoreError
from resources.ops.schema import ops_table
from resources.services import Services
from resources.stores.base import Fetched, Listed

_DAYS_AT_ONCE = 31


@dataclass
class DaySummary:
    totals: LogEntry
    rows: list[LogEntry] = field(default_factory=list)


def log_prefixes(catalogue: Catalogue) -> list[Prefix]:
    return [prefix for prefix in catalogue.prefixes if prefix.daily]


def utc_day(ms: int) -> str:
    return to_iso(ms)[:10]


def summarise(services: Services, prefix: Prefix, days: Sequence[str]) -> dict[str, DaySummary]:
    """A day whose objects have been deleted since, in whole or in part, keeps the summary that it had."""
    summaries: dict[str, DaySummary] = {}
    for start in range(0, len(days), _DAYS_AT_ONCE):
        summaries |= _store(services, prefix, _read(services, prefix, days[start : start + _DAYS_AT_ONCE]))
    return summaries


def expire_logs(services: Services, prefix: Prefix, keep_days: int) -> int:
    """Delete the days that ended over `keep_days` ago, each after it has been summed up. Returns the objects."""
    oldest_kept = utc_day(services.now() - keep_days * DAY)
    folders = (_day(prefix, folder) for folder in services.bucket.children(prefix.path)[0])
    days = sorted(day for day in folders if re.fullmatch(r"\d{4}-\d\d-\d\d", day, re.ASCII) and day < oldest_kept)
    deleted = 0
    for start in range(0, len(days), _DAYS_AT_ONCE):
        some = days[start : start + _DAYS_AT_ONCE]
        keys = [listed.key for listed in _listing(services, prefix, some)]
        summarise(services, prefix, some)
        services.bucket.delete(keys)
        deleted += len(keys)
    return deleted


def _day(prefix: Prefix, key: str) -> str:
    return key.removeprefix(prefix.path).partition("/")[0]


def _listing(services: Services, prefix: Prefix, days: Sequence[str]) -> list[Listed]:
    return services.bucket.listing(*(f"{prefix.path}{day}/" for day in days))


def _read(services: Services, prefix: Prefix, days: Sequence[str]) -> dict[str, DaySummary]:
    """Logs without a format are counted and not read."""
    listing = _listing(services, prefix, days)
    summaries = {day: DaySummary({"objects": 0, "bytes": 0, "invalid": 0}) for day in days}
    for listed in listing:
        totals = summaries[_day(prefix, listed.key)].totals
        totals["objects"] += 1
        totals["bytes"] += listed.size
    if not (log_format := prefix.format):
        return summaries
    from assets.storage.logs.figures import day_figures  # It imports pandas.

    entries: dict[str, list[LogEntry]] = defaultdict(list)

    def take(key: str, outcome: Fetched | StoreError | None) -> None:
        day = _day(prefix, key)
        if isinstance(outcome, StoreError):  # The key is left out: it can hold a user's text.
            raise StoreError(f"An object under {prefix.path}{day}/ could not be read: {outcome}. Run it again.")
        if outcome is None:
            return
        if (body := _json_object(outcome.body)) is None:
            summaries[day].totals["invalid"] += 1
        elif entry := log_format.entry(body):
            entries[day].append(entry)

    services.bucket.read_many([listed.key for listed in listing if listed.key.endswith(".json")], take)
    for day, summary in summaries.items():
        totals, summary.rows = day_figures(log_format, entries[day])
        summary.totals |= totals
    return summaries


def _json_object(body: bytes) -> LogEntry | None:
    try:
        value = json.loads(body.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _store(services: Services, prefix: Prefix, summaries: dict[str, DaySummary]) -> dict[str, DaySummary]:
    table, bucket = ops_table("log_summaries"), services.bucket.identity
    rows = [
        {"day": day, "objects": summary.totals["objects"], "summary": to_json(asdict(summary))}
        for day, summary in summaries.items()
    ]
    insert = insert_rows(table, rows, bucket_id=bucket, prefix=prefix.path)
    upsert = insert.on_conflict_do_update(
        ["bucket_id", "prefix", "day"],
        set_={"objects": insert.excluded.objects, "summary": insert.excluded.summary},
        where=insert.excluded.objects >= table.c.objects,
    )
    these = (table.c.bucket_id == bucket, table.c.prefix == prefix.path, table.c.day.in_(list(summaries)))
    _, stored = services.ops.batch([upsert, sa.select(table.c.day, table.c.summary).where(*these)])
    return {day: DaySummary(**json.loads(summary)) for day, summary in stored.rows}
