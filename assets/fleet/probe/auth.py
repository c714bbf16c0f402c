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
from resources.mcp.reasons import Reason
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
    findings.step = check = CheckId.AUTH_METADATA
    oauth = [challenge for challenge in challenges if challenge.scheme in ("bearer", "dpop")]
    naming = [challenge for challenge in challenges if challenge.parameters.get("resource_metadata")]
    challenge = (naming or oauth or challenges)[0]
    findings.auth = AuthObservation(
        challenge.scheme if _PLAIN_WORD.fullmatch(challenge.scheme) else "other",
        tuple(sorted(filter(_PLAIN_WORD.fullmatch, challenge.parameters))[:MAX_PARAMETER_NAMES]),
    )
    try:
        places = [normalise(challenge.parameters["resource_metadata"], endpoint)] if naming else []
    except InvalidUrl:
        findings.risk(check, Reason(VerdictCode.METADATA_UNAVAILABLE))
        return

    for place in places or (_usual_places(endpoint) if oauth else []):
        async with client.request("GET", place, {"Accept": "application/json"}, purpose="metadata") as reply:
            body = await reply.read_all() if reply.status == 200 else b""
        if isinstance(document := parse_json(body), dict):
            is_plain = _PLAIN_PATH.fullmatch(place.raw_path.decode())
            findings.auth = replace(
                findings.auth, metadata_url=str(place) if is_plain else None, metadata_sha256=sha256_digest(body)
            )
            if fault := _fault(document, challenge, [client.url, endpoint]):
                findings.risk(check, fault)
            else:
                findings.verified(check)
            return
    if naming:
        findings.risk(check, Reason(VerdictCode.METADATA_UNAVAILABLE, {"status": reply.status}))
    else:
        findings.unverified(check, Reason(VerdictCode.METADATA_NOT_FOUND))


def _usual_places(endpoint: httpx.URL) -> list[httpx.URL]:
    path = endpoint.raw_path.decode().partition("?")[0].rstrip("/")
    return [endpoint.copy_with(raw_path=place.encode()) for place in dict.fromkeys([WELL_KNOWN + path, WELL_KNOWN])]


def _fault(document: dict[str, Any], challenge: AuthChallenge, endpoints: list[httpx.URL]) -> Reason | None:
    resource, servers, scopes = map(document.get, ("resource", "authorization_servers", "scopes_supported"))
    if not isinstance(resource, str):
        return Reason(VerdictCode.METADATA_INCOMPLETE, {"field": "resource"})
    if not (isinstance(servers, list) and servers and all(isinstance(server, str) for server in servers)):
        return Reason(VerdictCode.METADATA_INCOMPLETE, {"field": "authorization_servers"})
    if not any(_covers(resource, endpoint) for endpoint in endpoints):
        return Reason(VerdictCode.METADATA_OTHER_RESOURCE)
    if isinstance(scopes, list):
        supported = {scope for scope in scopes if isinstance(scope, str)}
        if not supported.issuperset(challenge.parameters.get("scope", "").split()):
            return Reason(VerdictCode.METADATA_SCOPE_MISSING)
    return None


def _covers(resource: str, endpoint: httpx.URL) -> bool:
    """Clients accept the endpoint itself, or any parent of it on the same origin."""
    try:
        url = normalise(resource)
    except InvalidUrl:
        return False
    return origin(url) == origin(endpoint) and f"{endpoint.path}/".startswith(f"{url.path.rstrip('/')}/")
