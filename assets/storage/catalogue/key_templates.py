"""The keys that a source's pattern allows, once its parts are given.

Python has no public parser of regular expressions, so this uses the `re` module's own. A test holds it to that.
"""

import re
from itertools import product
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_MOST_KEYS = 32


class _OpenEndedError(Exception):
    pass


def key_templates(pattern: re.Pattern[str]) -> list[str] | None:
    """For `str.format`, with the named groups by position. What they give must still match the pattern."""
    positions = {number: position for position, number in enumerate(pattern.groupindex.values())}
    try:
        return None if pattern.flags & re.IGNORECASE else _sequence(_parser.parse(pattern.pattern), positions)
    except _OpenEndedError:
        return None


def _sequence(nodes: Any, positions: dict[int, int]) -> list[str]:
    templates = [""]
    for kind, argument in nodes:
        templates = list(map("".join, product(templates, _choices(kind.name, argument, positions))))
        if len(templates) > _MOST_KEYS:
            raise _OpenEndedError
    return templates


def _choices(kind: str, argument: Any, positions: dict[int, int]) -> list[str]:
    match kind, argument:
        case "LITERAL", code:
            return [chr(code).replace("{", "{{").replace("}", "}}")]
        case (("ASSERT" | "ASSERT_NOT" | "AT"), _):
            return [""]
        case "SUBPATTERN", (number, *_) if number in positions:
            return [f"{{{positions[number]}}}"]
        case "SUBPATTERN", (_, flags, _, nodes) if not flags & re.IGNORECASE:
            return _sequence(nodes, positions)
        case "BRANCH", (_, branches):
            return [template for nodes in branches for template in _sequence(nodes, positions)]
        case "IN", members:
            return [template for member in members for template in _sequence([member], positions)]
        case (("MAX_REPEAT" | "MIN_REPEAT"), (0, 1, nodes)):
            return ["", *_sequence(nodes, positions)]
    raise _OpenEndedError
