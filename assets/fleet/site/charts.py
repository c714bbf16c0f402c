"""The daily bars, the latency chart and the badge. They are made of numbers and our own words only."""

from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from assets.fleet.health.availability import Availability, percentiles
from assets.fleet.site.server_page import DAYS_SHOWN, ServerPage, date_of
from assets.pages.rendering import count, percent

_MOSTLY_UP = 0.95
_BADGE_COLOURS = {"good": "#17753c", "warn": "#8f5a00", "bad": "#be2b22", "none": "#59626f"}
_STROKES = [[f"M{place}.5 100v-{max(2, height)}" for height in range(101)] for place in range(DAYS_SHOWN)]


class LatencyChart(NamedTuple):
    """SVG paths with a stroke for each day, in a box that is `DAYS_SHOWN` wide and 100 high."""

    top_ms: int
    p50: str
    p95: str


class Badge(NamedTuple):
    text: str
    colour: str
    width: int


def daily_bars(availability: Availability, length: int = DAYS_SHOWN) -> Markup:
    days = availability.daily(length)
    return Markup("".join([_bar(number, day.up, day.down) if day else _bar(number, 0, 0) for number, day in days]))


def bars_in_words(availability: Availability) -> str:
    down = len([day for day in availability.days.values() if day.down])
    return f"Checked on {count(len(availability.days), 'day')}, and found down on {down} of them"


def latency_chart(availability: Availability) -> LatencyChart | None:
    days = enumerate(map(availability.days.get, availability.last(DAYS_SHOWN)))
    if not (measured := [(_STROKES[at], percentiles(day.latencies)) for at, day in days if day and day.latencies]):
        return None
    top = max([high for _, (_, high) in measured]) or 1
    p50 = "".join([stroke[100 * low // top] for stroke, (low, _) in measured])
    p95 = "".join([stroke[100 * high // top] for stroke, (_, high) in measured])
    return LatencyChart(top, p50, p95)


def badge(page: ServerPage) -> Badge:
    (word, tone), uptime = page.status, page.figures["uptime"]["30d"]
    text = f"up {percent(uptime)}" if tone == "good" and uptime is not None else word.lower()
    return Badge(text, _BADGE_COLOURS[tone], 7 * len(text) + 12)


@lru_cache(maxsize=20_000)
def _bar(number: int, up: int, down: int) -> str:
    """Most servers have the same counts on the same day."""
    date = date_of(number)
    if not up + down:
        return f'<i title="{date}: not checked"></i>'
    tone = "good" if not down else "warn" if up / (up + down) >= _MOSTLY_UP else "bad"
    return f'<i class="{tone}" title="{date}: up in {up} of {count(up + down, "check")}"></i>'
