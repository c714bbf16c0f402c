"""Time, as Unix epoch milliseconds."""

import re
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
_DURATION = re.compile(r"(\d{1,6}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?)")
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def to_iso(ms: int) -> str:
    """`2026-07-01T02:03:04.005Z`."""
    return (_EPOCH + ms * _MILLISECOND).isoformat(timespec="milliseconds") + "Z"


def to_minute(ms: int) -> str:
    """`2026-07-01 02:03 UTC`, for people."""
    return f"{_EPOCH + ms * _MILLISECOND:%Y-%m-%d %H:%M} UTC"


def from_iso(text: str) -> int:
    """Read an ISO time, taking one without a zone as UTC. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    return (moment - _EPOCH.replace(tzinfo=UTC if moment.tzinfo else None)) // _MILLISECOND


def parse_duration(text: object, least: str | None = None, most: str | None = None) -> int:
    """Read a length of time such as `30s`, `5m`, `1.5h` or `2 days`. Raises ValueError."""
    if not (written := _DURATION.fullmatch(str(text).strip().lower())):
        raise ValueError('give a number and its unit, as in "30s", "5m", "6h" or "2d"')
    duration = round(float(written[1]) * _UNITS[written[2][0]])
    if least and most and not parse_duration(least) <= duration <= parse_duration(most):
        raise ValueError(f"it must lie between {least} and {most}")
    return duration


def duration_in_words(ms: int) -> str:
    """Rounded, in the largest unit of which it has two: `90 seconds`, `12 hours`."""
    units = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))
    name, unit = next((each for each in units if ms >= 2 * each[1] or ms == each[1]), ("second", SECOND))
    count = round(ms / unit)
    return f"{count} {name}{'s' * (count != 1)}"
