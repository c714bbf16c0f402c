"""Uptime, latency and incidents, for one server or a page of them. Triggers keep the tables that they come from."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.records import SERVERS_PER_PAGE
from assets.fleet.ledger.tables import Expression, daily_health, incidents, samples, servers
from resources.clock import DAY, to_iso
from resources.database.paging import in_pages
from resources.database.statements import among
from resources.services import Services

WINDOWS = ("24h", "7d", "30d")
_DAYS = {"7d": 7, "30d": 30}
_MOST_INCIDENTS = 20


class Latency(NamedTuple):
    p50: int
    p95: int


class CheckCounts(NamedTuple):
    """The checks of a stretch of time. One that found the server neither up nor down is not counted."""

    up: int
    down: int
    latencies: dict[int, int]
    """How many checks took each number of milliseconds."""

    @property
    def uptime(self) -> float | None:
        return self.up / (self.up + self.down) if self.up or self.down else None

    @property
    def latency(self) -> Latency | None:
        return Latency(*percentiles(self.latencies)) if self.latencies else None


def percentiles(latencies: dict[int, int]) -> tuple[int, int]:
    """The p50 and p95. A site asks for those of millions of days, so they come as a bare pair."""
    ranked = sorted(latencies)
    if (checks := sum(latencies.values())) > len(ranked):
        ranked = [ms for ms in ranked for _ in range(latencies[ms])]
    return ranked[(checks - 1) // 2], ranked[math.ceil(0.95 * checks) - 1]


_DAYS_DECODER = msgspec.json.Decoder(dict[int, CheckCounts])


@dataclass(frozen=True, slots=True)
class Incident:
    started_at: int
    ended_at: int | None
    has_recovered: bool
    """False while it lasts, and if it ended because the server left the fleet."""
    reason: str

    def to_json(self) -> dict[str, Any]:
        ended_at = self.ended_at and to_iso(self.ended_at)
        return {"started_at": to_iso(self.started_at), "ended_at": ended_at, "reason": self.reason}


@dataclass(frozen=True, slots=True)
class Availability:
    today: int
    """Days are numbered in UTC from 1970, so `to_iso(day * DAY)` is a day's start."""
    last_24_hours: CheckCounts
    days: dict[int, CheckCounts] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    """The latest, newest first."""

    def window(self, name: str) -> CheckCounts:
        """One of `WINDOWS`. Those in days are whole UTC days, today included."""
        if name not in _DAYS:
            return self.last_24_hours
        return _sum(filter(None, map(self.days.get, self.last(_DAYS[name]))))

    def last(self, days: int) -> range:
        return range(self.today - days + 1, self.today + 1)

    def daily(self, count: int = 90) -> list[tuple[int, CheckCounts | None]]:
        """Each of the last days, oldest first, with None for one on which we did not look."""
        return list(zip(days := self.last(count), map(self.days.get, days), strict=True))

    def to_json(self) -> dict[str, Any]:
        """`p50` and `p95` are those of the shortest window that has any."""
        windows = {name: self.window(name) for name in WINDOWS}
        latencies = {name: (found := counts.latency) and found._asdict() for name, counts in windows.items()}
        return {
            "uptime": {name: counts.uptime for name, counts in windows.items()},
            "latency_ms": next(filter(None, latencies.values()), dict.fromkeys(Latency._fields)) | latencies,
            "incidents": [incident.to_json() for incident in self.incidents],
        }


def read_availability(services: Services, server_ids: Sequence[int], days: int = 90) -> dict[int, Availability]:
    """By server, with the roll-ups of the last `days` days. It takes a request for every thousand servers."""
    ops, now = open_ledger(services), services.database_now()
    today = now.op("/")(DAY)
    recent = sa.select(samples.c.is_up, samples.c.latency_ms).where(samples.c.checked_at > now - DAY)
    # Joined as text, since SQLite's own functions would parse and print each day's latencies again.
    entry = sa.func.printf('"%d":[%d,%d,%s]', *daily_health.c["day", "up", "down", "latencies"])
    rolled_up = sa.select(sa.func.printf("{%s}", sa.func.group_concat(entry))).where(
        daily_health.c.server_id == servers.c.id, daily_health.c.day > today - days
    )
    latest = sa.select(*incidents.c["started_at", "ended_at", "has_recovered", "reason"])
    latest = latest.order_by(incidents.c.started_at.desc()).limit(_MOST_INCIDENTS)
    query = sa.select(servers.c.id, today, _as_json(recent), rolled_up.scalar_subquery(), _as_json(latest))
    return {
        server_id: _availability(day, *lists)
        for some in in_pages(server_ids, SERVERS_PER_PAGE)
        for server_id, day, *lists in ops.execute(query.where(among([servers.c.id], [(each,) for each in some]))).rows
    }


def _as_json(query: sa.Select[*tuple[Any, ...]]) -> Expression:
    """A server's rows as one JSON value, which is many times faster to fetch than the rows."""
    (table,) = query.get_final_froms()
    rows = query.where(table.c.server_id == servers.c.id).correlate(servers).subquery()
    return sa.select(sa.func.json_group_array(sa.func.json_array(*rows.c))).scalar_subquery()


def _availability(today: int, recent_json: str, days_json: str, latest_json: str) -> Availability:
    recent, latest = msgspec.json.decode(recent_json), json.loads(latest_json)
    up = sum(is_up for is_up, _ in recent)
    return Availability(
        today,
        CheckCounts(up, len(recent) - up, Counter(latency for _, latency in recent if latency is not None)),
        _DAYS_DECODER.decode(days_json),
        [Incident(start, end, bool(has_recovered), reason) for start, end, has_recovered, reason in latest],
    )


def _sum(stretches: Iterable[CheckCounts]) -> CheckCounts:
    up, down, latencies = 0, 0, dict[int, int]()
    for ups, downs, theirs in stretches:
        up, down = up + ups, down + downs
        for latency, count in theirs.items():
            latencies[latency] = latencies.get(latency, 0) + count
    return CheckCounts(up, down, latencies)
