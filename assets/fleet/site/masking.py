"""Some services put the credential into a server's URL. What looks like one is kept off every published page."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

MASK = "•••"

_PART = re.compile(r"[^/?&=;,]+")
_NAMES_A_SECRET = re.compile(r"(?i)(^|[-_.]|api|access)(key|token|secret|auth|password|pass|sig|signature|session)s?$")
_KNOWN_PREFIX = re.compile(r"(?:(?:sk|pk|rk|pat|tok|key|token|secret|gh[pousr]|glpat|xox[a-z])[-_]|eyJ|AKIA).{8}")
_LETTERS_AND_DIGITS = re.compile(r"[A-Za-z0-9]+")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PLAIN_WORD = re.compile(r".{1,5}|[a-z]{6,9}")


def url_secrets(url: str) -> list[str]:
    """The parts of the URL that could be a credential, longest first, also as they read without their escapes."""
    found = {spelling for secret in _secrets(url) for spelling in (secret, unquote(secret))}
    return sorted(found, key=lambda secret: (-len(secret), secret))


def masked(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


def masked_url(url: str) -> str:
    return masked(url, url_secrets(url))


def _secrets(url: str) -> Iterator[str]:
    parts = urlsplit(url)
    # Hosting services make up short random labels, which are no secret.
    yield from (label for label in parts.netloc.split(".")[:-2] if len(label) >= 32 and _looks_random(label))
    before = ""
    for part in _PART.findall(f"{parts.path}?{parts.query}"):
        is_named = _NAMES_A_SECRET.search(before) and not _PLAIN_WORD.fullmatch(part)
        if is_named or _KNOWN_PREFIX.match(part) or _looks_random(unquote(part)):
            yield part
        before = part


def _looks_random(text: str) -> bool:
    """A name is a few words and perhaps a number. A token is very long, or keeps changing its kind of character."""
    words = _LETTERS_AND_DIGITS.findall(text)
    if len(text) < 10 or not words:
        return False
    changes = sum(len(_RUN.findall(word)) - 1 for word in words)
    is_long = any(len(word) >= (12 if word.isdigit() else 24) for word in words if len(_RUN.findall(word)) == 1)
    is_mixed = any(len(word) >= 16 and re.search("[0-9]", word) for word in words)
    return is_long or is_mixed or bool(_UUID.search(text)) or changes >= max(4, len(text) / 6)
