"""The checks that look only at a whole tool list: its validity, its fingerprints, and drift from a baseline."""

from collections.abc import Callable
from typing import Any

import anyio.to_thread

from assets.fleet.probe.abridge import OTHER_TOOLS, changes_since
from assets.fleet.probe.canonical import TooComplex
from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.fingerprints import Unhashable, schema_fingerprint, toolset_fingerprint
from assets.fleet.probe.observation import Baseline, CheckId, ExecutionStatus
from assets.fleet.probe.reasons import VerdictCode
from assets.fleet.probe.tools import ToolChange, ToolList, tools_digest
from assets.fleet.probe.validity import invalid_tools
from resources.mcp.budget import ProbeBudget
from resources.mcp.reasons import CheckAborted, Reason, TransportCode

MAX_INVALID_TOOLS = 50

_COMPARISONS = {
    CheckId.TOOLSET_FINGERPRINT: CheckId.TOOLSET_UNCHANGED_VS_APPROVED,
    CheckId.SCHEMA_FINGERPRINT: CheckId.SCHEMA_UNCHANGED_VS_APPROVED,
}


class ToolListChecks:
    """Works in a thread, on findings of its own: a huge list takes seconds, and the deadline may abandon it."""

    def __init__(self, tools: list[Any], instructions: str | None, budget: ProbeBudget) -> None:
        self._tools = tools
        self._instructions = instructions
        self._budget = budget
        self._found = ProbeFindings()

    async def run(self, baseline: Baseline | None) -> ProbeFindings:
        await anyio.to_thread.run_sync(self._check_all, baseline, abandon_on_cancel=True)
        return self._found

    def _check_all(self, baseline: Baseline | None) -> None:
        if _nests_deeper(self._tools, self._budget.depth):
            raise CheckAborted(TransportCode.OUT_OF_BYTES, limit="depth")
        found = self._found
        found.tools, found.tools_digest = ToolList.of(self._tools, self._instructions), tools_digest(self._tools)
        self._check_validity()
        self._check_fingerprint(CheckId.TOOLSET_FINGERPRINT, toolset_fingerprint)
        self._check_fingerprint(CheckId.SCHEMA_FINGERPRINT, schema_fingerprint)
        if not baseline:
            return found.skip(_COMPARISONS.values(), Reason(VerdictCode.NO_BASELINE))
        found.changes = tuple(changes_since(baseline.tools, found.tools)) if baseline.tools else None
        self._compare(CheckId.TOOLSET_FINGERPRINT, baseline.toolset_fingerprint)
        self._compare(CheckId.SCHEMA_FINGERPRINT, baseline.schema_fingerprint)

    def _check_validity(self) -> None:
        if invalid := invalid_tools(self._tools):
            self._found.invalid_tools = tuple(invalid[:MAX_INVALID_TOOLS])
            details: dict[str, str | int] = {"tools": len(invalid), "field": invalid[0].field}
            self._found.failed(CheckId.TOOLS_VALID, Reason(VerdictCode.TOOLS_INVALID, details))
        else:
            self._found.verified(CheckId.TOOLS_VALID)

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
        elif (changes := self._found.changes) is not None and not any(map(_may_alter_schemas, changes)):
            self._found.verified(comparison, same="meaning")  # The fingerprint counts the order of `required`.
        else:
            self._found.failed(comparison, Reason(VerdictCode.BASELINE_MISMATCH, {"approved": approved}))


def _may_alter_schemas(change: ToolChange) -> bool:
    return change.change in ("added", "removed", "schema_changed") or change.name == OTHER_TOOLS


def _nests_deeper(tools: list[Any], limit: int) -> bool:
    level: list[Any] = [tools]
    for _ in range(limit):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return False
    return True
