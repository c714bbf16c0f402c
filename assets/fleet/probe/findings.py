"""What a check of a server has found so far, so that this is kept if the check is aborted."""

from collections.abc import Iterable

from assets.fleet.probe.hygiene.scan import HygieneHit
from assets.fleet.probe.observation import (
    Assertion,
    AssertionStatus,
    AuthObservation,
    CheckId,
    ExecutionStatus,
    Transport,
)
from assets.fleet.probe.reasons import VerdictCode
from assets.fleet.probe.tools import ToolChange, ToolList
from assets.fleet.probe.validity import InvalidTool
from resources.mcp.reasons import Reason, TransportCode

_BLOCKED = (TransportCode.BLOCKED_BY_POLICY, TransportCode.SSE_ENDPOINT_REFUSED)
_NEEDS_MCP_SESSION = frozenset(CheckId) - {
    CheckId.REACHABILITY,
    CheckId.LATENCY_PROFILE,
    CheckId.TLS_CERTIFICATE,
    CheckId.REDIRECT_POLICY,
}


class ProbeFindings:
    def __init__(self) -> None:
        self.assertions: dict[CheckId, Assertion] = {}
        self.step: CheckId | None = CheckId.DISCOVERY_HANDSHAKE
        """The check under way. If a request fails now, this one gets the failure as its reason."""
        self.stop_reason: Reason | None = None
        """The first thing that kept the check from going on."""
        self.transport: Transport | None = None
        self.revision: str | None = None
        self.tools: ToolList | None = None
        self.tools_digest: str | None = None
        self.changes: tuple[ToolChange, ...] | None = None
        self.invalid_tools: tuple[InvalidTool, ...] = ()
        self.hygiene_hits: tuple[HygieneHit, ...] | None = None
        self.fingerprints: dict[CheckId, str] = {}
        self.auth: AuthObservation | None = None
        self.needs_credentials = False

    def verified(self, check: CheckId, **evidence: str | int) -> None:
        self.assertions[check] = Assertion(
            check, ExecutionStatus.COMPLETED, AssertionStatus.VERIFIED, evidence=evidence
        )

    def failed(self, check: CheckId, reason: Reason) -> None:
        self.assertions[check] = Assertion(check, ExecutionStatus.COMPLETED, AssertionStatus.FAILED, reason)

    def risk(self, check: CheckId, reason: Reason, **evidence: str | int) -> None:
        self.assertions[check] = Assertion(
            check, ExecutionStatus.COMPLETED, AssertionStatus.OBSERVED_RISK, reason, evidence
        )

    def unverified(
        self, check: CheckId, reason: Reason, execution: ExecutionStatus = ExecutionStatus.COMPLETED
    ) -> None:
        self.assertions[check] = Assertion(check, execution, AssertionStatus.UNVERIFIED, reason)

    def interrupted(self, check: CheckId, reason: Reason) -> None:
        self.unverified(check, reason, ExecutionStatus.BLOCKED if reason.key in _BLOCKED else ExecutionStatus.ERROR)

    def skip(self, checks: Iterable[CheckId], reason: Reason) -> None:
        """Give `reason` to those of `checks` that are not settled yet."""
        for check in checks:
            if check not in self.assertions:
                self.unverified(check, reason, ExecutionStatus.SKIPPED)

    def add_tool_findings(self, found: "ProbeFindings") -> None:
        """Take over what was found in a tool list."""
        self.assertions |= found.assertions
        self.fingerprints, self.tools, self.tools_digest = found.fingerprints, found.tools, found.tools_digest
        self.changes, self.invalid_tools = found.changes, found.invalid_tools
        self.stop_reason = self.stop_reason or found.stop_reason

    def stop_at_failure(self, check: CheckId, reason: Reason) -> None:
        self.failed(check, reason)
        self.stop_reason = self.stop_reason or reason
        self.skip(_NEEDS_MCP_SESSION, Reason(VerdictCode.CASCADE, {"after": check.value}))

    def aborted(self, reason: Reason) -> None:
        self.stop_reason = self.stop_reason or reason
        if self.step and self.step not in self.assertions:
            self.interrupted(self.step, reason)
        self.skip(_NEEDS_MCP_SESSION, reason)
