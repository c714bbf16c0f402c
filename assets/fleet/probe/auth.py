"""The `auth_metadata` check: can a client get from a 401 challenge to a usable RFC 9728 document?"""

import re
from dataclasses import replace
from typing import Any

import httpx

from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.observation import AuthObservation, CheckId
from assets.fleet.probe.reasons import VerdictCode
from assets.fleet.probe.tools import sha256_digest
from resources.mcp.headers import AuthChallenge
from resources.mcp.http_client import ProbeHttpClient
from resources.mcp.reasons import Reason, TransportCode
from resources.mcp.urls import InvalidUrl, normalise, origin
from resources.mcp.wire import parse_json

MAX_PARAMETER_NAMES = 16
WELL_KNOWN = "/.well-known/oauth-protected-resource"

# What is recorded gets published, so anything that could be a credential is left out.
_PLAIN_WORD = re.compile(r"[a-z][a-z_-]{0,31}")
_PLAIN_PATH = re.compile(r"(/[A-Za-z0-9._~@-]{0,31}){0,12}")


async def examine_challenge(
    client: ProbeHttpClient, endpoint: httpx.URL, challenges: list[AuthChallenge], findings: ProbeFindings
) -> None:
    """`challenges` are those of a 401. HTTP requires at least one, but servers that send none are common."""
    findings.step = check = CheckId.AUTH_METADATA
    redact = client.credentials.redact
    oauth = [challenge for challenge in challenges if challenge.scheme in ("bearer", "dpop")]
    naming = [challenge for challenge in challenges if challenge.parameters.get("resource_metadata")]
    challenge = (naming or oauth or challenges or [AuthChallenge("none")])[0]
    findings.auth = AuthObservation(
        challenge.scheme if _PLAIN_WORD.fullmatch(redact(challenge.scheme)) else "other",
        tuple(sorted(filter(_PLAIN_WORD.fullmatch, map(redact, challenge.parameters)))[:MAX_PARAMETER_NAMES]),
    )
    if not challenges:
        findings.risk(check, Reason(TransportCode.CHALLENGE_MALFORMED))
    try:
        places = [normalise(redact(challenge.parameters["resource_metadata"]), endpoint)] if naming else []
    except InvalidUrl:
        findings.risk(check, Reason(VerdictCode.METADATA_UNAVAILABLE))
        return

    for place in places or (_usual_places(endpoint) if oauth or not challenges else []):
        async with client.request("GET", place, {"Accept": "application/json"}, purpose="metadata") as reply:
            body = await reply.read_all() if reply.status == 200 else b""
        if isinstance(document := parse_json(body), dict):
            is_plain = _PLAIN_PATH.fullmatch(redact(place.raw_path.decode()))
            findings.auth = replace(
                findings.auth, metadata_url=str(place) if is_plain else None, metadata_sha256=sha256_digest(body)
            )
            if fault := _fault(document, [client.url, endpoint]):
                findings.risk(check, fault)
            elif challenges:
                findings.verified(check)
            return
    if naming:
        findings.risk(check, Reason(VerdictCode.METADATA_UNAVAILABLE, {"status": reply.status}))
    elif challenges:
        findings.unverified(check, Reason(VerdictCode.METADATA_NOT_FOUND))


def _usual_places(endpoint: httpx.URL) -> list[httpx.URL]:
    path = endpoint.raw_path.decode().partition("?")[0].rstrip("/")
    return [endpoint.copy_with(raw_path=place.encode()) for place in dict.fromkeys([WELL_KNOWN + path, WELL_KNOWN])]


def _fault(document: dict[str, Any], endpoints: list[httpx.URL]) -> Reason | None:
    """Scopes are not compared: MCP forbids assuming that a challenge's are among `scopes_supported`."""
    resource, servers = document.get("resource"), document.get("authorization_servers")
    if not isinstance(resource, str):
        return Reason(VerdictCode.METADATA_INCOMPLETE, {"field": "resource"})
    if not (isinstance(servers, list) and servers and all(isinstance(server, str) for server in servers)):
        return Reason(VerdictCode.METADATA_INCOMPLETE, {"field": "authorization_servers"})
    if not any(_covers(resource, endpoint) for endpoint in endpoints):
        return Reason(VerdictCode.METADATA_OTHER_RESOURCE)
    if not any(_is_issuer(server, endpoints[0]) for server in servers):
        return Reason(VerdictCode.METADATA_BAD_ISSUER)
    return None


def _is_issuer(text: str, endpoint: httpx.URL) -> bool:
    """RFC 8414: an HTTPS URL with no query or fragment. A server on plain HTTP may have one of that kind beside it."""
    try:
        url = normalise(text)
    except InvalidUrl:
        return False
    is_local = url.raw_host in (endpoint.raw_host, b"localhost", b"127.0.0.1", b"::1") and endpoint.scheme == "http"
    return (url.scheme == "https" or is_local) and not {"?", "#", " "} & set(text)


def _covers(resource: str, endpoint: httpx.URL) -> bool:
    """Clients accept the endpoint itself, or any parent of it on the same origin."""
    try:
        url = normalise(resource)
    except InvalidUrl:
        return False
    return origin(url) == origin(endpoint) and f"{endpoint.path}/".startswith(f"{url.path.rstrip('/')}/")
