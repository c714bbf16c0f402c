"""When a reconcile is worth its listing: by the clock, because a store has changed, or for a second look."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from assets.storage.actions.pace import Pace, pace_of
from assets.storage.catalogue import Catalogue, Outcome, Phase, Table
from assets.storage.compare.listing import Listing
from assets.storage.findings import DRIFT
from assets.storage.preflight import usable_tables
from assets.storage.state.followers import is_being_followed
from assets.storage.state.notices import noticed_shards
from assets.storage.state.phases import read_phases
from assets.storage.state.sightings import latest_sighting
from assets.storage.state.verdicts import Parity, read_parities
from resources.clock import DAY, HOUR, MINUTE, SECOND, to_iso
from resources.services import Services
from resources.settings import BUCKET

STABLE_MS = 7 * DAY
# R2 gives a million Class A operations a month. Half are left to the app's writes and to the scheduled reconciles, and
# a change that is found takes a second listing to apply.
_MS_PER_LISTED_PAGE = 2 * 31 * DAY // 500_000
_NEXT_LISTING = "next listing"  # In `seen`.
_REVISITED_MS = 5 * MINUTE  # For how long a follower's own further looks at a key are waited for.


def due_tables(services: Services, catalogue: Catalogue) -> list[Table]:
    """Every hour, or once each UTC day after seven clean ones. Any drift or repair makes a table hourly again.

    The tables of a metered store are due only as often as the request budget allows.
    """
    now = services.now()
    parities = read_parities(services, usable_tables(services, catalogue.tables))
    metered = _metered(services, parities)
    hours = pace_of(services.settings, metered).hours
    slowed = [parity.table for parity in metered if hours > 1 and _is_recent(parity, now, hours)]
    return [parity.table for parity in parities if not (parity.table in slowed or _can_wait(parity, now))]


def current_pace(services: Services, catalogue: Catalogue) -> Pace | None:
    """None if no store is metered."""
    metered = [table for table in catalogue.tables if services.store(table.store).traits.is_metered]
    return pace_of(services.settings, read_parities(services, metered)) if metered else None


def _metered(services: Services, parities: Sequence[Parity]) -> list[Parity]:
    return [parity for parity in parities if services.store(parity.table.store).traits.is_metered]


def _is_recent(parity: Parity, now: int, hours: int) -> bool:
    """A run starts a little after its tick, which must not cost the next a further hour."""
    times = [verdict.compared_at for verdict in parity.shards.values()]
    return not parity.uncompared and all(at // DAY == now // DAY and now - at < (hours - 0.5) * HOUR for at in times)


def _can_wait(parity: Parity, now: int) -> bool:
    return not parity.uncompared and all(
        verdict.clean_since is not None
        and verdict.clean_since <= now - STABLE_MS
        and verdict.compared_at // DAY == now // DAY
        and not verdict.count([Outcome.PENDING])
        for verdict in parity.shards.values()
    )


def changed_shards(
    services: Services, catalogue: Catalogue, seen: Mapping[str, str]
) -> tuple[dict[Table, list[str]], dict[str, str]]:
    """The shards whose objects are not those last reconciled, and the `seen` to pass next time.

    `seen` keeps one change from starting a run at every tick while that run waits or fails.
    """
    parities = read_parities(services, usable_tables(services, catalogue.tables))
    metered = _metered(services, parities)
    changed, now_seen = _second_looks(services, metered, seen)
    parities = [parity for parity in _changeable(services, parities) if parity not in metered]
    if listing_pause(services, seen):
        now_seen = dict(seen) | now_seen
        parities = [parity for parity in parities if parity.table.store != BUCKET]
    listing = Listing(services, catalogue, {parity.table: parity.table.shards() for parity in parities})
    if BUCKET in listing.of and services.bucket.traits.bills_listings:
        now_seen[_NEXT_LISTING] = str(listing.started_at + listing.of[BUCKET].pages * _MS_PER_LISTED_PAGE)
    for parity in parities:
        for shard in parity.table.shards():
            place, verdict = f"{parity.table.name}/{shard}", parity.shards.get(shard)
            objects = listing.digest(parity.table, shard)
            is_pending = verdict and verdict.count([Outcome.PENDING])
            now_seen[place] = f"{objects}@{verdict.compared_at}" if verdict and is_pending else objects
            is_behind = (verdict.listing != objects or is_pending or verdict.count(DRIFT)) if verdict else place in seen
            if is_behind and now_seen[place] != seen.get(place):
                changed[parity.table].append(shard)
    return changed, now_seen


def listing_pause(services: Services, seen: Mapping[str, str]) -> str | None:
    """Why `changed_shards` does not list the bucket now."""
    if services.settings.follow.queue and services.settings.bucket and is_being_followed(services):
        return "The bucket is being followed, so it is not listed."
    if services.now() < (at := int(seen.get(_NEXT_LISTING, 0))):
        return f"To stay within R2's free operations, the bucket is next listed at {to_iso(at)}."
    return None


def _changeable(services: Services, parities: Sequence[Parity]) -> list[Parity]:
    """No object changes a table that has no phase, or has been cut over."""
    phases = read_phases(services, [parity.table for parity in parities])
    return [parity for parity in parities if phases[parity.table.name].phase not in (Phase.NONE, Phase.CUT_OVER)]


@dataclass
class Unanswered:
    """Finds the shards that following has left to a reconcile, as often as their listing can be afforded."""

    next_at: int = 0
    tried: dict[str, str] = field(default_factory=dict)  # By table and shard: the drift that a run was started for.
    is_waiting: bool = False  # Some shard is not due yet.

    def due(self, services: Services, tables: Sequence[Table]) -> dict[Table, list[str]]:
        """Call it only if what it returns will be reconciled."""
        now, self.is_waiting = services.now(), True
        if now < self.next_at:
            return {}
        parities = _changeable(services, read_parities(services, tables))
        older_than = now - services.settings.storage.pending_seconds * SECOND - _REVISITED_MS
        noticed = noticed_shards(services, [parity.table for parity in parities], older_than)
        due, drift = defaultdict[Table, list[str]](list), {}
        for parity in parities:
            for shard in parity.table.shards():
                place, verdict = f"{parity.table.name}/{shard}", parity.shards.get(shard)
                if verdict and verdict.count(DRIFT) and not verdict.noticed_at:  # A check has seen it first.
                    drift[place] = verdict.listing
                if noticed[parity.table].get(shard) or (place in drift and drift[place] != self.tried.get(place)):
                    due[parity.table].append(shard)
        self.tried, self.is_waiting = drift, any(noticed.values())
        if due:
            self.next_at = now + comparison_cost_ms(services, [parity for parity in parities if parity.table in due])
        return due


def comparison_cost_ms(services: Services, parities: Sequence[Parity]) -> int:
    """The least time between two comparisons of these tables: for the listing's price, and for the work."""
    covered = [verdict.coverage for parity in parities for verdict in parity.shards.values() if verdict.coverage]
    pages = max((each.pages for each in covered), default=1) if services.bucket.traits.bills_listings else 0
    return max(pages * _MS_PER_LISTED_PAGE, sum(each.objects for each in covered))


def _second_looks(
    services: Services, parities: Sequence[Parity], seen: Mapping[str, str]
) -> tuple[dict[Table, list[str]], dict[str, str]]:
    """A metered store is not listed at each tick. What is pending gets one more run between two scheduled ones."""
    settings, now = services.settings, services.now()
    due, now_seen = defaultdict[Table, list[str]](list), {}
    period = str(now // (pace_of(settings, parities).hours * HOUR))
    for parity in parities:
        table = parity.table
        wait = max(services.store(table.store).traits.settling_ms, settings.storage.pending_seconds * SECOND)
        now_seen[table.name] = seen.get(table.name, "")
        waiting = [verdict for verdict in parity.shards.values() if verdict.count([Outcome.PENDING])]
        if waiting and now_seen[table.name] != period and now >= latest_sighting(services, table) + wait:
            due[table], now_seen[table.name] = table.shards(), period  # Each range of shards would list all keys.
    return due, now_seen
