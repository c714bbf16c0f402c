"""What SQLite makes of a value in a column of some declared type, and which texts it takes to be equal."""

import re
import string
from collections.abc import Callable
from decimal import Decimal
from enum import StrEnum
from typing import Any

from assets.storage.catalogue.schema import NUMERAL
from resources import javascript

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d{1,30})?", re.ASCII)
_ASCII_CAPITALS = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Affinity(StrEnum):
    TEXT = "TEXT"
    NUMERIC = "NUMERIC"  # Also INTEGER, which stores the same.
    REAL = "REAL"
    NONE = "BLOB"


def affinity_of(declared_type: str, *, is_strict: bool = False) -> Affinity:
    name = declared_type.upper()
    if "INT" in name:
        return Affinity.NUMERIC
    if any(word in name for word in ("CHAR", "CLOB", "TEXT")):
        return Affinity.TEXT
    if not name or "BLOB" in name or (is_strict and name == "ANY"):
        return Affinity.NONE
    return Affinity.REAL if any(word in name for word in ("REAL", "FLOA", "DOUB")) else Affinity.NUMERIC


def as_stored(value: Any, affinity: Affinity) -> Any:
    """Raises ValueError where storing would lose something, as the zeros of `007` in a column of numbers."""
    if affinity is Affinity.TEXT and isinstance(value, int | float):
        return str(value) if isinstance(value, int) else javascript.number_text(value)
    if affinity in (Affinity.TEXT, Affinity.NONE):
        return value
    if isinstance(value, str) and NUMERAL.fullmatch(value):
        value = _number(value)
    if affinity is Affinity.REAL and isinstance(value, int) and float(value) != value:
        raise ValueError("an integer that it would round")
    return value


def ascii_lower(text: str) -> str:
    """In lower case as SQLite has it: to SQLite, `É` and `é` differ."""
    return text.lower() if text.isascii() else text.translate(_ASCII_CAPITALS)


COLLATIONS: dict[str, Callable[[Any], Any]] = {
    "NOCASE": lambda value: ascii_lower(value) if type(value) is str else value,
    "RTRIM": lambda value: value.rstrip(" ") if type(value) is str else value,
}
"""Each gives one spelling for all the values that it takes to be equal."""


def _number(text: str) -> int | float:
    real = float(text)
    if _PLAIN_NUMBER.fullmatch(text):
        if "." not in text and -(2**63) <= int(text) < 2**63:
            return int(text)
        if Decimal(repr(real)) == Decimal(text):
            return real
    elif javascript.is_number(real) and javascript.number_text(real) == text:
        return real
    raise ValueError("text that it would turn into a number and not give back")
