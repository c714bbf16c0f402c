"""The two fingerprints of a tool list, in projection `v1`. They equal MCP Checkup's, so results can be compared."""

from typing import Any

from assets.fleet.probe.canonical import NotCanonical, canonical_bytes, canonical_text, utf16_order
from assets.fleet.probe.reasons import VerdictCode
from assets.fleet.probe.tools import sha256_digest
from resources.mcp.reasons import ReasonCode

PROJECTION = "v1"


class Unhashable(ValueError):
    def __init__(self, why: ReasonCode) -> None:
        super().__init__(why.meaning)
        self.why = why


def toolset_fingerprint(tools: list[Any]) -> str:
    """The digest of the names, sorted as they were received, before normalisation."""
    try:
        return sha256_digest(canonical_bytes(sorted(_names(tools), key=utf16_order)))
    except NotCanonical:
        raise Unhashable(VerdictCode.NOT_CANONICAL) from None


def schema_fingerprint(tools: list[Any]) -> str:
    """The digest of each name with its input schema. No other field counts."""
    names = _names(tools)
    if not all("inputSchema" in tool for tool in tools):
        raise Unhashable(VerdictCode.SCHEMA_MISSING)
    try:
        schemas = [canonical_text(tool["inputSchema"]) for tool in tools]
        pairs = sorted(zip(names, schemas, strict=True), key=lambda pair: tuple(map(utf16_order, pair)))
        entries = [f'{{"inputSchema":{schema},"name":{canonical_text(name)}}}' for name, schema in pairs]
        return sha256_digest(f"[{','.join(entries)}]".encode())
    except (NotCanonical, UnicodeEncodeError):
        raise Unhashable(VerdictCode.NOT_CANONICAL) from None


def _names(tools: list[Any]) -> list[str]:
    if not all(isinstance(tool, dict) and isinstance(tool.get("name"), str) for tool in tools):
        raise Unhashable(VerdictCode.TOOL_UNNAMED)
    return [tool["name"] for tool in tools]
