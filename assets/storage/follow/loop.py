"""Following: pull events, apply their keys, acknowledge them, and do the periodic work in between."""

import gc
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from assets.storage.actions.cadence import Unanswered
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.apply.lease import LeaseTakenError
from assets.storage.apply.records import OwnershipError
from assets.storage.changes import Counts
from assets.storage.follow.follower import Follower
from assets.storage.follow.regular_write_back import RegularWriteBack
from assets.storage.follow.throttle import Throttle, requests_so_far
from assets.storage.state.followers import Heartbeat, store_heartbeat
from assets.storage.state.notices import leave_to_full_run
from resources.clock import SECOND
from resources.errors import EdgekeeperError, UsageError
from resources.feeds.base import ChangeFeed, Events

EVENTS_PER_BATCH = 2000  # Their writes fit one request. More would cost memory, and fewer the request budget.
_IDLE_LEASE_SECONDS = 3  # How long the lease is kept for a next batch.
_GIVING_WAY_SECONDS = 1.5  # Longer than a waiting writer takes to ask again.
_LONGEST_RETRY_SECONDS = 30
_SILENCE_SECONDS = 300  # On top of the time between heartbeats. A batch may wait this long for the request budget.


@dataclass
class Chore:
    """Periodic work. Its requests are throttled, and its failures are treated, like a batch's."""

    seconds: float
    work: Callable[[], None]
    due_at: float = 0


@dataclass
class FollowReport:
    heartbeat: Heartbeat
    counts: dict[str, Counts]
    failure: str | None  # Why events were left unapplied.

    def to_json(self) -> dict[str, Any]:
        figures = {name: getattr(self.heartbeat, name) for name in ("events", "ignored", "backlog")}
        return figures | {"tables": {name: vars(counts) for name, counts in self.counts.items()}}


