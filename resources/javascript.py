"""JSON and values as JavaScript treats them, for results that must equal a JavaScript program's byte for byte."""

import json
import math
import re
from datetime import date
from decimal import Decimal
from typing import Any, NoReturn

WHITESPACE = "\t\n\v\f\r \xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000\ufeff"
MAX_SAFE_INTEGER = 2**53 - 1
_DEEPEST = 300  # Python's own limit varies with its version and with the caller, and a result must not.

_SURROGATE = re.compile("[\ud800-\udfff]")
_ARRAY_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")
_AFTER_HOUR = r":(\d\d)(?::(\d\d)(?:\.(\d+))?)?"
_ISO_DATE = re.compile(
    rf"(?ai)(\d{{4}}|[+-]\d{{6}})(?:-(\d\d)(?:-(\d\d))?)?(?:T(\d\d){_AFTER_HOUR}(?:Z|([+-])(\d\d):?(\d\d))?|Z?)"
)
# As databases print a date. V8 reads it by other rules, which allow spaces but no `T`.
_SPACED_DATE = re.compile(
    r"(?ai) *([1-9]\d{3})[-/](\d\d?)[-/](\d\d?)"
    rf"(?: (\d\d?){_AFTER_HOUR} ?(?:Z|UTC|GMT)?(?:([+-])(\d\d)(?::?(\d\d))?)?| ?(?:Z|UTC|GMT)?) *"
)


class TooDeepError(ValueError):
    """Deeper than Python can follow. JavaScript might have read it."""


def _integer(digits: str) -> int | float:
    if len(digits) < 16:
        return int(digits)
    double = float(digits)
    return int(double) if abs(double) <= MAX_SAFE_INTEGER else double


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_int=_integer, parse_constant=_refuse)
_quote = json.encoder.encode_basestring


def parse(source: bytes | str) -> Any:
    """`JSON.parse`: strict, with integers past 2^53 rounded and bad UTF-8 read as U+FFFD. Raises ValueError."""
    try:
        return _DECODER.decode(source if isinstance(source, str) else source.decode(errors="replace"))
    except RecursionError:
        raise TooDeepError("nested too deeply") from None


def stringify(value: Any, depth: int = 0) -> str:
    """`JSON.stringify`. Raises RecursionError past 300 levels."""
    if depth > _DEEPEST:
        raise RecursionError("nested too deeply")
    match value:
        case str():
            quoted = _quote(value)
            return quoted if quoted.isascii() else _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", quoted)
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int() | float():
            return number_text(value) if math.isfinite(value) else "null"
        case dict():
            indexes = [key for key in filter(_ARRAY_INDEX.fullmatch, value) if int(key) < 2**32 - 1]
            members = dict.fromkeys(sorted(indexes, key=int)) | value if indexes else value
            pairs = [f"{stringify(key)}:{stringify(item, depth + 1)}" for key, item in members.items()]
            return "{" + ",".join(pairs) + "}"
    return "[" + ",".join([stringify(item, depth + 1) for item in value]) + "]"


def number_text(number: int | float) -> str:
    """A finite number as `String(number)` spells it."""
    if abs(number) <= MAX_SAFE_INTEGER and number == int(number):
        return str(int(number))
    shortest = Decimal(repr(float(number))).normalize()
    return format(shortest, "f" if -7 < shortest.adjusted() < 21 else "e")


def truthy(value: Any) -> bool:
    return isinstance(value, list | dict) or bool(value)


def either(*values: Any) -> Any:
    """`a || b || c`."""
    for value in values:
        if truthy(value):
            return value
    return values[-1]


def member(value: Any, name: str) -> Any:
    """`value?.name`, with None for undefined."""
    return value.get(name) if isinstance(value, dict) else None


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def well_formed(text: str) -> str:
    """`text.toWellFormed()`: an unpaired surrogate becomes U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def first_units(text: str, count: int) -> str:
    """`text.slice(0, count)`, which counts UTF-16 units and can cut a character in half."""
    return text[:count].encode("utf-16-le", "surrogatepass")[: 2 * count].decode("utf-16-le", "surrogatepass")


def parse_date(text: str) -> int | None:
    """`Date.parse` in UTC, for dates in digits with the year first. None stands for NaN."""
    found = _ISO_DATE.fullmatch(text) or _SPACED_DATE.fullmatch(text)
    if not found:
        return None
    year, month, day = (int(part or 1) for part in found.group(1, 2, 3))
    hour, minute, second, zone_hour, zone_minute = (int(part or 0) for part in found.group(4, 5, 6, 9, 10))
    millisecond = int((found[7] or "")[:3].ljust(3, "0"))
    time_of_day = ((hour * 60 + minute) * 60 + second) * 1000 + millisecond
    in_range = 1 <= month <= 12 and 1 <= day <= 31 and time_of_day <= 86_400_000 and zone_hour < 24
    if not in_range or max(minute, second, zone_minute) > 59:
        return None
    cycles, year = divmod(year - 2000, 400)  # The calendar repeats, and Python's ends at the years 1 and 9999.
    days = cycles * 146_097 + (date(2000 + year, month, 1) - date(1970, 1, 1)).days
    days += day - 1  # 30 February rolls over, as in V8.
    offset = (zone_hour * 60 + zone_minute) * (-60_000 if found[8] == "-" else 60_000)
    time = days * 86_400_000 + time_of_day - offset
    return time if abs(time) <= 100_000_000 * 86_400_000 else None
