"""A JMESPath expression, checked when it is declared, and known by what it reads."""

from collections.abc import Mapping
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions

from assets.storage.declared.values import Unfit

Path = tuple[str, ...]
Node = Mapping[str, Any]

# These evaluate their first child where they stand, and the others on what it gave.
_CHAINS = {"subexpression", "pipe", "index_expression", "projection", "value_projection", "filter_projection"}


class _NullSafeFunctions(Functions):
    """A function of a missing field is missing too, as in SQL."""

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        try:
            return super().call_function(function_name, resolved_args)
        except JMESPathTypeError as error:
            if error.current_value is None:
                return None
            raise


_OPTIONS = jmespath.Options(custom_functions=_NullSafeFunctions())


class Expression:
    def __init__(self, text: str) -> None:
        """Raises ValueError, with the fix."""
        try:
            self._compiled = jmespath.compile(text)
        except JMESPathError:
            raise ValueError(
                f'`{text}` is not valid JMESPath. Write fields as body.total.cents or body."odd-name", '
                "text as 'paid' and numbers as `1`"
            ) from None
        self.text = text
        _check(self._compiled.parsed)
        self._path = _plain_path(self._compiled.parsed)
        self.paths = _reads(self._compiled.parsed)
        if () in self.paths:
            raise ValueError(f"`{text}` reads everything at once. Start from body, key, etag or uploaded")
        self.roots = {path[0] for path in self.paths}

    def __call__(self, scope: Mapping[str, Any]) -> Any:
        if self._path:  # Most are plain paths, which need no interpreter.
            value: Any = scope
            for name in self._path:
                value = value.get(name) if isinstance(value, dict) else None
            return value
        try:
            return self._compiled.search(scope, _OPTIONS)
        except (ValueError, TypeError, ArithmeticError, RecursionError):  # Their messages quote the value.
            raise Unfit(f"a value of the wrong type for `{self.text}`") from None

    def holds(self, scope: Mapping[str, Any]) -> bool:
        """Truth as JMESPath has it, where 0 is true."""
        value = self(scope)
        return value is not False and value not in (None, "", [], {})


def _children(node: Node) -> list[Node]:
    return [child for child in node["children"] if isinstance(child, dict)]


def _plain_path(node: Node) -> Path | None:
    fields = _children(node) if node["type"] == "subexpression" else [node]
    return tuple(field["value"] for field in fields) if all(field["type"] == "field" for field in fields) else None


def _reads(node: Node) -> set[Path]:
    """The paths from the top that an expression starts at."""
    if path := _plain_path(node):
        return {path}
    if node["type"] in ("current", "identity"):
        return {()}
    if node["type"] == "expref":
        return set()
    children = _children(node)
    return set().union(*map(_reads, children[:1] if node["type"] in _CHAINS else children))


def _check(node: Node) -> None:
    """What JMESPath itself would not notice until it met an object, if then."""
    if node["type"] == "subexpression" and node["children"][0]["type"] == "not_expression":
        raise ValueError("`!` binds tighter than a dot, so that is always null. Write it as !(body.field)")
    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        if name not in Functions.FUNCTION_TABLE:
            raise ValueError(f"JMESPath has no function {name}(). It has {', '.join(Functions.FUNCTION_TABLE)}")
        signature = Functions.FUNCTION_TABLE[name]["signature"]
        if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
            raise ValueError(f"{name}() is given {given} arguments. Give it {len(signature)}")
    for child in _children(node):
        _check(child)
