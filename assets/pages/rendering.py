"""The Jinja environment of all pages. It escapes every value, so that outside text stays text."""

from pathlib import Path

import jinja2

from resources.clock import duration_in_words, to_iso

STYLESHEET = Path(__file__).with_name("style.css")


def page_environment(*template_folders: Path) -> jinja2.Environment:
    """Finds the templates in these folders, and `layout.html`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*template_folders, Path(__file__).parent]),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"minute": minute, "day": day, "percent": percent, "count": count}
    environment.filters["duration"] = duration_in_words
    return environment


def minute(ms: float) -> str:
    return to_iso(int(ms))[:16].replace("T", " ")


def day(ms: float) -> str:
    return to_iso(int(ms))[:10]


def percent(share: float) -> str:
    """Only the whole is 100%."""
    return "100%" if share == 1 else f"{min(round(100 * share, 2), 99.99):g}%"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
