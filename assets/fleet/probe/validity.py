"""Whether a client can use a tool list. The official clients refuse a whole list for one malformed tool."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from assets.fleet.probe.meaning import subschemas
from assets.fleet.probe.tools import visible
from resources.javascript import member

_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


@dataclass(frozen=True, slots=True)
class InvalidTool:
    name: str
    """The server's own text, or the tool's position if it has no name."""
    field: str
    problem: str

    def to_json(self) -> dict[str, str]:
        return {"tool": self.name, "field": self.field, "problem": self.problem}


def _is(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind)


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is(str), value))


def _is_properties(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(each, dict | list) for each in value.values())


def _is_icons(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(member(icon, "src"), str)
        and isinstance(icon.get("mimeType", ""), str)
        and _is_strings(icon.get("sizes", []))
        and icon.get("theme", "dark") in ("light", "dark")
        for icon in value
    )


_STRING, _OBJECT, _BOOLEAN = (_is(str), "a string"), (_is(dict), "an object"), (_is(bool), "true or false")
_SCHEMA_RULES = {
    "": _OBJECT,
    ".type": (lambda value: value == "object", '"object"'),
    ".properties": (_is_properties, "an object that holds an object for each property"),
    ".required": (_is_strings, "an array of strings"),
}
# What each field must be if it is there. None may be null.
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(["name", "title", "description"], _STRING),
    **{schema + part: rule for schema in ("inputSchema", "outputSchema") for part, rule in _SCHEMA_RULES.items()},
    **dict.fromkeys(["annotations", "execution", "_meta"], _OBJECT),
    "annotations.title": _STRING,
    **{f"annotations.{hint}Hint": _BOOLEAN for hint in ("readOnly", "destructive", "idempotent", "openWorld")},
    "execution.taskSupport": (
        lambda value: value in ("required", "optional", "forbidden"),
        "required, optional or forbidden",
    ),
    "icons": (_is_icons, "an array of icons, each with a src"),
}
_REQUIRED = ("name", "inputSchema", "inputSchema.type", "outputSchema.type")


def invalid_tools(tools: list[Any]) -> list[InvalidTool]:
    """The first fault of each tool that has one."""
    found, names = [], set()
    for position, tool in enumerate(tools, start=1):
        name = member(tool, "name")
        fault = next(_faults(tool), None) or (("name", "is used by another tool too") if name in names else None)
        if isinstance(name, str):
            names.add(name)
        if fault:
            found.append(InvalidTool(visible(name[:100]) if isinstance(name, str) else f"#{position}", *fault))
    return found


def _faults(tool: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(tool, dict):
        yield "name", "is missing"
        return
    for path, (holds, expected) in _RULES.items():
        parent, _, key = path.rpartition(".")
        holder = tool.get(parent) if parent else tool
        if isinstance(holder, dict) and not (holds(holder[key]) if key in holder else path not in _REQUIRED):
            yield path, f"must be {expected}"
    yield from (("outputSchema", problem) for problem in _why_it_cannot_compile(tool.get("outputSchema")))


def _why_it_cannot_compile(root: Any) -> Iterator[str]:
    """The TypeScript client compiles each output schema as it reads the list."""
    pending = [root]
    while pending:
        if isinstance(schema := pending.pop(), dict):
            types, reference = schema.get("type", []), schema.get("$ref")
            if any(each not in _JSON_TYPES for each in (types if isinstance(types, list) else [types])):
                yield "has a type that JSON Schema does not know"
            if isinstance(reference, str) and reference.startswith("#/") and not _resolves(root, reference):
                yield "has a $ref that points at nothing"
            if schema is root or "$id" not in schema:  # References inside one with an `$id` start from there.
                pending += subschemas(schema)


def _resolves(node: Any, reference: str) -> bool:
    for step in unquote(reference).split("/")[1:]:
        children = {str(place): each for place, each in enumerate(node)} if isinstance(node, list) else node
        if (node := member(children, step.replace("~1", "/").replace("~0", "~"))) is None:
            return False
    return True
