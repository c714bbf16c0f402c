"""Spaces a follower's batches, so that it leaves a quarter of storage's requests to other runs."""

import math
from collections import deque
from collections.abc import Iterable
from statistics import median

from assets.storage.catalogue import Table
from resources.clock import SECOND
from resources.database.budget import WINDOW, probe_reserve
from resources.services import Services

_STEADY_SHARE = 0.69
_BURST_SHARE = 0.025  # What may be spent at once after a quiet time, so that a lone change does not wait.
_MOST_DEBT = 0.03
_DOUBLING_DEBT = 0.2  # With this share overspent, batches are twice as far apart.


def requests_so_far(services: Services, tables: Iterable[Table]) -> int:
    """To `ops` and to these tables' databases, as far as they count against the budget."""
    databases = {services.ops, *(services.database(table.database) for table in tables)}
    return sum(database.metered_requests for database in databases)


class Throttle:
    """A token bucket whose debt is paid off over many batches: one costly batch must not hold up the next."""

    def __init__(self, requests_per_five_minutes: int) -> None:
        self._allowed = requests_per_five_minutes - probe_reserve(requests_per_five_minutes)
        self._rate = self._allowed * _STEADY_SHARE / (WINDOW / SECOND)
        self._tokens, self._counted_at = self._allowed * _BURST_SHARE, -math.inf
        self._costs: deque[int] = deque(maxlen=9)
        self.next_at = -math.inf  # In the seconds that `spend` is given.

    def spend(self, requests: int, started: float) -> None:
        if not requests:
            return
        earned = (started - self._counted_at) * self._rate
        self._tokens, self._counted_at = min(self._allowed * _BURST_SHARE, self._tokens + earned) - requests, started
        self._costs.append(requests)
        if self._tokens < 0:
            stretch = 1 - self._tokens / (self._allowed * _DOUBLING_DEBT)
            owed = max(min(median(self._costs) * stretch, -self._tokens), -self._tokens - self._allowed * _MOST_DEBT)
            self.next_at = started + owed / self._rate
