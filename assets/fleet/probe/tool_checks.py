"""The five checks that look only at the tool list."""

from collections.abc import Callable
from typing import Any

import anyio.to_thread

from assets.fleet.probe.canonical import TooComplex
from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.fingerprints import Unhashable, schema_fingerprint, toolset_fingerprint
from assets.fleet.probe.hygiene import scan_tools
from assets.fleet.probe.observation import AssertionStatus, Baseline, CheckId, ExecutionStatus
from assets.fleet.probe.reasons import VerdictCode
from assets.fleet.probe.tools import ToolList
from resources.mcp.budget import ProbeBudget
from resources.mcp.reasons import CheckAborted, Reason, TransportCode

_COMPARISONS = {
    CheckId.TOOLSET_FINGERPRINT: CheckId.TOOLSET_UNCHANGED_VS_APPROVED,
    CheckId.SCHEMA_FINGERPRINT: CheckId.SCHEMA_UNCHANGED_VS_APPROVED,
}


class ToolListChecks:
    """Works in a thread, on findings of its own: a huge list takes seconds, and the deadline may abandon it."""

    def __init__(self, tools: list[Any], budget: ProbeBudget) -> None:
        self._tools = tools
        self._budget = budget
        self._found = ProbeFindings()

    async def of_whole_list(self, baseline: Baseline | None) -> ProbeFindings:
        await anyio.to_thread.run_sync(self._check_all, baseline, abandon_on_cancel=True)
        return self._found

    async def of_partial_list(self) -> ProbeFindings:
        """A sign in the pages that were read still counts; their being clean proves nothing."""
        await anyio.to_thread.run_sync(self._check_hygiene, abandon_on_cancel=True)
        has_sign = self._found.assertions[CheckId.TOOL_DESCRIPTION_HYGIENE].status == AssertionStatus.OBSERVED_RISK
        return self._found if has_sign else ProbeFindings()

    def _check_all(self, baseline: Baseline | None) -> None:
        if _nests_deeper(self._tools, self._budget.depth):
            raise CheckAborted(TransportCode.OUT_OF_BYTES, limit="depth")
        self._check_hygiene()
        self._check_fingerprint(CheckId.TOOLSET_FINGERPRINT, toolset_fingerprint)
        self._check_fingerprint(CheckId.SCHEMA_FINGERPRINT, schema_fingerprint)
        if baseline:
            self._compare(CheckId.TOOLSET_FINGERPRINT, baseline.toolset_fingerprint)
            self._compare(CheckId.SCHEMA_FINGERPRINT, baseline.schema_fingerprint)
        else:
            self._found.skip(_COMPARISONS.values(), Reason(VerdictCode.NO_BASELINE))
        self._found.tools = ToolList.of(self._tools)

    def _check_hygiene(self) -> None:
        check, hygiene = CheckId.TOOL_DESCRIPTION_HYGIENE, scan_tools(self._tools, self._budget.scan_seconds)
        evidence = {"long_descriptions": hygiene.long_descriptions} if hygiene.long_descriptions else {}
        if hygiene.signs:
            self._found.risk(check, Reason(VerdictCode.HYGIENE_HIT, dict(sorted(hygiene.signs.items()))), **evidence)
        elif hygiene.is_complete:
            self._found.verified(check, **evidence)
        else:
            self._found.interrupted(check, Reason(TransportCode.OUT_OF_TIME))

    def _check_fingerprint(self, check: CheckId, fingerprint: Callable[[list[Any]], str]) -> None:
        found = self._found
        try:
            found.fingerprints[check] = fingerprint(self._tools)
            found.verified(check)
        except Unhashable as error:
            found.failed(check, Reason(error.why))
        except TooComplex as error:
            found.interrupted(check, Reason(TransportCode.OUT_OF_BYTES, {"limit": str(error)}))
        found.stop_reason = found.stop_reason or found.assertions[check].reason

    def _compare(self, check: CheckId, approved: str) -> None:
        comparison, digest = _COMPARISONS[check], self._found.fingerprints.get(check)
        if digest is None:
            self._found.unverified(
                comparison, Reason(VerdictCode.CASCADE, {"after": check.value}), ExecutionStatus.SKIPPED
            )
        elif digest == approved:
            self._found.verified(comparison)
        else:
            self._found.failed(comparison, Reason(VerdictCode.BASELINE_MISMATCH, {"approved": approved}))


def _nests_deeper(tools: list[Any], limit: int) -> bool:
    level: list[Any] = [tools]
    for _ in range(limit):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True
