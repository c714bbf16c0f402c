"""How a day of log objects is summed up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

LogEntry = dict[str, Any]


@dataclass(frozen=True)
class LogFormat:
    """`entry` takes a log object's JSON members, and gives the fields below, or None to leave the object out.

    The fields are stored and shown, so they must hold no user's text.
    """

    entry: Callable[[Mapping[str, Any]], LogEntry | None]
    groups: Sequence[str]  # Text fields. The summary has one row for each combination of their values.
    sums: Sequence[str]  # Numeric fields to add up. A field `latency_ms` also gives a median and a 95th percentile.
