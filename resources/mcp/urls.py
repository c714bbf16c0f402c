"""The one spelling of a server's URL, so that a server listed in several ways is still one server."""

import ipaddress
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl

import httpx

from resources.errors import UsageError

MAX_URL_LENGTH = 2048

_HOST_NAME = re.compile(r"(?=.{1,253}$)([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_ENDS_IN_NUMBER = re.compile(r"(^|\.)(\d+|0x[0-9a-f]*)$")
_CREDENTIAL = re.compile(r"(api[-_]?key|token|secret|password|^key|^auth|^authorization)$", re.IGNORECASE)
_ESCAPE = re.compile(r"%([0-9a-fA-F]{2})?")
_UNRESERVED = re.compile(r"[A-Za-z0-9_~-]")


class InvalidUrl(UsageError):
    """The message names the fault and the fix. It leaves out the URL, which may hold a secret."""


@dataclass(frozen=True, slots=True)
class ServerUrl:
    url: str
    host: str
    """In lower-case ASCII, without port, brackets or final dot."""


def parse_server_url(text: str) -> ServerUrl:
    """The canonical URL and host of a server, or `InvalidUrl`. Nothing is resolved or contacted."""
    text = text.strip()
    if "{" in text or "}" in text:
        raise InvalidUrl("The URL has a {placeholder}: fill it in.")
    if not text.isprintable() or " " in text:
        raise InvalidUrl("The URL has a space or an invisible character in it: remove it, or write a space as %20.")
    url = normalise(text)
    for name, _ in parse_qsl(url.query.decode()):
        if credential := _CREDENTIAL.search(name):
            raise InvalidUrl(f"The URL's query has a credential ({credential[0]}), and checks send none: remove it.")
    path = _ESCAPE.sub(_plainest_spelling, url.raw_path.decode())
    path = path if url.query else path.removesuffix("?")
    return ServerUrl(f"{url.scheme}://{url.netloc.decode()}{path}", url.raw_host.decode())


def normalise(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """An HTTP URL, perhaps relative to `base`, with its host in canonical form and no fragment."""
    if len(text) > MAX_URL_LENGTH:
        raise InvalidUrl(f"The URL is longer than {MAX_URL_LENGTH} characters: shorten it.")
    try:
        url = base.join(text) if base else httpx.URL(text)
        if url.scheme not in ("http", "https"):
            raise InvalidUrl("The URL must start with https:// (or http://, for a network in probe.allow).")
        if url.userinfo:
            raise InvalidUrl("The URL has a user name or password, and checks send no credentials: remove it.")
        if url.port is not None and not 0 < url.port < 65536:
            raise InvalidUrl("The URL's port is out of range: use one from 1 to 65535.")
        host = _canonical_host(url.raw_host.decode())
        if url.netloc == host.encode() and not base and "#" not in text:  # Most are, and a copy is parsed all over.
            return url
        return url.copy_with(host=host, fragment=None)
    except (httpx.InvalidURL, ValueError, OSError):
        raise InvalidUrl("The URL has no valid host and port: write it like https://example.com/mcp.") from None


def origin(url: httpx.URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc


def _canonical_host(host: str) -> str:
    host = host.lower().removesuffix(".")
    if "%" not in host:
        with suppress(ValueError):
            address = ipaddress.IPv6Address(host)
            return str(address.ipv4_mapped or address)
    if not _HOST_NAME.fullmatch(host):
        raise ValueError(host)
    if _ENDS_IN_NUMBER.search(host):  # Resolvers read 0x7f.1 and 2130706433 as addresses, so we must too.
        return socket.inet_ntoa(socket.inet_aton(host))
    return host


def _plainest_spelling(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16)) if escape[1] else "%"
    return character if _UNRESERVED.fullmatch(character) else f"%{ord(character):02X}"
