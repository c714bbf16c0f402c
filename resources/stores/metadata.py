"""What a store keeps about an object beside its content."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from email.errors import HeaderParseError
from email.header import Header, decode_header, make_header
from functools import lru_cache
from typing import Any

CUSTOM_HEADER = "x-amz-meta-"
HTTP_FIELDS = {
    "content-type": "content_type",
    "content-language": "content_language",
    "content-disposition": "content_disposition",
    "content-encoding": "content_encoding",
    "cache-control": "cache_control",
    "expires": "expires",
}


@dataclass(frozen=True, slots=True)
class Metadata:
    custom: Any = field(default=None, hash=False)  # Any JSON in KV, and names with text in R2. None if there is none.
    http: Mapping[str, str] = field(default_factory=dict, hash=False)  # By the values of `HTTP_FIELDS`.
    expiration: int | None = None  # Epoch seconds.


NO_METADATA = Metadata()


class AnyCase(dict[str, str]):
    """HTTP has put these names into lower case, so the app's own spelling must find them too."""

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)

    def spelled(self, names: Iterable[str]) -> dict[str, str]:
        """A plain copy, with these spellings."""
        spellings = {name.lower(): name for name in names}
        return {spellings.get(name, name): value for name, value in self.items()}


def from_headers(headers: Iterable[tuple[str, str]]) -> Metadata:
    named = ((name.lower(), value) for name, value in headers)
    return _from_named(*sorted([pair for pair in named if pair[0] in HTTP_FIELDS or pair[0].startswith(CUSTOM_HEADER)]))


@lru_cache(maxsize=16)  # Most objects have nothing but the same content type.
def _from_named(*named: tuple[str, str]) -> Metadata:
    custom = {name.removeprefix(CUSTOM_HEADER): _decoded(v) for name, v in named if name.startswith(CUSTOM_HEADER)}
    http = {HTTP_FIELDS[name]: value for name, value in named if name in HTTP_FIELDS}
    return Metadata(AnyCase(custom) if custom else None, http)


def encoded(value: str) -> str:
    """Custom metadata as a header can carry it."""
    return value if value.isascii() and value.isprintable() else Header(value, "utf-8").encode(maxlinelen=0)


def _decoded(value: str) -> str:
    """R2 sends what is not ASCII as RFC 2047 has it. Other text that only looks like that stays as it is."""
    try:
        return str(make_header(decode_header(value))) if value.startswith("=?") else value
    except (HeaderParseError, LookupError, UnicodeError):
        return value
