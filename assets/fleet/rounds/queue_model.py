"""How a queue that scales its consumers up as they finish, like Cloudflare Queues, works through a burst.

One consumer starts after a delay. A consumer that finishes takes the next message at once, and each finish allows one
more consumer a while later.
"""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

_DIGITS = 6  # Sums that differ only by rounding are the same instant.


@dataclass(frozen=True, slots=True)
class Timeline:
    starts: list[float]
    end: float
    peak: int
    """The most consumers at once. Each counts at both its start and its end instant."""

    @classmethod
    def of(cls, spans: Sequence[tuple[float, float]]) -> Self:
        starts = sorted(round(start, _DIGITS) for start, _ in spans)
        ends = sorted(round(end, _DIGITS) for _, end in spans)
        at_once = (bisect_right(starts, start) - bisect_left(ends, start) for start in starts)
        return cls(starts, max(ends, default=0), max(at_once, default=0))


@dataclass(frozen=True, slots=True)
class QueueModel:
    first_start: float
    scale_up: float

    def spans(self, durations: Iterable[float]) -> Iterator[tuple[float, float]]:
        """When each message starts and ends."""
        openings = [self.first_start]
        for seconds in durations:
            start = heapq.heappop(openings)
            heapq.heappush(openings, start + seconds)
            heapq.heappush(openings, start + seconds + self.scale_up)
            yield start, start + seconds

    def run(self, messages: int, seconds: float) -> Timeline:
        return Timeline.of(list(self.spans([seconds] * messages)))


CLOUDFLARE = QueueModel(first_start=2.0, scale_up=12.0)


def fit(measured: Sequence[float], seconds: float) -> tuple[QueueModel, float]:
    """The queue that comes closest to measured start times, by least squares, and its root-mean-square error."""
    observed = sorted(measured)

    def attempt(scale_up: float) -> tuple[float, QueueModel]:
        modelled = QueueModel(0, scale_up).spans([seconds] * len(observed))
        gaps = [seen - start for seen, (start, _) in zip(observed, modelled, strict=True)]
        first_start = max(math.fsum(gaps) / len(gaps), 0)
        error = math.sqrt(math.fsum((gap - first_start) ** 2 for gap in gaps) / len(gaps))
        return round(error, _DIGITS), QueueModel(round(first_start, 2), round(scale_up, 2))

    # The order of starts jumps as the delay grows, so search a grid, and then finer grids around its best point.
    low, high = 0.0, max(observed[-1], 1)
    for _ in range(3):
        step = (high - low) / 100
        error, queue = min((attempt(low + step * point) for point in range(101)), key=lambda tried: tried[0])
        low, high = max(queue.scale_up - step, 0), queue.scale_up + step
    return queue, round(error, 2)


@dataclass(frozen=True, slots=True)
class RoundShape:
    """A round sent as `messages`, each of which tells a consumer to claim up to `batch` servers."""

    messages: int
    batch: int


@dataclass(frozen=True, slots=True)
class Forecast:
    messages: int
    batch: int
    checked: int
    left_over: int
    end: float
    """When the last check ends."""
    peak: int
    expired: int
    """Messages that waited too long and were discarded."""


def forecast(
    queue: QueueModel, shape: RoundShape, *, servers: int, check_seconds: float, concurrency: int, expiry: float
) -> Forecast:
    """A message that finds nothing left to claim is done at once."""
    loads = [min(shape.batch, max(servers - sent * shape.batch, 0)) for sent in range(shape.messages)]
    spans = queue.spans(math.ceil(load / concurrency) * check_seconds for load in loads)
    in_time = [(load, span) for load, span in zip(loads, spans, strict=True) if span[0] <= expiry]
    checked, busy = sum(load for load, _ in in_time), Timeline.of([span for load, span in in_time if load])
    expired = shape.messages - len(in_time)
    return Forecast(shape.messages, shape.batch, checked, servers - checked, busy.end, busy.peak, expired)
