"""From a check's notes to its observation: the checks that watch the HTTP traffic, the coverage and the status."""

import math

from resources.mcp.findings import Findings
from resources.mcp.guest import Guest
from resources.mcp.observation import (
    VISIBLE_BEHIND_A_GATE,
    Check,
    Coverage,
    Execution,
    Observation,
    ServerStatus,
    Status,
)
from resources.mcp.reasons import CERTIFICATE_FAULTS, OUR_FAULTS, Reason, Why

_STATUS_BY_OBSTACLE = {
    **dict.fromkeys(OUR_FAULTS, ServerStatus.UNKNOWN),
    Why.BLOCKED_BY_POLICY: ServerStatus.BLOCKED,
    Why.OUT_OF_TIME: ServerStatus.TIMEOUT,
    Why.NO_TOOLS_CAPABILITY: ServerStatus.OK,
}


def conclude(url: str, guest: Guest, findings: Findings, seconds: float) -> Observation:
    obstacle = findings.obstacle or Reason(Why.CASCADE)
    _judge_traffic(guest, findings, obstacle)
    _judge_tls(guest, findings, obstacle)
    coverage: Coverage | None = None
    if findings.is_gated:
        coverage = "auth_gated"
        for check in set(Check) - VISIBLE_BEHIND_A_GATE:
            findings.unverified(check, Reason(Why.CREDENTIAL_REQUIRED), Execution.SKIPPED)
    elif len(findings.fingerprints) == 2:
        if findings.revision:
            coverage = "full"
        else:
            obstacle = Reason(Why.REVISION_UNKNOWN)
    findings.skip(Check, obstacle)
    return Observation(
        url=url,
        status=_status(guest, findings, coverage, obstacle),
        assertions=tuple(findings.assertions[check] for check in Check),
        coverage=coverage,
        reason=None if coverage else obstacle,
        protocol_revision=findings.revision,
        transport=findings.transport,
        toolset_fingerprint=findings.fingerprints.get(Check.TOOLSET_FINGERPRINT),
        schema_fingerprint=findings.fingerprints.get(Check.SCHEMA_FINGERPRINT),
        tools=findings.tools,
        auth=findings.auth,
        retry_after=guest.retry_after,
        requests=guest.requests,
        seconds=seconds,
    )


def _judge_traffic(guest: Guest, findings: Findings, obstacle: Reason) -> None:
    if not guest.latencies:
        findings.interrupted(Check.REACHABILITY, obstacle)
        findings.unverified(Check.DISCOVERY_HANDSHAKE, obstacle, Execution.SKIPPED)
        return
    findings.verified(Check.REACHABILITY)
    ranked = sorted(guest.latencies)
    p50, p95 = (round(1000 * ranked[math.ceil(share * len(ranked)) - 1]) for share in (0.5, 0.95))
    findings.verified(Check.LATENCY_PROFILE, p50_ms=p50, p95_ms=p95, n=len(ranked))
    if guest.redirect_risk:
        findings.risk(Check.REDIRECT_POLICY, guest.redirect_risk)
    else:
        findings.verified(Check.REDIRECT_POLICY)


def _judge_tls(guest: Guest, findings: Findings, obstacle: Reason) -> None:
    if guest.url.scheme != "https":
        findings.unverified(Check.TLS_CERTIFICATE, Reason(Why.TLS_NOT_USED), Execution.SKIPPED)
    elif obstacle.key in CERTIFICATE_FAULTS and not findings.auth:  # Otherwise it was the metadata's host.
        findings.failed(Check.TLS_CERTIFICATE, obstacle)
    elif guest.certificate:
        findings.verified(Check.TLS_CERTIFICATE, **guest.certificate)
    elif obstacle.key == Why.TLS_HANDSHAKE_FAILED:
        findings.interrupted(Check.TLS_CERTIFICATE, obstacle)


def _status(guest: Guest, findings: Findings, coverage: Coverage | None, obstacle: Reason) -> ServerStatus:
    if guest.is_rate_limited:
        return ServerStatus.RATE_LIMITED
    if coverage:
        return ServerStatus.OK if coverage == "full" else ServerStatus.AUTH_GATED
    if obstacle.key in _STATUS_BY_OBSTACLE:
        return _STATUS_BY_OBSTACLE[obstacle.key]
    if not guest.latencies:
        return ServerStatus.UNREACHABLE
    if all(assertion.status != Status.FAILED for assertion in findings.assertions.values()):
        return ServerStatus.INCOMPLETE
    http_status = int(obstacle.params.get("status", 200))
    is_refusal = obstacle.key == Why.CHALLENGE_MALFORMED or http_status == 403 or 500 <= http_status != 501
    return ServerStatus.ERROR if findings.transport or is_refusal else ServerStatus.NOT_MCP
