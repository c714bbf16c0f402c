"""The columns that sampled JSON values suggest. Values are looked at for their type, and never shown."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from assets.storage.declared.values import CONVERSIONS, Unfit, ValueType
from assets.storage.survey.words import Vocabulary, mentions, words_of
from resources.javascript import MAX_SAFE_INTEGER

_MAX_DEPTH = 3
_RECURRENCES = 3
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z_-]{0,38}\d?")
_SCALAR = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d{1,9})?", re.ASCII)
_TIME_WORDS = {
    "expiration",
    "uploaded",
    "at",
    "created",
    "date",
    "expire",
    "expiry",
    "modified",
    "seen",
    "time",
    "timestamp",
    "ts",
    "updated",
}


@dataclass(frozen=True)
class Field:
    path: str  # A JMESPath.
    words: list[str]
    type: ValueType
    values: Sequence[Any] = field(default=(), repr=False, compare=False)


class FieldFinder:
    def __init__(self, vocabulary: Vocabulary, data: Collection[str], *, has_maps: bool = True) -> None:
        """`data` is text that is known to be data, in lower case: a field of such a name is data too."""
        self._vocabulary, self._data, self._has_maps = vocabulary, data, has_maps

    def fields(self, path: str, values: Sequence[Any], words: Sequence[str] = (), depth: int = 0) -> Iterator[Field]:
        values = [value for value in values if value is not None]
        members = _members(values)
        names = self.named(values) if depth < _MAX_DEPTH else []
        for name in names:
            step = name if name.isascii() and name.isidentifier() else json.dumps(name)
            yield from self.fields(f"{path}.{step}", members[name], [*words, *words_of(name)], depth + 1)
        if not names or len(names) < len(members):  # What has no column of its own is kept whole.
            yield Field(path, list(words), type_of(values, words), values)

    def named(self, values: Sequence[Any]) -> list[str]:
        """The fields that may be shown. None, if these are no records: in a map, the names are data."""
        members = _members(values)
        known = {name for name in members if self._vocabulary.knows(name)}
        common = {name for name, found in members.items() if len(found) >= max(_RECURRENCES, len(values) / 2)}
        unknown = {name for name in common - known if _FIELD_NAME.fullmatch(name) and name.lower() not in self._data}

        def are_mixed(names: Iterable[str]) -> bool:
            """A map's values are all of one kind."""
            return len({_kind(value) for name in names for value in members[name] if value is not None}) > 1

        if _are_alike_records(members):
            return []
        if (
            not self._has_maps
            or 2 * len(known) > len(members)
            or (are_mixed(unknown) and len(common) * 2 > len(members))
        ):
            return [name for name in members if name in known or name in unknown]
        return [name for name in members if name in known] if are_mixed(members) else []


def typed(value: Any) -> Any:
    """CSV and R2's metadata have only text. This is what it would be in JSON."""
    return json.loads(value) if isinstance(value, str) and _SCALAR.fullmatch(value) else value


def texts_in(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        match waiting.pop():
            case str(text) if len(text) < 80:
                yield text.lower()
            case list(items):
                waiting += items
            case dict(members):
                waiting += members.values()


def _members(values: Sequence[Any]) -> dict[str, list[Any]]:
    """Empty unless all are objects."""
    members = defaultdict(list)
    for value in values if all(isinstance(value, dict) for value in values) else ():
        for name, member in value.items():
            members[name].append(member)
    return members


def _are_alike_records(members: dict[str, list[Any]]) -> bool:
    """Then it is a map of items, even if their ids happen to be words."""
    forms = {frozenset(value) if isinstance(value, dict) else None for values in members.values() for value in values}
    return len(members) >= _RECURRENCES and len(forms) == 1 and all(forms)


def _kind(value: Any) -> str:
    return "number" if type(value) in (int, float) else type(value).__name__


def type_of(values: Sequence[Any], words: Sequence[str]) -> ValueType:
    """The narrowest type that takes every value. Digits in a string stay text unless some object has a number."""
    kinds = set(map(_kind, values))
    has_iso_time = any(isinstance(value, str) and value[4:5] == "-" for value in values)
    candidates: dict[ValueType, bool] = {
        "boolean": "bool" in kinds and "number" not in kinds,
        "time": has_iso_time or ("number" in kinds and mentions(" ".join(words[-2:]), _TIME_WORDS) and any(values)),
        "integer": "number" in kinds and not any(isinstance(value, float) for value in values),
        "real": any(isinstance(value, float) for value in values),
        "text": bool(values),
    }
    return next((kind for kind, is_likely in candidates.items() if is_likely and _takes(kind, values)), "json")


def _takes(kind: ValueType, values: Sequence[Any]) -> bool:
    try:
        for value in values:
            stored = CONVERSIONS[kind](value) if value != "" else None
            if isinstance(stored, int) and abs(stored) > MAX_SAFE_INTEGER:  # A Worker would read it rounded.
                return False
    except Unfit:
        return False
    return True
