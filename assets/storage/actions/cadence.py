"""When a reconcile is worth its listing: by the clock, or because the bucket has changed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby

from assets.storage.catalogue import SHARDS, Catalogue, Outcome, Table
from assets.storage.compare.listing import Listing
from assets.storage.findings import DRIFT
from assets.storage.preflight import usable_tables
from assets.storage.state.verdicts import Parity, read_parities
from resources.clock import DAY
from resources.services import Services

STABLE_MS = 7 * DAY


def due_tables(services: Services, catalogue: Catalogue) -> list[Table]:
    """Every hour, or once each UTC day after seven clean ones. Any drift or repair makes a table hourly again."""
    now = services.now()
    parities = read_parities(services, usable_tables(services, catalogue.tables))
    return [parity.table for parity in parities if not _can_wait(parity, now)]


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
    tables = usable_tables(services, catalogue.tables)
    listing = Listing(services, catalogue, {table: table.shards() for table in tables})
    changed, now_seen = defaultdict(list), {}
    for parity in read_parities(services, tables):
        for shard in parity.table.shards():
            place, verdict = f"{parity.table.name}/{shard}", parity.shards.get(shard)
            objects = listing.digest(parity.table, shard)
            is_pending = verdict and verdict.count([Outcome.PENDING])
            now_seen[place] = f"{objects}@{verdict.compared_at}" if verdict and is_pending else objects
            is_behind = (verdict.listing != objects or is_pending or verdict.count(DRIFT)) if verdict else place in seen
            if is_behind and now_seen[place] != seen.get(place):
                changed[parity.table].append(shard)
    return changed, now_seen


def shard_ranges(shards: Iterable[str]) -> list[tuple[str, str]]:
    """A Dagster run covers one unbroken range of partitions."""
    positions = sorted({SHARDS.index(shard) for shard in shards})
    stretches = [list(group) for _, group in groupby(enumerate(positions), lambda pair: pair[1] - pair[0])]
    return [(SHARDS[stretch[0][1]], SHARDS[stretch[-1][1]]) for stretch in stretches]
