"""Time, as Unix epoch milliseconds."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], int]

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - naive, so that isoformat() writes no offset
_MILLISECOND = timedelta(milliseconds=1)


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def to_iso(ms: int) -> str:
    """`2026-07-01T02:03:04.005Z`."""
    return (_EPOCH + ms * _MILLISECOND).isoformat(timespec="milliseconds") + "Z"


def from_iso(text: str) -> int:
    """Read an ISO time, taking one without a zone as UTC. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    return (moment - _EPOCH.replace(tzinfo=UTC if moment.tzinfo else None)) // _MILLISECOND
