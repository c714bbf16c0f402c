"""The five checks that look only at the tool list."""

from collections.abc import Callable
from typing import Any, TypeVar

import anyio.to_thread

from resources.mcp.canonical import TooComplex
from resources.mcp.findings import Findings
from resources.mcp.fingerprints import Unhashable, schema_fingerprint, toolset_fingerprint
from resources.mcp.hygiene import scan_tools
from resources.mcp.observation import Baseline, Check, Execution
from resources.mcp.reasons import Reason, Why
from resources.mcp.tools import ToolList

T = TypeVar("T")


async def inspect_whole_list(tools: list[Any], baseline: Baseline | None, findings: Findings) -> None:
    findings.absorb(await _aside(_inspect, tools, baseline))


async def inspect_partial_list(tools: list[Any], findings: Findings) -> None:
    """A sign in the pages that were read still counts; their being clean proves nothing."""
    found = Findings()
    if await _aside(_check_hygiene, tools, found):
        findings.absorb(found)


async def _aside(work: Callable[..., T], *arguments: Any) -> T:
    """A huge list takes seconds, which must cost neither other checks their time nor this one its deadline."""
    return await anyio.to_thread.run_sync(work, *arguments, abandon_on_cancel=True)


def _inspect(tools: list[Any], baseline: Baseline | None) -> Findings:
    found = Findings()
    _check_hygiene(tools, found)
    for check, comparison, fingerprint, approved in (
        (
            Check.TOOLSET_FINGERPRINT,
            Check.TOOLSET_UNCHANGED_VS_APPROVED,
            toolset_fingerprint,
            baseline and baseline.toolset_fingerprint,
        ),
        (
            Check.SCHEMA_FINGERPRINT,
            Check.SCHEMA_UNCHANGED_VS_APPROVED,
            schema_fingerprint,
            baseline and baseline.schema_fingerprint,
        ),
    ):
        digest = _check_fingerprint(check, fingerprint, tools, found)
        if not approved:
            found.unverified(comparison, Reason(Why.NO_BASELINE), Execution.SKIPPED)
        elif digest is None:
            found.unverified(comparison, Reason(Why.CASCADE, {"after": check.value}), Execution.SKIPPED)
        elif digest == approved:
            found.verified(comparison)
        else:
            found.failed(comparison, Reason(Why.BASELINE_MISMATCH, {"approved": approved}))
    found.tools = ToolList.of(tools)
    return found


def _check_fingerprint(
    check: Check, fingerprint: Callable[[list[Any]], str], tools: list[Any], found: Findings
) -> str | None:
    try:
        found.fingerprints[check] = fingerprint(tools)
        found.verified(check)
    except Unhashable as error:
        found.failed(check, Reason(error.why))
    except TooComplex as error:
        found.interrupted(check, Reason(Why.OUT_OF_BYTES, {"limit": str(error)}))
    found.obstacle = found.obstacle or found.assertions[check].reason
    return found.fingerprints.get(check)


def _check_hygiene(tools: list[Any], found: Findings) -> bool:
    """Whether there was any sign."""
    hygiene = scan_tools(tools)
    evidence = {"long_descriptions": hygiene.long_descriptions} if hygiene.long_descriptions else {}
    if hygiene.signs:
        found.risk(
            Check.TOOL_DESCRIPTION_HYGIENE, Reason(Why.HYGIENE_HIT, dict(sorted(hygiene.signs.items()))), **evidence
        )
    else:
        found.verified(Check.TOOL_DESCRIPTION_HYGIENE, **evidence)
    return bool(hygiene.signs)
