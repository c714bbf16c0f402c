"""From counted shapes to the patterns that are shown: which names stay, and what the other parts are called."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import count

from assets.storage.survey.shapes import ANY, MAX_NAMES, REST, Segment, Shape, ShapeCounter, Tally
from assets.storage.survey.words import looks_secret, singular, words_of

Counted = list[tuple[Shape, Tally]]

_RECURRENCES = 3
# Among ids, these are not one more of the same.
_APART = re.compile(r"_.*|index|latest|manifest|meta|metadata|")
_KINDS_OF_PART = {
    "date": re.compile(r"\d{4}-\d\d(-\d\d)?"),
    "number": re.compile(r"\d{1,6}"),
    "uuid": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE),
}


@dataclass(frozen=True)
class Pattern:
    template: str  # As a table's `source` is written.
    names: list[str]  # Those that it shows, from the top down.
    ending: str
    tally: Tally


def settle(counter: ShapeCounter) -> list[Pattern]:
    patterns = [_pattern(counter, shape, tally) for shape, tally in _settle(counter, (), list(counter.tallies.items()))]
    return sorted(patterns, key=lambda pattern: pattern.template)


def is_impersonal(values: list[str]) -> bool:
    return any(all(map(kind.fullmatch, values)) for kind in _KINDS_OF_PART.values())


def unused(name: str, taken: Container[str]) -> str:
    numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in numbered if candidate not in taken)


def _settle(counter: ShapeCounter, parent: Shape, counted: Counted) -> Iterator[tuple[Shape, Tally]]:
    """Top down, so that what lies below names that turn out to be data is judged together."""
    depth = len(parent)
    by_ending: dict[str, dict[str, Counted]] = defaultdict(lambda: defaultdict(list))
    for shape, tally in counted:
        by_ending[shape[depth].ending][shape[depth].stem].append((shape, tally))
    for ending, by_stem in by_ending.items():
        shown = _shown(counter, parent, by_stem)
        groups: dict[str, Counted] = defaultdict(list)
        for stem, members in by_stem.items():
            groups[stem if stem in shown else ANY] += members
        for stem, members in groups.items():
            here = (*parent, Segment(stem, ending))
            if not here[-1].is_last:
                yield from _settle(counter, here, members)
            else:
                yield here, Tally.sum([tally for _, tally in members], counter.keep)


def _shown(counter: ShapeCounter, parent: Shape, by_stem: dict[str, Counted]) -> set[str]:
    depth = len(parent)

    def seen(stem: str, start: int) -> int:
        """How many different values the sampled keys have from one level to this one."""
        keys = (listed.key for _, tally in by_stem.get(stem, ()) for _, listed in tally.ranked)
        return len({tuple(counter.split(key)[start : depth + 1]) for key in keys})

    names = {stem for stem in by_stem if "{" not in stem}
    known = set(filter(counter.vocabulary.knows, names))
    is_crowded = len(by_stem) >= MAX_NAMES
    # After `link:`, one id is enough to take the words beside it for ids too.
    is_among_ids = bool(parent) and parent[-1].ending != "/" and ANY in by_stem
    are_data = is_crowded or is_among_ids or seen(ANY, depth) >= len(names)
    # Keys tend to alternate between a name and an id.
    follows_id = _is_id(parent, depth - 1)
    shown = {name for name in known | (names & {""}) if _APART.fullmatch(name) or looks_secret(name)} | {REST}
    if not is_crowded and (not are_data or follows_id or not parent):
        shown |= known
    if not are_data:
        # An unknown plural counts only as a folder of ids, as in `gadgets/7.json` and not in `roberts/notes/`.
        plurals = {name for name in names - known if any(_is_id(shape, depth + 1) for shape, _ in by_stem[name])}
        recurring = {name for name in plurals if follows_id and seen(name, 0) >= _RECURRENCES}
        shown |= plurals if not parent or 2 * len(known) >= len(names) > 1 else recurring
    if not is_crowded and (ANY not in by_stem or not parent):
        shown |= {stem for stem in by_stem if ANY in stem}
    return shown | {""}


def _is_id(shape: Shape, depth: int) -> bool:
    return 0 <= depth < len(shape) and ANY in shape[depth].stem


def _pattern(counter: ShapeCounter, shape: Shape, tally: Tally) -> Pattern:
    template, names, parts = "", list[str](), list[str]()
    for depth, (stem, ending) in enumerate(shape):
        before = stem.removesuffix(ANY) or (shape[depth - 1].stem if depth else "")
        if "{" in stem:
            values = [counter.split(listed.key)[depth].stem for listed in tally.sample]
            parts.append(unused("path" if stem == REST else _part_name(before, values, shape[depth].is_last), parts))
        if words_of(stem):
            names.append(stem.removesuffix(ANY))
        template += (stem.replace("{", "{" + parts[-1]) if "{" in stem else stem) + ending
    return Pattern(template, names, shape[-1].ending, tally)


def _part_name(before: str, values: list[str], is_last: bool) -> str:
    if all(map(_KINDS_OF_PART["date"].fullmatch, values)):
        return "date"
    if is_last:
        return "id"
    words = [] if "{" in before else words_of(before)
    return singular(words[-1]) if words and len(words[-1]) > 2 else "part"
