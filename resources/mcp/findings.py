"""The notes that a check keeps as it goes, so that whatever was settled survives a halt."""

from collections.abc import Iterable

from resources.mcp.observation import Assertion, AuthObservation, Check, Execution, Status, Transport
from resources.mcp.reasons import Reason, Why
from resources.mcp.tools import ToolList

_BLOCKED = (Why.BLOCKED_BY_POLICY, Why.SSE_ENDPOINT_REFUSED)
_NEEDS_CONVERSATION = frozenset(Check) - {
    Check.REACHABILITY,
    Check.LATENCY_PROFILE,
    Check.TLS_CERTIFICATE,
    Check.REDIRECT_POLICY,
}


class Findings:
    def __init__(self) -> None:
        self.assertions: dict[Check, Assertion] = {}
        self.step: Check | None = Check.DISCOVERY_HANDSHAKE
        """The check under way, which a halt is charged to."""
        self.obstacle: Reason | None = None
        """The first thing that kept the check from going on."""
        self.transport: Transport | None = None
        self.revision: str | None = None
        self.tools: ToolList | None = None
        self.fingerprints: dict[Check, str] = {}
        self.auth: AuthObservation | None = None
        self.is_gated = False

    def verified(self, check: Check, **evidence: str | int) -> None:
        self.assertions[check] = Assertion(check, Execution.COMPLETED, Status.VERIFIED, evidence=evidence)

    def failed(self, check: Check, reason: Reason) -> None:
        self.assertions[check] = Assertion(check, Execution.COMPLETED, Status.FAILED, reason)

    def risk(self, check: Check, reason: Reason, **evidence: str | int) -> None:
        self.assertions[check] = Assertion(check, Execution.COMPLETED, Status.OBSERVED_RISK, reason, evidence)

    def unverified(self, check: Check, reason: Reason, execution: Execution = Execution.COMPLETED) -> None:
        self.assertions[check] = Assertion(check, execution, Status.UNVERIFIED, reason)

    def interrupted(self, check: Check, reason: Reason) -> None:
        self.unverified(check, reason, Execution.BLOCKED if reason.key in _BLOCKED else Execution.ERROR)

    def skip(self, checks: Iterable[Check], reason: Reason) -> None:
        """Give `reason` to those of `checks` that are not settled yet."""
        for check in checks:
            if check not in self.assertions:
                self.unverified(check, reason, Execution.SKIPPED)

    def absorb(self, found: "Findings") -> None:
        """Take over what was found in a tool list."""
        self.assertions |= found.assertions
        self.fingerprints, self.tools = found.fingerprints, found.tools
        self.obstacle = self.obstacle or found.obstacle

    def stop_at_failure(self, check: Check, reason: Reason) -> None:
        self.failed(check, reason)
        self.obstacle = self.obstacle or reason
        self.skip(_NEEDS_CONVERSATION, Reason(Why.CASCADE, {"after": check.value}))

    def halted(self, reason: Reason) -> None:
        self.obstacle = self.obstacle or reason
        if self.step and self.step not in self.assertions:
            self.interrupted(self.step, reason)
        self.skip(_NEEDS_CONVERSATION, reason)
