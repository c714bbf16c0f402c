"""From what a column stores back to what the app writes in an object, in the form that the app uses for that field."""

import json
import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from assets.storage.declared.entry import ColumnEntry
from assets.storage.declared.values import MS_PER_UNIT, Unfit, as_text, as_time, evident_unit
from resources import javascript
from resources.clock import SECOND, to_iso


def as_field(column: ColumnEntry, stored: Any, sample: Any) -> Any:
    """`sample` is a value that the app has written in this field, or None. Raises `Unfit`."""
    if stored is None:
        return None
    if isinstance(stored, bytes):
        raise Unfit("bytes")
    if column.type == "json":
        try:
            return json.loads(stored) if isinstance(stored, str) else stored
        except (ValueError, RecursionError):
            raise Unfit("not JSON") from None
    if column.type == "time":
        return _time(column, stored, sample)
    if column.type == "text":
        return _like(as_text(stored), sample)
    value: Any = column.convert(stored) if isinstance(stored, str) and not column.decimal else stored
    if column.type == "boolean" and value in (0, 1) and sample not in ("0", "1") and type(sample) is not int:
        value = bool(value)
    elif isinstance(value, float) and value.is_integer() and abs(value) <= javascript.MAX_SAFE_INTEGER:
        value = int(value)
    if isinstance(sample, str) or column.decimal:
        return as_text(value).replace(".", column.decimal or ".")
    return value


def _like(text: str, sample: Any) -> Any:
    """A column of text may come from a number or a truth value."""
    if isinstance(sample, int | float):
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            is_alike = isinstance(value, int | float) and isinstance(value, bool) == isinstance(sample, bool)
            return value if is_alike and as_text(value) == text else text
    return text


def _time(column: ColumnEntry, stored: Any, sample: Any) -> Any:
    ms = int(as_time(stored, "s" if column.stored == "s" else "ms"))
    iso = to_iso(ms)
    if column.format:
        return datetime.fromisoformat(iso).strftime(column.format)
    if isinstance(sample, str) and not re.fullmatch(r"[\d.]+", sample):
        return _date_like(iso, sample)
    unit = column.epoch_unit or (sample and evident_unit(Decimal(str(sample))))
    if not unit and column.stored in ("iso", "sqlite"):
        return iso
    number = Decimal(ms) / MS_PER_UNIT[unit or ("s" if column.stored == "s" else "ms")]
    value = int(number) if number == int(number) else ms / SECOND
    return as_text(value) if isinstance(sample, str) else value


def _date_like(iso: str, sample: str) -> str:
    """No shorter than its value needs."""
    if len(sample) == len("2027-01-02") and iso.endswith("T00:00:00.000Z"):
        return iso[:10]
    text = iso if "." in sample else iso.replace(".000Z", "Z")
    return text.replace("T", " ").removesuffix("Z") if sample[10:11] == " " else text
