"""The allowance of requests to D1 and KV that all of Edgekeeper's processes with one token share.

Cloudflare's own limit is for each user or account token. Going over it blocks all their API calls for five minutes.
"""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from uuid import uuid4

from pyrate_limiter import AbstractBucket, Rate, RateItem, RedisBucket, SQLiteBucket

from resources.clock import MINUTE, wall_clock
from resources.digest import digest
from resources.errors import TransientDatabaseError

WINDOW = 5 * MINUTE
_LAST_REQUESTS = 20  # Left to the token's other users when Cloudflare says that its limit is near.
_POLL_SECONDS = 0.25


def probe_reserve(requests: int) -> int:
    """The part of the allowance that only probes may spend."""
    return requests // 3


class RequestBudget:
    """A sliding window, kept in the home folder or, for several machines, in Redis."""

    def __init__(
        self, requests: int, home: Path, *, for_probes: bool, token: str = "", redis_url: str | None = None
    ) -> None:
        reserve, owner = probe_reserve(requests), digest(token)
        sizes = ({"probes": reserve} if for_probes else {}) | {"shared": requests - reserve}
        rates = {f"{name}_{owner}": [Rate(size, WINDOW)] for name, size in sizes.items()}
        self._take = _in_redis(rates, redis_url) if redis_url else _in_file(rates, home / "budget.sqlite")
        self._pause = home / f"d1-paused-until-{owner}"  # The time is the file's mtime.
        self._silent_until = 0.0

    def try_spend(self) -> bool:
        is_paused = self._pause.exists() and self._pause.stat().st_mtime > time.time()
        return not is_paused and self._take()

    def spend(self, progress: Callable[[str], None] = lambda line: None) -> None:
        """Take one request, waiting until there is one."""
        while not self.try_spend():
            if time.monotonic() >= self._silent_until:
                self._silent_until = time.monotonic() + WINDOW / 1000
                progress("Waiting for the budget of Cloudflare API requests, which is used up for now")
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


def _in_file(rates: dict[str, list[Rate]], file: Path) -> Callable[[], bool]:
    lanes = [SQLiteBucket.init_from_file(rate, name, str(file), use_file_lock=True) for name, rate in rates.items()]
    return lambda: _take_from(lanes, wall_clock())


def _in_redis(rates: dict[str, list[Rate]], url: str) -> Callable[[], bool]:
    import redis

    client, lanes = redis.Redis.from_url(url), list[AbstractBucket]()

    def take() -> bool:
        try:
            # The window overlooks what was spent after the time that it is given, so that is read under a lock.
            with client.lock("edgekeeper:budget", timeout=10, sleep=0.005):
                if not lanes:
                    lanes.extend(
                        [RedisBucket.init(rate, client, f"edgekeeper:budget:{n}") for n, rate in rates.items()]
                    )
                seconds, microseconds = client.time()
                return _take_from(lanes, seconds * 1000 + microseconds // 1000)
        except redis.RedisError as error:  # Its text can hold the address, and so the password.
            cause = type(error).__name__
            lanes.clear()  # A restarted Redis has forgotten their script.
        raise TransientDatabaseError(f"The request budget's Redis failed: {cause}. Check EDGEKEEPER_CLUSTER__REDIS.")

    return take


def _take_from(lanes: Sequence[AbstractBucket], now: int) -> bool:
    for lane in lanes:
        lane.leak(now)
        if lane.put(RateItem(uuid4().hex, now)):
            return True
    return False
