"""A short, stable digest of plain values."""

from binascii import b2a_base64
from hashlib import blake2b


def digest(value: object) -> str:
    """Of text, numbers, None, and tuples, lists and dicts of them. It is stored, so it must never change."""
    return blake2b(ascii(value).encode(), digest_size=12).hexdigest()


def short_digest(value: object, characters: int = 8) -> str:
    """For what is stored once for each row. Each of up to 16 characters holds six bits, and none is `:`, `?` or `=`."""
    return b2a_base64(blake2b(ascii(value).encode(), digest_size=12).digest())[:characters].decode()
