"""Following, as one long run."""

from contextlib import closing, suppress
from dataclasses import dataclass, field

import dagster as dg
from pydantic import Field

from assets.display import TABLES_PAGE, counted
from assets.steps import STARTED_BY_COMMAND, Caller, records_errors
from assets.storage.catalogue import Catalogue
from assets.storage.definitions.events import show_tables
from assets.storage.definitions.results import count_columns, in_words
from assets.storage.follow.follower import Follower
from assets.storage.follow.loop import Chore, FollowLoop
from assets.storage.state.verdicts import UNRESOLVED
from jobs.actions import Ending, finish
from resources.clock import MINUTE
from resources.feeds.address import open_feed
from resources.services import Databases, Services, Stores

_FIGURES_EVERY_MS = 5 * MINUTE  # Each showing adds to the run's history.


class FollowConfig(dg.Config):
    seconds: float | None = Field(None, description="End after this long. By default, go on until stopped.")


@dataclass
class _Showing:
    """Refreshes a table's checks when their result changes, and its figures from time to time."""

    context: dg.OpExecutionContext
    follower: Follower
    shown: dict[str, tuple[int, int, list[str]]] = field(default_factory=dict)  # When, the writes, what was wrong.
    told: set[str] = field(default_factory=set)

    def __call__(self, *, is_last: bool = False) -> None:
        services, stale = self.follower.services, []
        for name, report in self.follower.reports.items():
            wrong = [outcome.value for outcome in UNRESOLVED if report.parity.outcomes[outcome]]
            at, written, was_wrong = self.shown.get(name, (0, -1, []))
            is_time = is_last or services.now() - at >= _FIGURES_EVERY_MS
            if wrong != was_wrong or (is_time and written != report.counts.total):
                self.shown[name] = services.now(), report.counts.total, wrong
                stale.append(report)
        if stale:
            show_tables(self.context, services, stale, with_audits=False)
        for name in self.follower.objections.keys() - self.told if not is_last else ():
            services.progress(self.follower.objections[name])
        self.told = set(self.follower.objections)


@dg.op(out=dg.Out(dict))
@records_errors
def follow_changes(
    context: dg.OpExecutionContext,
    config: FollowConfig,
    databases: dg.ResourceParam[Databases],
    stores: dg.ResourceParam[Stores],
    catalogue: dg.ResourceParam[Catalogue],
    caller: dg.ResourceParam[Caller],
) -> Ending:
    services = Services.using(databases, stores).reporting_to(context.log.info)
    follower = Follower(services, catalogue, context.run.run_id)
    is_by_hand, show = STARTED_BY_COMMAND.items() <= context.run.tags.items(), _Showing(context, follower)
    with closing(open_feed(services.settings, services.now)) as feed:
        loop = FollowLoop(follower, feed, reconciles=is_by_hand, chores=[Chore(10, show)])
        with suppress(KeyboardInterrupt, dg.DagsterExecutionInterruptedError):  # That is how it is meant to end.
            loop.run(config.seconds)
    show(is_last=True)
    caller.send(report := loop.report())
    yield from finish(
        f"Followed {counted(report.heartbeat.events, 'event')}: {in_words(report.counts.values()) or 'no change'}.",
        TABLES_PAGE,
        failure=report.failure,
        value=report.to_json(),
        tables=({"table": name, **count_columns(counts)} for name, counts in report.counts.items()),
    )


# It has no place in the queue of storage runs, which it would hold for good. It gives way to them by the lease.
@dg.job(executor_def=dg.in_process_executor)
def follow() -> None:
    """Apply each change to the bucket as it happens. The sensor `following` keeps one run of this going."""
    follow_changes()
