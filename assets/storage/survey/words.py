"""Which names belong to a bucket's structure. Any other may be someone's, and is never shown.

No count can tell `rooms/{id}/alice.json` from `rooms/{id}/state.json`, so the survey goes by a fixed list of words.
"""

import re
from collections.abc import Iterable
from importlib.resources import files

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(r"[A-Za-z_][A-Za-z_.-]{0,47}")
_VERSION = re.compile(r"v\d{1,2}")
# Plural nouns, without the endings that first names have.
_PLURAL = re.compile(r"[a-z_-]{3,30}[b-hk-rt-z]s")
_NAMES_LIKE_PLURALS = re.compile(
    r"(jam|charl|jon|m[iy]l|jul|gi?ll?|agn|in|mos|yv|andr|franc|merced|dolor|georg)es|.*(ns|els)"
)
_SECRET_ANYWHERE = re.compile(
    r"config|wechat|secret|credential|passw|token|api.?key|oauth|id_(rsa|ed25519)|\.(env|pem|key|p12|pfx|tfstate)\b",
    re.IGNORECASE,
)
_SECRET_WORDS = {
    "auth",
    "cert",
    "cookie",
    "cred",
    "env",
    "jwk",
    "jwt",
    "key",
    "otp",
    "private",
    "session",
    "totp",
    "vault",
}


def words_of(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def mentions(text: str, nouns: set[str]) -> bool:
    return any(word in nouns or word.removesuffix("s") in nouns for word in words_of(text))


def looks_secret(key: str) -> bool:
    return bool(_SECRET_ANYWHERE.search(key)) or mentions(key, _SECRET_WORDS)


def looks_plural(name: str) -> bool:
    return bool(_PLURAL.fullmatch(name)) and not _NAMES_LIKE_PLURALS.fullmatch(name)


def singular(word: str) -> str:
    return re.sub(r"(?<![su])s$", "", re.sub("ies$", "y", word))


class Vocabulary:
    def __init__(self, extra: Iterable[str] = ()) -> None:
        """`extra` are names that the user vouches for."""
        self._names = {name for name in extra if name and not re.search(r"[{}*\\/]", name)}
        listed = files(__package__).joinpath("words.txt").read_text("ascii").split()
        plurals = (re.sub(r"(?<![aeo])ys$", "ies", re.sub(r"(s|ch|x)s$", r"\1es", word + "s")) for word in listed)
        self._words = {*listed, *plurals, *(name.lower() for name in self._names)}

    def knows(self, name: str) -> bool:
        if name in self._names or _VERSION.fullmatch(name):
            return True
        words = words_of(name) if _NAME.fullmatch(name) else []
        return bool(words) and all(word in self._words for word in words)
