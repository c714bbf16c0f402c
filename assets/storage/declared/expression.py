"""A JMESPath expression, checked when it is declared, and known by what it reads."""

from collections.abc import Callable, Mapping
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from assets.storage.declared.functions import FUNCTIONS, MappingFunctions
from assets.storage.declared.values import Unfit, as_deadline

Path = tuple[str, ...]
Node = Mapping[str, Any]
HasPassed = Callable[[int], bool]

# These evaluate their first child where they stand, and the others on what it gave.
_CHAINS = {"subexpression", "pipe", "index_expression", "projection", "value_projection", "filter_projection"}


_OPTIONS = jmespath.Options(custom_functions=MappingFunctions())


class _Interpreter(TreeInterpreter):
    """Asks whether a time has passed, and never for the time itself, so a result holds until an answer changes."""

    def __init__(self, has_passed: HasPassed) -> None:
        super().__init__(_OPTIONS)
        self._has_passed = has_passed

    def visit_comparator(self, node: Any, value: Any) -> Any:
        left, right = node["children"]
        if not (_is_now(left) or _is_now(right)):
            return super().visit_comparator(node, value)
        time = self.visit(right if _is_now(left) else left, value)
        if time is None or time == "":
            return None
        return self._has_passed(as_deadline(time)) == (node["value"].startswith("gt") == _is_now(left))


def nothing_has_passed(time: int) -> bool:
    return False


_WITHOUT_TIME = _Interpreter(nothing_has_passed)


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
        self.path = _plain_path(self._compiled.parsed)  # Set if it is no more than a path, such as body.total.
        self.uses_now = any(map(_is_now, _nodes(self._compiled.parsed)))
        self.paths = _reads(self._compiled.parsed)
        if () in self.paths:
            raise ValueError(f"`{text}` reads everything at once. Start from body, key, etag or uploaded")
        self.roots = {path[0] for path in self.paths}

    def __call__(self, scope: Mapping[str, Any], has_passed: HasPassed = nothing_has_passed) -> Any:
        if self.path:  # Most are plain paths, which need no interpreter.
            value: Any = scope
            for name in self.path:
                value = value.get(name) if isinstance(value, dict) else None
            return value
        try:
            interpreter = _Interpreter(has_passed) if self.uses_now else _WITHOUT_TIME
            return interpreter.visit(self._compiled.parsed, scope)
        except Unfit:
            raise
        except (ValueError, TypeError, ArithmeticError, RecursionError):  # Their messages quote the value.
            raise Unfit(f"a value of the wrong type for `{self.text}`") from None

    def is_null(self, scope: Mapping[str, Any]) -> bool:
        """Whether a plain path leads to a field that is there, and holds `null`."""
        value: Any = scope
        for name in self.path or ():
            if not (isinstance(value, dict) and name in value):
                return False
            value = value[name]
        return value is None and len(self.path or ()) > 1

    def holds(self, scope: Mapping[str, Any], has_passed: HasPassed = nothing_has_passed) -> bool:
        """Truth as JMESPath has it, where 0 is true."""
        value = self(scope, has_passed)
        return value is not False and value not in (None, "", [], {})


def _children(node: Node) -> list[Node]:
    return [child for child in node["children"] if isinstance(child, dict)]


def _nodes(node: Node) -> list[Node]:
    return [node, *(below for child in _children(node) for below in _nodes(child))]


def _is_now(node: Node) -> bool:
    return bool(node["type"] == "function_expression" and node["value"] == "now" and not node["children"])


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
    if _is_now(node):
        raise ValueError("now() can only be compared with a time, by < or >, as in body.expires > now()")
    children = _children(node)
    if node["type"] == "comparator" and node["value"] not in ("eq", "ne") and sum(map(_is_now, children)) == 1:
        children = [child for child in children if not _is_now(child)]
    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        if name not in FUNCTIONS:
            raise ValueError(f"JMESPath has no function {name}(). It has {', '.join(sorted([*FUNCTIONS, 'now']))}")
        signature = FUNCTIONS[name]["signature"]
        if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
            raise ValueError(f"{name}() is given {given} arguments. Give it {len(signature)}")
    for child in children:
        _check(child)
