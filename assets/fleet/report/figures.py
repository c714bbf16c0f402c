"""The figures of the report, which the asset checks use as well. Importing this imports pandas."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from assets.fleet.ledger.terms import (
    DEFAULT_PERIOD,
    JOB_LEASE,
    MIN_CHECK_GAP,
    OVERDUE_AFTER,
    ROUND_INTERVAL,
    JobEnding,
    ServerState,
)
from assets.fleet.report.window import ENDING_CODES, UNFINISHED, WORKERS_PER_ROUND, LedgerWindow, read_window
from resources.clock import DAY, HOUR, SECOND, to_iso
from resources.services import Services

_SLOWEST = 5
_CLOSED_BY = JOB_LEASE + 2 * ROUND_INTERVAL  # By then a later round should have closed what a dead worker left.


@dataclass(frozen=True)
class Figures:
    """The jobs requested from `start` to `end`, each marked with what it shows."""

    start: int
    end: int
    jobs: pd.DataFrame
    servers: pd.DataFrame

    @classmethod
    def with_previous(cls, services: Services, hours: int) -> tuple[Self, Self]:
        """The last `hours`, and as many before them. A job left open belongs to the present, however old it is."""
        window = read_window(services, 2 * hours * HOUR + MIN_CHECK_GAP)
        jobs, middle, start = _marked(window), window.now - hours * HOUR, window.now - 2 * hours * HOUR
        is_current = (jobs.requested_at >= middle) | jobs.is_open
        return (
            cls(middle, window.now, jobs[is_current], window.servers),
            cls(start, middle, jobs[~is_current & (jobs.requested_at >= start)], window.servers),
        )

    def servers_with(self, mark: str) -> pd.DataFrame:
        return self.servers[self.servers.index.isin(self.jobs.server_id[self.jobs[mark]])]

    def count(self, mark: str) -> int:
        return int(self.jobs[mark].sum())

    @property
    def signed_share(self) -> float | None:
        return round(self.count("is_signed") / runs, 4) if (runs := self.count("has_run")) else None

    @property
    def overdue(self) -> pd.DataFrame:
        return self.servers[self.servers.next_check_at < self.end - OVERDUE_AFTER]

    @cached_property
    def rounds(self) -> pd.DataFrame:
        return self._spans(self.jobs.round_id)

    @cached_property
    def slots(self) -> pd.DataFrame:
        """The jobs requested in each five minutes, whatever their rounds."""
        slots = self._spans(self.jobs.requested_at // ROUND_INTERVAL * ROUND_INTERVAL)
        return slots.assign(from_mark=slots.seconds + (slots.started_at - slots.index) / SECOND)

    def _spans(self, groups: "pd.Series[int]") -> pd.DataFrame:
        """From the first job to the last finish. A dead worker's jobs have no duration of their own."""
        ends = self.jobs.finished_at.where(~self.jobs.is_open & ~self.jobs.lost_worker)
        starts = self.jobs.requested_at.groupby(groups)
        first, last = starts.min(), ends.groupby(groups).max()
        return pd.DataFrame({"started_at": first, "jobs": starts.size(), "seconds": (last - first) / SECOND})

    def coverage(self, end: int) -> "pd.Series[bool]":
        """For each server that was listed in the 24 hours before `end`, whether it was checked in them.

        One that came or went in that time, or has a longer period, counts only if it was checked.
        """
        servers, jobs, start = self.servers, self.jobs, end - DAY
        is_covered = servers.index.isin(jobs.server_id[jobs.requested_at.between(start, end) & jobs.saw_server])
        stayed = (servers.state == ServerState.ACTIVE) | (servers.unlisted_at >= end)
        is_owed = (servers.listed_at <= start) & stayed & (servers.period_ms <= DEFAULT_PERIOD)
        return pd.Series(is_covered, servers.index)[is_owed | is_covered]

    def to_json(self) -> dict[str, Any]:
        jobs, runs = self.jobs, self.count("has_run")
        days = {end: self.coverage(end) for end in reversed(range(self.end, self.start + DAY - 1, -DAY))}
        return {
            "start": to_iso(self.start),
            "end": to_iso(self.end),
            "jobs": len(jobs),
            "runs": runs,
            "attestations": self.count("has_attestation"),
            "jobs_without_finish_time": self.count("is_open"),
            "jobs_unaccounted_for": self.count("is_unaccounted"),
            "runs_without_attestation": self.count("lacks_attestation"),
            "killed_workers": jobs.worker[jobs.lost_worker].nunique(),
            "servers_checked_twice": len(self.servers_with("is_repeat")),
            "hosts_with_overlap": self.servers_with("overlaps").host.nunique(),
            "days": [{"end": to_iso(end), "covered": int(day.sum()), "listed": len(day)} for end, day in days.items()],
            "runs_per_day": round(runs * DAY / (self.end - self.start), 1),
            "signed": self.count("is_signed"),
            "signed_share": self.signed_share,
            "rounds_one_by_one": len(self.rounds),
            "jobs_in_each_round": _spread(self.rounds.jobs),
            "seconds_of_each_round": _spread(self.rounds.seconds),
            "slowest_rounds": [
                {"started_at": to_iso(int(at)), "jobs": int(count), "seconds": round(seconds, 2)}
                for at, count, seconds in self.rounds.dropna().nlargest(_SLOWEST, "seconds").itertuples(index=False)
            ],
            "rounds": len(self.slots),
            "jobs_per_round": _spread(self.slots.jobs),
            "round_seconds_from_first_job": _spread(self.slots.seconds),
            "round_seconds_from_mark": _spread(self.slots.from_mark),
        }


def _marked(window: LedgerWindow) -> pd.DataFrame:
    jobs = window.jobs.sort_values(["requested_at", "id"], ignore_index=True)

    def ended(*endings: JobEnding) -> "pd.Series[bool]":
        return jobs.ending.isin([ENDING_CODES[ending] for ending in endings])

    hosts = jobs.server_id.map(pd.Series(pd.factorize(window.servers.host)[0], window.servers.index))
    busy_until = jobs.finished_at.groupby(hosts).cummax().groupby(hosts).shift()
    is_open, has_run, age = jobs.finished_at == UNFINISHED, jobs.stage >= 1, window.now - jobs.requested_at
    is_explained = has_run | ended(JobEnding.ABANDONED, JobEnding.DROPPED)
    return jobs.assign(
        round_id=jobs.worker // WORKERS_PER_ROUND,
        is_open=is_open,
        has_run=has_run,
        has_attestation=jobs.stage >= 2,
        is_signed=jobs.stage == 3,
        saw_server=has_run & ~ended(JobEnding.OUR_FAULT),
        lost_worker=ended(JobEnding.ABANDONED, JobEnding.RECOVERED) | (is_open & (age > jobs.lease_ms)),
        is_repeat=jobs.requested_at.groupby(jobs.server_id).diff() < jobs.min_gap_ms,
        overlaps=jobs.requested_at < busy_until,
        is_unaccounted=(is_open & (age > _CLOSED_BY)) | (~is_open & ~is_explained),
        lacks_attestation=(jobs.stage == 1) & (~is_open | (age > _CLOSED_BY)),
    )


def _spread(values: "pd.Series[Any]") -> dict[str, float | None]:
    known = values.dropna()
    shares = {"median": 0.5, "p95": 0.95, "max": 1.0}
    return {name: round(float(known.quantile(share)), 2) if len(known) else None for name, share in shares.items()}
