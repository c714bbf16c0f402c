"""One spelling for tool definitions that mean the same, so that comparing their text compares their meaning."""

import json
from typing import Any

# JSON Schema's keywords, by what they hold. Any other holds data, such as a `default`, in which order counts.
_SETS = ("required", "enum", "type")
_SETS_OF_SCHEMAS = ("anyOf", "oneOf", "allOf")
_MAPS_OF_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_MAPS_OF_SETS = ("dependentRequired", "dependencies")
_SCHEMAS = frozenset(
    "items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties"
    " propertyNames not if then else contentSchema".split()
)

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def json_text(value: Any) -> str:
    """ASCII JSON that the order of keys and the spelling of numbers do not affect."""
    text = _encode(value)
    return _encode(json.loads(text, parse_float=_plain_number)) if ".0" in text else text


def plain_tool(tool: Any) -> Any:
    """The tool with its schemas' sets in order, and without fields that say nothing."""
    if not isinstance(tool, dict):
        return tool
    return {
        field: _plain_schema(value) if field in ("inputSchema", "outputSchema") else value
        for field, value in tool.items()
        if value is not None and (field, value) != ("annotations", {})
    }


def subschemas(schema: dict[str, Any]) -> list[Any]:
    """The schemas directly inside this one."""
    found: list[Any] = []
    for keyword, value in schema.items():
        if keyword in _MAPS_OF_SCHEMAS and isinstance(value, dict):
            found += value.values()
        elif keyword in _SCHEMAS or keyword in _SETS_OF_SCHEMAS:
            found += value if isinstance(value, list) else [value]
    return found


def _plain_schema(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_plain_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    plain = dict(schema)
    for keyword, value in schema.items():
        if not isinstance(value, dict | list):
            continue
        if keyword in _SCHEMAS:
            plain[keyword] = _plain_schema(value)
        elif isinstance(value, dict):
            if keyword in _MAPS_OF_SCHEMAS:
                plain[keyword] = {name: _plain_schema(each) for name, each in value.items()}
            elif keyword in _MAPS_OF_SETS:
                plain[keyword] = {name: _in_order(_plain_schema(each)) for name, each in value.items()}
        elif keyword == "required" and not value:
            del plain[keyword]
        elif keyword in _SETS:
            plain[keyword] = _in_order(value)
        elif keyword in _SETS_OF_SCHEMAS:
            plain[keyword] = _in_order(_plain_schema(value))
    return plain


def _in_order(members: Any) -> Any:
    return sorted(members, key=json_text) if isinstance(members, list) else members


def _plain_number(digits: str) -> int | float:
    number = float(digits)
    return int(number) if digits.endswith(".0") else number
