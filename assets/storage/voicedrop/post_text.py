"""A community post's preview and cover, taken from its first article's body."""

import re
from typing import Any

from resources.javascript import WHITESPACE, first_units

PREVIEW_UNITS = 60

_SPACE = f"[{WHITESPACE}]"
_HEADING = re.compile(rf"#(?<![^\n\r\u2028\u2029]#)#{{0,5}}{_SPACE}+")
_SPACES = re.compile(f"{_SPACE}+")
_PHOTO_PATH = re.compile(r"photos/[^\n\r\u2028\u2029]+\.(jpe?g|png)", re.IGNORECASE | re.ASCII)
# The second branch of each swallows an opening that is never closed, which would otherwise be tried at every repeat.
_COMMENT = re.compile(r"<!--.*?-->|(<!--.*)", re.DOTALL)
_PHOTO_MARKER = re.compile(r"\[\[photo:([^\]]++)\]\]|(\[\[photo:[^\]]*+)")


def preview(body: str) -> str | None:
    plain = _PHOTO_MARKER.sub(r"\2", _COMMENT.sub(r"\1", body))
    plain = re.sub("[*_~`]", "", _HEADING.sub("", plain)).strip(WHITESPACE)
    return first_units(_SPACES.sub(" ", plain, count=PREVIEW_UNITS), PREVIEW_UNITS) or None


def cover_path(body: str, photos: Any) -> str | None:
    """Only the first marker counts. It holds a path, or a position in `photos` counted from 1."""
    path = next((marker[1] for marker in _PHOTO_MARKER.finditer(body) if marker[1]), None)
    if path and path.isascii() and path.isdigit():
        position = float(path)
        path = photos[int(position) - 1] if isinstance(photos, list) and 1 <= position <= len(photos) else None
    return path if isinstance(path, str) and _PHOTO_PATH.fullmatch(path) else None
