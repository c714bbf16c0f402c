"""Searches every string of a server that reaches a model, and says where each sign is."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from assets.fleet.probe.hygiene.hidden import hidden_signs
from assets.fleet.probe.hygiene.wording import wording_signs
from assets.fleet.probe.tools import visible
from resources.javascript import member

Place = Literal["instructions", "tool", "prompt", "resource"]

LONG_DESCRIPTION = 2_048
MAX_HITS = 50

# Text is searched in overlapping windows, so that no single search can hold up other checks.
_WINDOW, _OVERLAP = 10_000, 600
_LONGEST_LABEL = 120


@dataclass(frozen=True, slots=True, order=True)
class HygieneHit:
    """`name` and `field` are the server's own text: escape them wherever they are shown."""

    place: Place
    name: str
    """Of the tool, prompt or resource. Empty for the instructions."""
    field: str
    """Such as `description` or `inputSchema.properties.city.default`. Empty for the instructions."""
    sign: str

    def to_json(self) -> dict[str, str]:
        return asdict(self)

    def __str__(self) -> str:
        where = f"{self.place} {self.name}, {self.field}" if self.field else self.place
        return f"{where}: {self.sign.replace('_', ' ')}"


class HygieneScan:
    """Gathers the signs of one server, within `cpu_seconds` in all."""

    def __init__(self, cpu_seconds: float) -> None:
        self.signs: Counter[str] = Counter()
        """For each kind of sign, how many tools, prompts and resources show it."""
        self.hits: tuple[HygieneHit, ...] = ()
        """The first `MAX_HITS` in their own order, so that the order of the server's lists does not matter."""
        self.long_descriptions = 0
        self.is_complete = True
        self._seconds_left = cpu_seconds
        self._give_up = 0.0
        self._known: dict[tuple[str, bool], frozenset[str]] = {}

    def search(self, place: Place, entries: Iterable[Any]) -> None:
        self._give_up = time.thread_time() + self._seconds_left
        hits = set(self.hits)
        for entry in entries:
            description, name = member(entry, "description"), member(entry, "name")
            self.long_descriptions += isinstance(description, str) and len(description) > LONG_DESCRIPTION
            found = {
                HygieneHit(place, _label(name if isinstance(name, str) else ""), _label(field), sign)
                for field, text, is_name in _strings(entry)
                for sign in self._signs_of(text, is_name)
            }
            self.signs.update({hit.sign for hit in found})
            hits |= found
        self.hits = tuple(sorted(hits)[:MAX_HITS])
        self._seconds_left = self._give_up - time.thread_time()

    def _signs_of(self, text: str, is_name: bool) -> frozenset[str]:
        if (known := self._known.get((text, is_name))) is not None:
            return known
        signs: set[str] = set()
        for start in range(0, len(text), _WINDOW):
            if not self.is_complete or time.thread_time() > self._give_up:
                self.is_complete = False
                break
            window = text[start : start + _WINDOW + _OVERLAP]
            signs.update(hidden_signs(window, is_name), wording_signs(window))
        return self._known.setdefault((text, is_name), frozenset(signs))


def _strings(entry: Any) -> Iterator[tuple[str, str, bool]]:
    """Each key and string value with its path, and whether it is a name rather than prose."""
    pending: list[tuple[str, str, Any]] = [("", "", entry)]
    while pending:
        path, key, value = pending.pop()
        if isinstance(value, str):
            if not (key == "src" and value.startswith("data:image/")):
                yield path, value, key in ("name", "enum", "const", "required")
        elif isinstance(value, list):
            pending += [(path, key, item) for item in value]
        elif isinstance(value, dict):
            for name, item in value.items():
                inner = (f"{path}.{name}" if path else name)[:_LONGEST_LABEL]
                yield inner, name, True
                pending.append((inner, name, item))


def _label(text: str) -> str:
    return visible(text[:_LONGEST_LABEL])[:_LONGEST_LABEL]
