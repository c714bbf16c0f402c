"""Completes an observation: the checks of the HTTP traffic, the coverage and the server's status."""

import math
from datetime import datetime

from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.observation import (
    VISIBLE_WITHOUT_CREDENTIALS,
    AssertionStatus,
    CheckId,
    Coverage,
    ExecutionStatus,
    Observation,
    ServerStatus,
)
from assets.fleet.probe.reasons import OUR_FAULTS, VerdictCode
from resources.clock import SECOND
from resources.mcp.http_client import ProbeHttpClient
from resources.mcp.reasons import CERTIFICATE_FAULTS, REFUSALS, Reason, ReasonCode, TransportCode

_STATUS_BY_STOP_REASON: dict[ReasonCode, ServerStatus] = {
    **dict.fromkeys(OUR_FAULTS, ServerStatus.UNKNOWN),
    **dict.fromkeys(REFUSALS, ServerStatus.REFUSED),
    TransportCode.BLOCKED_BY_POLICY: ServerStatus.BLOCKED,
    TransportCode.OUT_OF_TIME: ServerStatus.TIMEOUT,
    VerdictCode.NO_TOOLS_CAPABILITY: ServerStatus.OK,
}


def conclude(url: str, client: ProbeHttpClient, findings: ProbeFindings, seconds: float) -> Observation:
    stop_reason = findings.stop_reason or Reason(VerdictCode.CASCADE)
    _check_traffic(client, findings, stop_reason)
    _check_tls(client, findings, stop_reason)
    coverage: Coverage | None = None
    if findings.needs_credentials:
        coverage = "auth_gated"
        for check in set(CheckId) - VISIBLE_WITHOUT_CREDENTIALS:
            findings.unverified(check, Reason(TransportCode.CREDENTIAL_REQUIRED), ExecutionStatus.SKIPPED)
    elif len(findings.fingerprints) == 2:
        if findings.revision:
            coverage = "full"
        else:
            stop_reason = Reason(VerdictCode.REVISION_UNKNOWN)
    findings.skip(CheckId, stop_reason)
    return Observation(
        url=url,
        status=_status(client, findings, coverage, stop_reason),
        assertions=tuple(findings.assertions[check] for check in CheckId),
        coverage=coverage,
        reason=None if coverage else stop_reason,
        protocol_revision=findings.revision,
        transport=findings.transport,
        toolset_fingerprint=findings.fingerprints.get(CheckId.TOOLSET_FINGERPRINT),
        schema_fingerprint=findings.fingerprints.get(CheckId.SCHEMA_FINGERPRINT),
        tools=findings.tools,
        tools_digest=findings.tools_digest,
        changes=findings.changes,
        hygiene_hits=findings.hygiene_hits,
        invalid_tools=findings.invalid_tools,
        auth=findings.auth,
        certificate_expires_at=_certificate_expiry(client),
        latency_ms=_percentile_ms(client.latencies, 0.5) if client.latencies else None,
        retry_after=client.retry_after,
        requests=client.requests,
        seconds=seconds,
    )


def _check_traffic(client: ProbeHttpClient, findings: ProbeFindings, stop_reason: Reason) -> None:
    if not client.latencies:
        findings.interrupted(CheckId.REACHABILITY, stop_reason)
        findings.unverified(CheckId.DISCOVERY_HANDSHAKE, stop_reason, ExecutionStatus.SKIPPED)
        return
    findings.verified(CheckId.REACHABILITY)
    p50, p95 = (_percentile_ms(client.latencies, share) for share in (0.5, 0.95))
    findings.verified(CheckId.LATENCY_PROFILE, p50_ms=p50, p95_ms=p95, n=len(client.latencies))
    if client.redirect_risk:
        findings.risk(CheckId.REDIRECT_POLICY, client.redirect_risk)
    else:
        findings.verified(CheckId.REDIRECT_POLICY)


def _percentile_ms(seconds: list[float], share: float) -> int:
    return round(SECOND * sorted(seconds)[math.ceil(share * len(seconds)) - 1])


def _certificate_expiry(client: ProbeHttpClient) -> int | None:
    if not client.certificate:
        return None
    return round(SECOND * datetime.fromisoformat(client.certificate["expires_at"]).timestamp())


def _check_tls(client: ProbeHttpClient, findings: ProbeFindings, stop_reason: Reason) -> None:
    if client.url.scheme != "https":
        findings.unverified(CheckId.TLS_CERTIFICATE, Reason(VerdictCode.TLS_NOT_USED), ExecutionStatus.SKIPPED)
    elif stop_reason.key in CERTIFICATE_FAULTS and not findings.auth:  # Otherwise it was the metadata's host.
        findings.failed(CheckId.TLS_CERTIFICATE, stop_reason)
    elif client.certificate:
        findings.verified(CheckId.TLS_CERTIFICATE, **client.certificate)
    elif stop_reason.key == TransportCode.TLS_HANDSHAKE_FAILED:
        findings.interrupted(CheckId.TLS_CERTIFICATE, stop_reason)


def _status(
    client: ProbeHttpClient, findings: ProbeFindings, coverage: Coverage | None, stop_reason: Reason
) -> ServerStatus:
    if client.is_rate_limited:
        return ServerStatus.RATE_LIMITED
    if coverage:
        return ServerStatus.OK if coverage == "full" else ServerStatus.AUTH_GATED
    if stop_reason.key in _STATUS_BY_STOP_REASON:
        return _STATUS_BY_STOP_REASON[stop_reason.key]
    if not client.latencies:
        return ServerStatus.UNREACHABLE
    if all(assertion.status != AssertionStatus.FAILED for assertion in findings.assertions.values()):
        return ServerStatus.INCOMPLETE
    http_status = int(stop_reason.params.get("status", 200))
    return ServerStatus.ERROR if findings.transport or 500 <= http_status != 501 else ServerStatus.NOT_MCP