@dataclass
class FollowLoop:
    follower: Follower
    feed: ChangeFeed
    # Whether it also reconciles the shards that keys cannot decide. Under the daemon a sensor starts runs for those.
    reconciles: bool = True
    chores: list[Chore] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._services = services = self.follower.services
        self._throttle = Throttle(services.settings.d1.requests_per_five_minutes)
        self._heartbeat, self._stored = Heartbeat(self.follower.run_id), Heartbeat("")
        self._events: Events | None = None  # In hand, and not yet applied.
        self._unanswered, self._may_be_unanswered = Unanswered(), True
        self._paused_until = self._busy_at = self._collected_at = -math.inf
        self._failures, self._failure = 0, ""
        self._beat = Chore(60 if services.ops.is_metered else 1, self._report)
        self._idle_beat_seconds = 600 if services.ops.is_metered else 60
        self._write_back = RegularWriteBack(self.follower)
        self.chores += [Chore(1, self._write_back.run_if_due)]
        if self.reconciles:
            self.chores.append(Chore(30 if services.ops.is_metered else 1, self._reconcile_unanswered))

    def run(self, seconds: float | None = None) -> None:
        """Until the time is up or it is interrupted. A fault that may pass is waited out."""
        try:
            self._begin()
            gc.freeze()  # What was imported stays, and without it a full collection takes only milliseconds.
            deadline = time.monotonic() + (math.inf if seconds is None else seconds)
            while (wait := self.turn()) < deadline - time.monotonic():
                self._collect_garbage()
                time.sleep(wait)
        finally:
            gc.unfreeze()
            self._end()

    def turn(self) -> float:
        """One batch, if there is one, and the chores that are due. Returns the seconds until the next turn."""
        started, spent = time.monotonic(), self._requests()
        if (wait := max(self._throttle.next_at, self._paused_until) - started) > 0:
            if wait > _IDLE_LEASE_SECONDS:
                self.follower.release()
            return wait
        is_busy = False
        try:
            is_busy = self._apply_events()
            for chore in self.chores:
                self._do_if_due(chore)
            self._failures, self._failure, self._heartbeat.problem = 0, "", None
        except LeaseTakenError as error:
            self._heartbeat.problem, self._paused_until = str(error), time.monotonic() + 0.5
        except (UsageError, OwnershipError):
            raise
        except EdgekeeperError as error:
            self._wait_out(error)
        with suppress(EdgekeeperError):  # The missing heartbeat says it.
            self._do_if_due(self._beat)
        self._busy_at = time.monotonic() if is_busy else self._busy_at
        if self.follower.is_in_the_way:
            self._paused_until = time.monotonic() + _GIVING_WAY_SECONDS
        if self.follower.is_in_the_way or time.monotonic() - self._busy_at > _IDLE_LEASE_SECONDS:
            self.follower.release()
        self._throttle.spend(self._requests() - spent, started)
        return 0 if self._heartbeat.backlog else self.feed.poll_seconds / (4 if is_busy else 1)

    def report(self) -> FollowReport:
        failures = [self._heartbeat.problem, *self.follower.objections.values(), self._write_back.failure]
        counts = {table.name: self.follower.counts[table.name] for table in self.follower.tables}
        return FollowReport(self._heartbeat, counts, " ".join(filter(None, failures)) or None)

    def _begin(self) -> None:
        """A mistake in the settings should not wait for the first event to be told."""
        with suppress(LeaseTakenError):
            self.follower.writer()
        if self.reconciles and not self.feed.has_memory:
            leave_to_full_run(self._services, self.follower.written_tables())
        self._services.progress(f"Following {self.feed.description}.")

    def _apply_events(self) -> bool:
        """Returns whether anything was compared."""
        events = self._events = self._events or self.feed.pull(EVENTS_PER_BATCH)
        heartbeat = self._heartbeat
        heartbeat.backlog = events.backlog + events.count
        if not (events.count or events.has_gap):
            self._events = None
        try:
            if events.has_gap:
                leave_to_full_run(self._services, self.follower.written_tables())
            report = self.follower.step(events.keys, keeps_lease=True)
        finally:
            heartbeat.lag_ms = max(0, self._services.now() - events.oldest_at) if events.oldest_at else 0
        self._events, self._may_be_unanswered = None, self._may_be_unanswered or bool(report) or events.has_gap
        heartbeat.events, heartbeat.ignored = heartbeat.events + events.count, heartbeat.ignored + events.ignored
        heartbeat.backlog = events.backlog
        self.feed.acknowledge(events)
        return bool(report)

    def _reconcile_unanswered(self) -> None:
        if not self._may_be_unanswered:
            return
        follower, unanswered = self.follower, replace(self._unanswered)
        if scope := unanswered.due(self._services, follower.tables):
            shards = {shard for shards in scope.values() for shard in shards}
            request = SyncRequest(mode=Mode.RECONCILE, tables=list(scope), shards=shards, run_id=follower.run_id)
            try:
                follower.note(sync(self._services, follower.catalogue, request, follower.writer()).tables)
            finally:
                follower.release()
        self._unanswered, self._may_be_unanswered = unanswered, unanswered.is_waiting

    def _wait_out(self, error: EdgekeeperError) -> None:
        self.follower.release()
        if str(error) != self._failure:
            self._services.progress(f"{error} Trying again.")
        self._failure = self._heartbeat.problem = str(error)
        self._paused_until = time.monotonic() + min(0.25 * 2 ** min(self._failures, 10), _LONGEST_RETRY_SECONDS)
        self._failures += 1

    def _do_if_due(self, chore: Chore) -> None:
        if time.monotonic() >= chore.due_at:
            chore.work()
            chore.due_at = time.monotonic() + chore.seconds

    def _report(self) -> None:
        heartbeat, now = self._heartbeat, self._services.now()
        heartbeat.write_back_failure = self._write_back.failure
        if self._failure and not self._events:  # The feed cannot be asked, so nothing is known of the time since.
            heartbeat.lag_ms = self._stored.lag_ms + (now - self._stored.seen_at if self._stored.seen_at else 0)
        if heartbeat != self._stored or now - heartbeat.seen_at >= self._idle_beat_seconds * SECOND:
            heartbeat.seen_at, heartbeat.expires_at = now, now + (self._idle_beat_seconds + _SILENCE_SECONDS) * SECOND
            store_heartbeat(self._services, heartbeat)
            self._stored = replace(heartbeat)

    def _end(self) -> None:
        self.follower.release()
        with suppress(EdgekeeperError):  # They come again by themselves, only later.
            if self._events:
                self.feed.give_back(self._events)
        self._heartbeat.is_stopped = True
        with suppress(EdgekeeperError):
            self._report()

    def _collect_garbage(self) -> None:
        """The engine puts off full collections, and a batch leaves its statements, with their rows, in cycles."""
        if self._busy_at > self._collected_at or time.monotonic() - self._collected_at > 60:
            gc.collect()
            self._collected_at = time.monotonic()

    def _requests(self) -> int:
        return requests_so_far(self._services, self.follower.tables)
