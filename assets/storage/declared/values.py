"""From what apps write in objects to what a column stores. A doubtful value is refused, never guessed at.

Each conversion raises `Unfit`, whose message says what kind of value it met and never holds the value.
"""

import json
import math
import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from resources import javascript
from resources.clock import SECOND, from_iso, to_iso
from resources.database.statements import to_json

ValueType = Literal["text", "integer", "real", "boolean", "json", "time"]
EpochUnit = Literal["s", "ms", "us", "ns"]
TimeForm = Literal["ms", "s", "iso", "sqlite"]
Stored = str | int | float

_NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]|$)|\d{8}T", re.ASCII)
_NO_TIME = 'neither an ISO 8601 time nor an epoch number. Another form needs stating, as in format = "%d/%m/%Y"'
_TRUTHS = {"true": 1, "false": 0, "1": 1, "0": 0}
MS_PER_UNIT = {"s": Decimal(1000), "ms": Decimal(1), "us": Decimal("1e-3"), "ns": Decimal("1e-6")}
# A number falls in these years in one unit at most, which tells its unit.
_USUAL_TIMES = (from_iso("1990-01-01"), from_iso("2100-01-01"))
_ALL_TIMES = (from_iso("0001-01-02"), from_iso("9999-12-31T23:59:59.999") + 1)


class Unfit(ValueError):
    pass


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
    if not -(2**63) <= number < 2**63:
        raise Unfit('a number beyond 64 bits, which needs type = "text"')
    if isinstance(value, float) and abs(value) > javascript.MAX_SAFE_INTEGER:
        raise Unfit("a number whose digits cannot be read exactly")
    if number != int(number):
        raise Unfit('a number with a fraction, which needs type = "real"')
    return int(number)


def as_real(value: Any) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    number = _number(value)
    real = float(number)
    if not math.isfinite(real) or (number == int(number) and Decimal(repr(real)) != number):
        raise Unfit('a number that a real would round: it needs type = "text"')
    return real


def as_boolean(value: Any) -> int:
    if type(value) is bool:
        return int(value)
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


def as_values(value: Any, count: int) -> str | None:
    """For a lookup by several columns. With a null they name no parent, as in a foreign key."""
    if not isinstance(value, list) or len(value) != count:
        raise Unfit(f"not {count} values, as in [key.shop, body.number]")
    return None if None in value else to_json([as_text(each) for each in value])


def as_time(value: Any, unit: EpochUnit | None = None, form: TimeForm = "ms", pattern: str | None = None) -> int | str:
    """With a `pattern`, text is read by that, as `strptime` does."""
    if pattern and isinstance(value, str | int):
        try:
            ms = from_iso(datetime.strptime(str(value).strip(), pattern).isoformat())  # noqa: DTZ007 - no zone is UTC
        except ValueError:
            raise Unfit(f"not a time of the form {pattern}") from None
    elif (found := _iso_ms(value)) is not None:
        ms = found
    else:
        ms = _epoch_ms(_number(value, _NO_TIME), unit)
    if not _ALL_TIMES[0] <= ms < _ALL_TIMES[1]:
        raise Unfit("a time outside the years 1 to 9999")
    if form == "sqlite":
        return to_iso(ms)[:19].replace("T", " ")
    return to_iso(ms) if form == "iso" else ms // SECOND if form == "s" else ms


def as_deadline(value: Any) -> int:
    """A time that is compared with `now()`. Apps write a huge number for "never", so none is refused."""
    if (found := _iso_ms(value)) is not None:
        return found
    number = _number(value, _NO_TIME)
    return math.floor(number * MS_PER_UNIT[evident_unit(number) or "s"])


def with_decimal_mark(value: Any, mark: str) -> Any:
    """A number as a spreadsheet shows it, such as `1.234,5`, in the form that JSON has."""
    if not isinstance(value, str):
        return value
    whole, _, fraction = value.strip().partition(mark)
    if not re.fullmatch(r"[+-]?(\d*|[1-9]\d{0,2}([.,'’\s]\d{3})+)", whole) or not re.fullmatch(r"\d*", fraction):
        raise Unfit(f'not a number with decimal = "{mark}"')
    return re.sub(r"[^\d+-]", "", whole) + f".{fraction}"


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


def _iso_ms(value: Any) -> int | None:
    if not (isinstance(value, str) and _ISO_DATE.match(text := value.strip().upper())):
        return None
    try:
        return from_iso(text)
    except ValueError:
        raise Unfit("not an ISO 8601 time") from None


def evident_unit(number: Decimal | int) -> str | None:
    earliest, latest = _USUAL_TIMES
    return next((name for name, ms in MS_PER_UNIT.items() if earliest <= number * ms < latest), None)


def _epoch_ms(number: Decimal, unit: EpochUnit | None) -> int:
    evident = evident_unit(number)
    if unit and evident and unit != evident:
        raise Unfit(f'an epoch number that looks like {evident}, though unit = "{unit}"')
    if number and not (unit or evident):
        raise Unfit('an epoch number outside the years 1990 to 2099, which needs unit = "s" or "ms"')
    return math.floor(number * MS_PER_UNIT[unit or evident or "ms"])
