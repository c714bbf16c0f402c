"""The response headers that take parsing: challenges, Retry-After, cookies and the marks of a firewall."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

MAX_RETRY_AFTER = 86_400.0

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]++"
_SCHEME = re.compile(rf"[\s,]*+({_TOKEN})(?: ++[A-Za-z0-9._~+/-]++=*+(?=\s*+(?:,|$)))?(?=[\s,]|$)(?!\s*+=)")
# Beyond RFC 9110, but common and unambiguous: a URL left unquoted, and parameters parted by spaces alone.
_PARAMETER = re.compile(rf'[\s,]*+({_TOKEN})\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s,"]++))')
_END = re.compile(r"\s*+(?:,|$)")
_COOKIE = re.compile(rf"\s*+({_TOKEN})=([\x21-\x3a\x3c-\x7e]{{0,4096}}+)\s*+(?:;|$)")
# Cloudflare, AWS WAF, Vercel and SiteGround say in a header that their page is not the server's answer.
_BOT_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha")


@dataclass(frozen=True, slots=True)
class AuthChallenge:
    scheme: str
    parameters: dict[str, str] = field(default_factory=dict)
    """Like the scheme, the names are in lower case."""


def parse_challenges(header: str) -> list[AuthChallenge]:
    """The challenges of a WWW-Authenticate header, up to the first that is malformed."""
    challenges: list[AuthChallenge] = []
    position = 0
    while scheme := _SCHEME.match(header, position):
        challenge, position = AuthChallenge(scheme[1].lower()), scheme.end()
        while parameter := _PARAMETER.match(header, position):
            name, quoted, bare = parameter.groups()
            challenge.parameters.setdefault(name.lower(), bare or re.sub(r"\\(.)", r"\1", quoted))
            position = parameter.end()
        if not _END.match(header, position):
            break
        challenges.append(challenge)
    return challenges


def parse_retry_after(headers: httpx.Headers) -> float | None:
    """Seconds to stay away, at most a day. A date is measured against the server's own clock, if it shows it."""
    value = next(iter(headers.get_list("retry-after")), "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return min(float(value), MAX_RETRY_AFTER)
    if until := _http_date(value):
        now = _http_date(headers.get("date", "")) or datetime.now(UTC)
        return min(max((until - now).total_seconds(), 0.0), MAX_RETRY_AFTER)
    return None


def parse_cookies(headers: httpx.Headers) -> dict[str, str]:
    """Names and values only: a cookie lasts for one check of one endpoint, so its attributes do not matter."""
    return {cookie[1]: cookie[2] for line in headers.get_list("set-cookie") if (cookie := _COOKIE.match(line))}


def is_bot_challenge(headers: httpx.Headers) -> bool:
    return any(headers.get(name, "").lower() in ("challenge", "captcha") for name in _BOT_CHALLENGE_HEADERS)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
