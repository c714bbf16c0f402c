"""The canonical JSON form `nfc-jcs/v1`: every string in Unicode NFC, then RFC 8785."""

import math
import re
import unicodedata
from json.encoder import encode_basestring
from typing import Any

from resources.javascript import number_text

CANONICAL_FORM = "nfc-jcs/v1"

# Normalising takes time quadratic in the length of a run of combining marks. No language needs more than 30.
_MARK_FLOOD = re.compile(rb"[^\0]{64}")
_TIBETAN_MARK_PAIRS = dict.fromkeys([0x0F73, 0x0F75, 0x0F81], "\u0f71")


class NotCanonical(ValueError):
    """The value has a lone surrogate, a number that is not finite, or keys that collide in NFC."""


class TooComplex(ValueError):
    """The value has a canonical form, but not one that we will spend the time to find."""


def canonical_bytes(value: Any) -> bytes:
    try:
        return canonical_text(value).encode()
    except UnicodeEncodeError:
        raise NotCanonical("lone surrogate") from None


def canonical_text(value: Any) -> str:
    if isinstance(value, str):
        return encode_basestring(value if value.isascii() else _nfc(value))
    if isinstance(value, dict):
        if "".join(value).isascii():
            keys = sorted(value)
        else:
            count, value = len(value), {_nfc(key): item for key, item in value.items()}
            if len(value) < count:
                raise NotCanonical("keys collide")
            keys = sorted(value, key=utf16_order)
        return "{" + ",".join([f"{encode_basestring(key)}:{canonical_text(value[key])}" for key in keys]) + "}"
    if isinstance(value, list):
        return "[" + ",".join([canonical_text(item) for item in value]) + "]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if not math.isfinite(value):
        raise NotCanonical("number is not finite")
    return number_text(value)


def utf16_order(text: str) -> bytes:
    return text.encode("utf-16-be", "surrogatepass")


def _nfc(text: str) -> str:
    if unicodedata.is_normalized("NFC", text):
        return text
    if _MARK_FLOOD.search(bytes(map(unicodedata.combining, text.translate(_TIBETAN_MARK_PAIRS)))):
        raise TooComplex("combining_marks")
    return unicodedata.normalize("NFC", text)
