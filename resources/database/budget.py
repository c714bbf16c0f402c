"""The allowance of Cloudflare API requests that all of Edgekeeper's processes share.

Going over Cloudflare's own limit locks the whole account out for five minutes.
"""

import os
import re
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from pyrate_limiter import AbstractBucket, Rate, RateItem, RedisBucket, SQLiteBucket

from resources.clock import MINUTE, wall_clock
from resources.errors import TransientDatabaseError

WINDOW = 5 * MINUTE
_LAST_REQUESTS = 20  # Left to the account's other users when Cloudflare says that its limit is near.
_POLL_SECONDS = 0.25


def probe_reserve(requests: int) -> int:
    """The part of the allowance that only probes may spend."""
    return requests // 3


class RequestBudget:
    """A sliding window, kept in the home folder or, for several machines, in Redis."""

    def __init__(self, requests: int, home: Path, *, for_probes: bool, redis_url: str | None = None) -> None:
        reserve = probe_reserve(requests)
        self._sizes = ({"probes": reserve} if for_probes else {}) | {"shared": requests - reserve}
        self._home, self._redis_url = home, redis_url
        self._pause = home / "d1-paused-until"  # The time is the file's mtime.

    def try_spend(self) -> bool:
        if self._pause.exists() and self._pause.stat().st_mtime > time.time():
            return False
        if self._redis_url is None:
            return self._try_lanes()
        import redis

        try:
            return self._try_lanes()
        except redis.RedisError as error:  # Its text can hold the address, and so the password.
            cause = type(error).__name__
        raise TransientDatabaseError(
            f"Redis, which holds the request budget, failed: {cause}. Check EDGEKEEPER_CLUSTER__REDIS."
        )

    def spend(self) -> None:
        """Take one request, waiting until there is one."""
        while not self.try_spend():
            time.sleep(_POLL_SECONDS)

    def obey(self, headers: Mapping[str, str]) -> None:
        """Hold back every process on this machine for as long as a reply's headers ask."""
        waits = re.findall(r"^\d+", headers.get("retry-after", ""))
        for policy in headers.get("ratelimit", "").split(","):
            fields = dict(re.findall(r";\s*([rt])=(\d+)", policy))
            if len(fields) == 2 and int(fields["r"]) <= _LAST_REQUESTS:
                waits.append(fields["t"])
        if waits:
            until = time.time() + min(max(map(int, waits)), WINDOW / 1000)
            with self._pause.open("a"):
                os.utime(self._pause, (until, max(until, self._pause.stat().st_mtime)))

    def _try_lanes(self) -> bool:
        now = wall_clock()
        for lane in self._lanes:
            lane.leak(now)
            if lane.put(RateItem(uuid4().hex, now)):
                return True
        return False

    @cached_property
    def _lanes(self) -> list[AbstractBucket]:
        return [_window(name, size, self._home, self._redis_url) for name, size in self._sizes.items()]


def _window(name: str, requests: int, home: Path, redis_url: str | None) -> AbstractBucket:
    rates = [Rate(requests, WINDOW)]
    if redis_url is None:
        return SQLiteBucket.init_from_file(rates, name, str(home / "budget.sqlite"), use_file_lock=True)
    import redis

    bucket: AbstractBucket = RedisBucket.init(rates, redis.Redis.from_url(redis_url), f"edgekeeper:budget:{name}")
    return bucket
