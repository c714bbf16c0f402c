"""How often the tables of KV namespaces can be compared, within the requests that KV shares with D1."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from assets.storage.state.verdicts import Parity
from resources.clock import HOUR
from resources.database.budget import WINDOW, probe_reserve
from resources.settings import Settings
from resources.stores.pairs import KEYS_PER_PAGE, KEYS_PER_READ

_SHARE = 1 / 3  # Of the requests, for scheduled runs. Second looks may take as much, and D1 has the rest.
_SLOWEST_HOURS = 24  # The gate needs a comparison on each day.


@dataclass(frozen=True)
class Pace:
    """Of one comparison of some tables."""

    listings: int
    reads: int  # Values.
    allowed: int  # Requests in five minutes.

    @property
    def requests(self) -> int:
        return self.listings + math.ceil(self.reads / KEYS_PER_READ)

    @property
    def hours(self) -> int:
        """From one scheduled run to the next."""
        each_hour = self.allowed * HOUR / WINDOW * _SHARE
        return min(max(math.ceil(self.requests / each_hour), 1), _SLOWEST_HOURS)

    def __str__(self) -> str:
        said = f"Comparing the KV tables takes {self.requests:,} request{'s' * (self.requests != 1)}"
        if minutes := (self.requests - 1) // self.allowed * WINDOW // 60_000 if self.requests else 0:
            said += f" and at least {minutes:,} minutes"
        if self.hours == 1:
            return f"{said}, so the schedule does it every hour."
        return f"{said}, so the schedule slows to every {self.hours} hours to fit d1.requests_per_five_minutes."


def pace_of(settings: Settings, parities: Iterable[Parity]) -> Pace:
    """By their last comparison. Tables with the same source share its listing and its reads."""
    keys, reads = defaultdict[tuple[str, str], int](int), defaultdict[tuple[str, str], int](int)
    for parity in parities:
        covered = [verdict.coverage for verdict in parity.shards.values() if verdict.coverage]
        place = parity.table.store, parity.table.sources[0].pattern.pattern
        keys[place] = max(keys[place], sum(each.objects + each.unclaimed for each in covered))
        reads[place] = max(reads[place], sum(each.read for each in covered))
    listings = sum(max(math.ceil(count / KEYS_PER_PAGE), 1) for count in keys.values())
    budget = settings.d1.requests_per_five_minutes
    return Pace(listings, sum(reads.values()), budget - probe_reserve(budget))
