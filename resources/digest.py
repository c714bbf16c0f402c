"""A short, stable digest of plain values."""

from hashlib import blake2b


def digest(value: object) -> str:
    """Of text, numbers, None, and tuples, lists and dicts of them. It is stored, so it must never change."""
    return blake2b(ascii(value).encode(), digest_size=12).hexdigest()
