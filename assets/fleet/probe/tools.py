"""A whole tool list as it is stored, and the tool-by-tool difference between two of them."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

ToolChangeKind = Literal["added", "removed", "description_changed", "schema_changed", "other_changed"]

_FIELD_CHANGES: dict[str, ToolChangeKind] = {"description": "description_changed", "inputSchema": "schema_changed"}
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


@dataclass(frozen=True, slots=True)
class ToolList:
    """Every field of every tool. Unlike the fingerprints, `digest` moves when a description does."""

    text: str
    """An ASCII JSON array. The order of tools and keys, and the spelling of numbers, do not affect it."""

    @classmethod
    def of(cls, tools: Iterable[Any]) -> Self:
        return cls(f"[{','.join(sorted(map(_text, tools)))}]")

    @property
    def digest(self) -> str:
        return sha256_digest(self.text.encode())

    def parse(self) -> list[Any]:
        tools: list[Any] = json.loads(self.text)
        return tools


@dataclass(frozen=True, slots=True, order=True)
class ToolChange:
    name: str
    """The server's own text: escape it wherever it is shown."""
    change: ToolChangeKind


def sha256_digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def diff_tools(before: ToolList, after: ToolList) -> list[ToolChange]:
    """What changed, by tool name. It is empty only if the lists are equal; a tool can change in several ways."""
    old, new = _by_name(before), _by_name(after)
    changes = {ToolChange(name, "added") for name in new if len(new[name]) > len(old.get(name, ()))}
    changes |= {ToolChange(name, "removed") for name in old if len(old[name]) > len(new.get(name, ()))}
    for name in old.keys() & new.keys():
        if len(old[name]) == len(new[name]):
            changes |= {ToolChange(name, change) for change in _changes(old[name], new[name])}
    return sorted(changes)


def _changes(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> set[ToolChangeKind]:
    """Compare the tools that share one name, of which there is nearly always one on each side."""
    if _text(old) == _text(new):
        return set()

    def values(tools: list[dict[str, Any]], field: str) -> list[str]:
        return sorted(_text(tool[field]) for tool in tools if field in tool)

    fields = {field for tool in old + new for field in tool}
    moved = {_FIELD_CHANGES.get(field, "other_changed") for field in fields if values(old, field) != values(new, field)}
    return moved or {"other_changed"}


def _by_name(tools: ToolList) -> dict[str, list[dict[str, Any]]]:
    named = defaultdict(list)
    for tool in tools.parse():
        if isinstance(tool, dict) and isinstance(tool.get("name"), str):
            named[tool["name"].encode(errors="backslashreplace").decode()].append(tool)
        else:
            named[""].append({"entry": tool})
    return named


def _text(value: Any) -> str:
    text = _encode(value)
    return _encode(json.loads(text, parse_float=_plain_number)) if ".0" in text else text


def _plain_number(digits: str) -> int | float:
    number = float(digits)
    return int(number) if digits.endswith(".0") else number
