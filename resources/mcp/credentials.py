"""The request headers that an operator gives for their own server, and keeping their values out of what is recorded."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from resources.errors import UsageError

REDACTED = "[redacted]"

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_VALUE = re.compile(r"[\t\x20-\x7e]+")
_SET_BY_PROBER = frozenset(
    "host connection content-length content-type transfer-encoding accept accept-encoding"
    " mcp-session-id mcp-protocol-version mcp-method mcp-name last-event-id".split()
)
_NAMES_A_SECRET = re.compile("auth|key|token|secret|pass|cookie|credential")
# Shorter text, such as the `eu` of `X-Region: eu`, turns up in a tool list by chance.
_SHORTEST_SECRET, _SHORTEST_OTHER_VALUE = 4, 8


def check_header(name: str, value: str) -> None:
    """Raises a `UsageError`, which never quotes the value, unless this header can be sent."""
    if not _NAME.fullmatch(name):
        raise UsageError("A header's name has a character that HTTP does not allow: write it like X-Api-Key.")
    if name.lower() in _SET_BY_PROBER:
        raise UsageError(f"The header {name} is set by the prober itself: remove it.")
    if not value.strip() or value.strip().lower() in ("bearer", "basic"):
        raise UsageError(f"The header {name} has no value. If it comes from a variable, that variable is empty.")
    if not _VALUE.fullmatch(value.strip()):
        raise UsageError(f"The value of the header {name} has a line break or a character outside ASCII: remove it.")


class Credentials:
    """Its `repr` shows no value."""

    def __init__(self, headers: Mapping[str, str] | None = None) -> None:
        self.headers = {name.lower(): value.strip() for name, value in (headers or {}).items()}
        secrets = {text for name, value in self.headers.items() for text in _secrets(name, value)}
        longest_first = sorted(secrets, key=len, reverse=True)
        self._secret = re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE) if secrets else None

    def redact(self, text: str) -> str:
        return self._secret.sub(REDACTED, text) if self._secret else text

    def redact_within(self, document: list[Any]) -> None:
        """Change every key and string in place. It does not recurse, since the server chooses how deep they nest."""
        pending: list[Any] = [document] if self._secret else []
        while pending:
            node = pending.pop()
            if isinstance(node, dict):
                entries = {self.redact(key): self._redact_leaf(value) for key, value in node.items()}
                node.clear()
                node.update(entries)
                pending += entries.values()
            elif isinstance(node, list):
                node[:] = map(self._redact_leaf, node)
                pending += node

    def _redact_leaf(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.redact(value)
        is_secret_number = isinstance(value, int | float) and self.redact(str(value)) != str(value)
        return REDACTED if is_secret_number and not isinstance(value, bool) else value


def _secrets(name: str, value: str) -> Iterator[str]:
    """The value, its parts, and the encodings in which a server is likely to repeat them."""
    parts = {value, value.rpartition(" ")[2]}
    parts |= {pair.partition("=")[2].strip('" ') for pair in re.split("[;,]", value)}
    if value.lower().startswith("basic "):
        with suppress(ValueError):
            login = base64.b64decode(value[6:]).decode()
            parts |= {login, login.partition(":")[2]}
    shortest = _SHORTEST_SECRET if _NAMES_A_SECRET.search(name) else _SHORTEST_OTHER_VALUE
    for part in parts:
        if len(part) >= shortest:
            yield from (part, quote(part, safe=""), base64.b64encode(part.encode()).decode().rstrip("="))
