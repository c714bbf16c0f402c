"""What one check of one server found: an assertion for each `CheckId`, and no score."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, Literal

from assets.fleet.probe.hygiene.scan import HygieneHit
from assets.fleet.probe.reasons import OUR_FAULTS
from assets.fleet.probe.tools import ToolChange, ToolList
from assets.fleet.probe.validity import InvalidTool
from resources.mcp.reasons import Reason

SUITE_VERSION = "1.1"
"""Raise it whenever a check is added, or would give the same server another result."""

Coverage = Literal["full", "auth_gated"]
Transport = Literal["streamable-http", "sse"]


# A new check goes at the end.
class CheckId(StrEnum):
    REACHABILITY = "reachability"
    LATENCY_PROFILE = "latency_profile"
    TRANSPORT_TYPE = "transport_type"
    PROTOCOL_REVISION = "protocol_revision"
    DISCOVERY_HANDSHAKE = "discovery_handshake"
    TOOLS_LIST = "tools_list"
    ERROR_TAXONOMY = "error_taxonomy"
    TLS_CERTIFICATE = "tls_certificate"
    REDIRECT_POLICY = "redirect_policy"
    AUTH_METADATA = "auth_metadata"
    TOOL_DESCRIPTION_HYGIENE = "tool_description_hygiene"
    TOOLSET_FINGERPRINT = "toolset_fingerprint"
    SCHEMA_FINGERPRINT = "schema_fingerprint"
    TOOLSET_UNCHANGED_VS_APPROVED = "toolset_unchanged_vs_approved"
    SCHEMA_UNCHANGED_VS_APPROVED = "schema_unchanged_vs_approved"
    TOOLS_VALID = "tools_valid"


# Every attestation has these. It may lack a later check, or those signed before that check existed would not verify.
FIRST_SUITE = tuple(CheckId)[:15]

# All that may be concluded about a server that asks for credentials.
VISIBLE_WITHOUT_CREDENTIALS = frozenset(
    {
        CheckId.REACHABILITY,
        CheckId.TRANSPORT_TYPE,
        CheckId.TLS_CERTIFICATE,
        CheckId.REDIRECT_POLICY,
        CheckId.AUTH_METADATA,
    }
)


class ExecutionStatus(StrEnum):
    """Whether a check ran."""

    COMPLETED = "COMPLETED"
    ERROR = "ERROR"
    SKIPPED = "SKIPPED"
    BLOCKED = "BLOCKED"


class AssertionStatus(StrEnum):
    """What a check concluded."""

    VERIFIED = "VERIFIED"
    FAILED = "FAILED"
    OBSERVED_RISK = "OBSERVED_RISK"
    UNVERIFIED = "UNVERIFIED"


class ServerStatus(StrEnum):
    """How far the conversation got, in a word. It is no verdict: an `ok` server can have FAILED assertions."""

    OK = "ok"
    AUTH_GATED = "auth_gated"
    REFUSED = "refused"
    INCOMPLETE = "incomplete"
    NOT_MCP = "not_mcp"
    ERROR = "error"
    RATE_LIMITED = "rate_limited"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Assertion:
    check: CheckId
    execution: ExecutionStatus
    status: AssertionStatus
    reason: Reason | None = None
    """Present unless the status is VERIFIED."""
    evidence: Mapping[str, str | int] = field(default_factory=dict)
    """What was measured, such as latencies or the certificate's expiry. Never the server's own words."""

    def to_json(self) -> dict[str, Any]:
        return {
            "check_id": self.check.value,
            "execution_status": self.execution.value,
            "assertion_status": self.status.value,
            "reason": self.reason.to_json() if self.reason else None,
            "evidence": dict(self.evidence),
        }


@dataclass(frozen=True, slots=True)
class Baseline:
    """What an operator approved."""

    toolset_fingerprint: str
    schema_fingerprint: str
    tools: ToolList | None = None
    """With it, schemas are compared by meaning and the observation has `changes`. Without, only fingerprints are."""


@dataclass(frozen=True, slots=True)
class AuthObservation:
    """A 401 challenge, without its values."""

    scheme: str
    parameter_names: tuple[str, ...]
    metadata_url: str | None = None
    metadata_sha256: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    url: str
    status: ServerStatus
    assertions: tuple[Assertion, ...]
    """One for each `CheckId`, in that order."""
    coverage: Coverage | None = None
    """None when too little was seen to sign; `reason` then says why."""
    reason: Reason | None = None
    protocol_revision: str | None = None
    transport: Transport | None = None
    toolset_fingerprint: str | None = None
    schema_fingerprint: str | None = None
    tools: ToolList | None = None
    """Only a list that was read to its end."""
    tools_digest: str | None = None
    changes: tuple[ToolChange, ...] | None = None
    """Since the baseline. None unless both its tools and the server's were at hand."""
    hygiene_hits: tuple[HygieneHit, ...] | None = None
    """None if there is none in what was searched, and that was not everything."""
    invalid_tools: tuple[InvalidTool, ...] = ()
    auth: AuthObservation | None = None
    certificate_expires_at: int | None = None
    """In milliseconds since 1970. None unless the server showed a certificate that we accepted."""
    latency_ms: int | None = None
    """The median time to a reply's headers. None if no reply came."""
    retry_after: float | None = None
    """Seconds that a rate-limited server asked us to stay away, when it said."""
    requests: int = 0
    seconds: float = 0.0

    @property
    def our_fault(self) -> bool:
        """Our resolver, network or code failed, so this says nothing about the server."""
        return self.reason is not None and self.reason.key in OUR_FAULTS

    @property
    def is_refusal(self) -> bool:
        """The server turned the prober away (a login, a paywall, a bot challenge), which is not an outage."""
        return self.status in (ServerStatus.AUTH_GATED, ServerStatus.REFUSED)

    @property
    def was_examined(self) -> bool:
        return self.coverage is not None or self.status == ServerStatus.OK

    @property
    def passed(self) -> bool:
        """The server could be examined, no check FAILED, and nothing drifted from the baseline."""
        return self.was_examined and AssertionStatus.FAILED not in self.checks.values() and not self.changes

    @property
    def checks(self) -> dict[str, str]:
        """Each check's id and status."""
        return {assertion.check.value: assertion.status.value for assertion in self.assertions}

    def to_json(self) -> dict[str, Any]:
        return {
            "url": self.url,
            "status": self.status.value,
            "coverage": self.coverage,
            "reason": self.reason.to_json() if self.reason else None,
            "transport": self.transport,
            "protocol_revision": self.protocol_revision,
            "toolset_fingerprint": self.toolset_fingerprint,
            "schema_fingerprint": self.schema_fingerprint,
            "tools_digest": self.tools_digest,
            "auth_observation": asdict(self.auth) if self.auth else None,
            "retry_after": self.retry_after,
            "requests": self.requests,
            "seconds": round(self.seconds, 3),
            "checks": self.checks,
            "assertions": [assertion.to_json() for assertion in self.assertions],
            "invalid_tools": [tool.to_json() for tool in self.invalid_tools],
            "hygiene_hits": [hit.to_json() for hit in self.hygiene_hits or ()],
            "changes": None if self.changes is None else [change.to_json() for change in self.changes],
        }
