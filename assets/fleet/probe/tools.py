"""A server's tools and instructions as they are stored, and the difference in meaning between two such lists."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from assets.fleet.probe.meaning import json_text, plain_tool

ToolChangeKind = Literal[
    "added",
    "removed",
    "description_changed",
    "schema_changed",
    "annotations_changed",
    "other_changed",
    "instructions_changed",
]

_FIELD_CHANGES: dict[str, ToolChangeKind] = {
    "description": "description_changed",
    "inputSchema": "schema_changed",
    "annotations": "annotations_changed",
}
_PRINTS_AS_NOTHING = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]"
)


@dataclass(frozen=True, slots=True)
class ToolList:
    """Every field of every tool, and the server's instructions. Equal meaning gives `of` equal text."""

    text: str
    """ASCII JSON: `{"instructions", "tools"}`. Release 0.1.0 stored the bare array, as the server spelled it."""

    @classmethod
    def of(cls, tools: Iterable[Any], instructions: str | None = None) -> Self:
        return cls(f'{{"instructions":{json_text(instructions or None)},"tools":{_array(map(plain_tool, tools))}}}')

    @property
    def digest(self) -> str:
        return sha256_digest(self.text.encode())

    @property
    def covers_instructions(self) -> bool:
        return self.text.startswith("{")

    @property
    def instructions(self) -> str | None:
        text: str | None = None
        if self.covers_instructions:
            text, _ = json.JSONDecoder().raw_decode(self.text, len('{"instructions":'))
        return text

    def parse(self) -> list[Any]:
        """The tools."""
        document = json.loads(self.text)
        tools: list[Any] = document["tools"] if self.covers_instructions else list(map(plain_tool, document))
        return tools


@dataclass(frozen=True, slots=True, order=True)
class ToolChange:
    """`name`, `part`, `old` and `new` are the server's own text: escape them wherever they are shown."""

    name: str
    """Empty for the server's instructions."""
    change: ToolChangeKind
    part: str = ""
    """The field that changed. Empty if a whole tool was added or removed."""
    old: Any = field(default=None, compare=False)
    new: Any = field(default=None, compare=False)
    """The field's value, or the whole tool. None where it is absent."""

    def to_json(self) -> dict[str, Any]:
        return {"tool": self.name, "change": self.change, "field": self.part or None, "old": self.old, "new": self.new}


def sha256_digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def tools_digest(tools: list[Any]) -> str:
    """Of the tools as the server spelled them. This is the digest that an attestation holds."""
    return sha256_digest(_array(tools).encode())


def diff_tools(before: ToolList, after: ToolList) -> list[ToolChange]:
    """What changed in meaning, field by field. Instructions are compared only if both lists cover them."""
    if before == after:
        return []
    old, new = _by_name(before), _by_name(after)
    changes = [change for name in old.keys() | new.keys() for change in _changes(name, old[name], new[name])]
    if before.covers_instructions and after.covers_instructions and before.instructions != after.instructions:
        changes.append(ToolChange("", "instructions_changed", "instructions", before.instructions, after.instructions))
    return sorted(changes)


def _changes(name: str, old: list[dict[str, Any]], new: list[dict[str, Any]]) -> Iterator[ToolChange]:
    """Compare the tools that share one name, of which there is nearly always one on each side."""
    gone, come = _without(old, new), _without(new, old)
    for was, now in zip(gone, come, strict=False):
        for part in was.keys() | now.keys():
            if json_text(was.get(part)) != json_text(now.get(part)):
                kind = _FIELD_CHANGES.get(part, "other_changed")
                yield ToolChange(name, kind, visible(part), was.get(part), now.get(part))
    yield from (ToolChange(name, "removed", old=tool) for tool in gone[len(come) :])
    yield from (ToolChange(name, "added", new=tool) for tool in come[len(gone) :])


def visible(text: str) -> str:
    """With each character that cannot be seen, stored or printed spelled out, as in `\\u200b`."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(each if _can_be_seen(each) else ascii(each)[1:-1] for each in text)


def _can_be_seen(character: str) -> bool:
    return (character.isprintable() or character in "\xa0\u3000") and not _PRINTS_AS_NOTHING.match(character)


def _without(tools: list[dict[str, Any]], others: list[dict[str, Any]]) -> list[dict[str, Any]]:
    by_text = defaultdict(list)
    for tool in tools:
        by_text[json_text(tool)].append(tool)
    for other in others:
        del by_text[json_text(other)][-1:]
    return [tool for same in by_text.values() for tool in same]


def _by_name(tools: ToolList) -> defaultdict[str, list[dict[str, Any]]]:
    named = defaultdict(list)
    for tool in tools.parse():
        if isinstance(tool, dict) and isinstance(tool.get("name"), str):
            named[tool["name"].encode(errors="backslashreplace").decode()].append(tool)
        else:
            named[""].append({"entry": json_text(tool)})
    return named


def _array(values: Iterable[Any]) -> str:
    return f"[{','.join(sorted(map(json_text, values)))}]"
