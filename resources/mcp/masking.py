"""Some services put the key in a server's URL. Pages, alerts and metrics show the URL without it."""

import re

MASK = "***"

_PARTS = re.compile(r"([^/]*//[^/?]*)(.*)", re.DOTALL)
_PIECE = re.compile(r"[^/?&=;]+")
_NAMES_THE_NEXT = re.compile(r"[/?&;_-](s|k|t|keys?|apikey|tokens?|secrets?|auth|sig|signature)[/=]$", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_KEY_PREFIX = re.compile(r"(sk|pk|rk|fc|ghp|gho|pat|tok|key|xox.|secret|token)[-_].{8}", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z0-9]+")
_SWITCH = re.compile(r"(?=[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z])")


def masked_url(url: str) -> str:
    """With `MASK` for each path segment and query value that looks like a key, and not like words."""
    parts = _PARTS.fullmatch(url)
    if not parts or len(parts[2]) < 10:
        return url

    def shown(piece: re.Match[str]) -> str:
        is_named = len(piece[0]) >= 8 and _NAMES_THE_NEXT.search(piece.string, 0, piece.start())
        return MASK if is_named or _looks_random(piece[0]) else piece[0]

    return parts[1] + _PIECE.sub(shown, parts[2])


def _looks_random(text: str) -> bool:
    if len(text) < 12:
        return False
    if _UUID.search(text) or _KEY_PREFIX.match(text) or len(_SWITCH.findall(text)) >= 4:
        return True
    return any(len(word) >= 24 or (len(word) >= 16 and not word.isalpha()) for word in _WORD.findall(text))
