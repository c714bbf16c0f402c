"""From what apps write in objects to what a column stores. A doubtful value is refused, never guessed at.

Each conversion raises `Unfit`, whose message says what kind of value it met and never holds the value.
"""

import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal

from resources import javascript
from resources.clock import SECOND, from_iso, to_iso
from resources.database.statements import to_json

ValueType = Literal["text", "integer", "real", "boolean", "json", "time"]
EpochUnit = Literal["s", "ms", "us", "ns"]
TimeForm = Literal["ms", "s", "iso"]
Stored = str | int | float

_NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]|$)|\d{8}T", re.ASCII)
_TRUTHS = {"true": 1, "false": 0, "1": 1, "0": 0}
_MS_PER_UNIT = {"s": Decimal(1000), "ms": Decimal(1), "us": Decimal("1e-3"), "ns": Decimal("1e-6")}
# A number falls in these years in one unit at most, which tells its unit.
_USUAL_TIMES = (from_iso("1990-01-01"), from_iso("2100-01-01"))
_ALL_TIMES = (from_iso("0001-01-02"), from_iso("9999-12-31T23:59:59.999") + 1)


class Unfit(ValueError):
    pass


def parse_json(body: bytes) -> Any:
    """Unlike JavaScript, this takes a byte-order mark and keeps every digit of an integer."""
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        raise Unfit(f"not valid JSON (line {error.lineno}, column {error.colno})") from None
    except UnicodeDecodeError:
        raise Unfit("not UTF-8 text") from None
    except (ValueError, RecursionError):
        raise Unfit("JSON with too long a number or too deep a nesting") from None


def parse_text(body: bytes) -> str:
    try:
        return body.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise Unfit("not UTF-8 text") from None


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        raise Unfit('an array or an object, which needs type = "json"')
    if isinstance(value, float) and not abs(value) <= javascript.MAX_SAFE_INTEGER:
        raise Unfit("a number whose digits cannot be read exactly")
    return str(value) if type(value) is int else javascript.stringify(value)


def as_integer(value: Any) -> int:
    number = value if isinstance(value, int) else _number(value)
    if not -javascript.MAX_SAFE_INTEGER <= number <= javascript.MAX_SAFE_INTEGER:
        raise Unfit('a number beyond 2^53, which D1 returns rounded: it needs type = "text"')
    if number != int(number):
        raise Unfit('a number with a fraction, which needs type = "real"')
    return int(number)


def as_real(value: Any) -> float:
    number = _number(value)
    real = float(number)
    if not math.isfinite(real) or (number == int(number) and Decimal(repr(real)) != number):
        raise Unfit('a number that a real would round: it needs type = "text"')
    return real


def as_boolean(value: Any) -> int:
    truth = None if isinstance(value, list | dict) else _TRUTHS.get(as_text(value).strip().lower())
    if truth is None:
        raise Unfit("neither true nor false")
    return truth


def as_json(value: Any) -> str:
    """As `JSON.stringify` writes it, so that it equals the app's own rows, unless that would lose digits."""
    try:
        text = javascript.stringify(value)
        return text if json.loads(text) == value else to_json(value)
    except (ValueError, OverflowError, RecursionError):
        raise Unfit("JSON with a number that is not finite, or too deep a nesting") from None


def as_time(value: Any, unit: EpochUnit | None = None, form: TimeForm = "ms") -> int | str:
    if isinstance(value, str) and _ISO_DATE.match(text := value.strip().upper()):
        try:
            ms = from_iso(text)
        except ValueError:
            raise Unfit("not an ISO 8601 time") from None
    else:
        ms = _epoch_ms(_number(value, "neither an ISO 8601 time nor an epoch number"), unit)
    if not _ALL_TIMES[0] <= ms < _ALL_TIMES[1]:
        raise Unfit("a time outside the years 1 to 9999")
    return to_iso(ms) if form == "iso" else ms // SECOND if form == "s" else ms


CONVERSIONS: dict[ValueType, Callable[[Any], Stored]] = {
    "text": as_text,
    "integer": as_integer,
    "real": as_real,
    "boolean": as_boolean,
    "json": as_json,
    "time": as_time,
}


def _number(value: Any, otherwise: str = "not a number") -> Decimal:
    text = value.strip() if isinstance(value, str) else repr(value) if isinstance(value, int | float) else ""
    if len(text) > 400 or not _NUMERAL.fullmatch(text):
        raise Unfit(otherwise)
    return Decimal(text)


def _epoch_ms(number: Decimal, unit: EpochUnit | None) -> int:
    earliest, latest = _USUAL_TIMES
    evident = next((name for name, ms in _MS_PER_UNIT.items() if earliest <= number * ms < latest), None)
    if unit and evident and unit != evident:
        raise Unfit(f'an epoch number that looks like {evident}, though unit = "{unit}"')
    if number and not (unit or evident):
        raise Unfit('an epoch number outside the years 1990 to 2099, which needs unit = "s" or "ms"')
    return math.floor(number * _MS_PER_UNIT[unit or evident or "ms"])
