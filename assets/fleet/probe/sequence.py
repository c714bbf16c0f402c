"""What we say to a server, in order: handshake, tool list, a call to a tool that does not exist, other lists."""

import json
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple

import anyio

from assets.fleet.probe.auth import examine_challenge
from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.handshake import ConnectedServer, Handshake
from assets.fleet.probe.hygiene.scan import Place
from assets.fleet.probe.hygiene_check import HygieneCheck
from assets.fleet.probe.observation import SUITE_VERSION, Baseline, CheckId, ExecutionStatus
from assets.fleet.probe.reasons import VerdictCode
from assets.fleet.probe.tool_checks import ToolListChecks
from resources.javascript import is_number, member
from resources.mcp.channels import Channel, HttpChannel
from resources.mcp.http_client import ProbeHttpClient
from resources.mcp.reasons import CheckAborted, Reason, TransportCode
from resources.mcp.wire import RpcResponse

CLIENT_INFO = {"name": "edgekeeper-probe", "version": SUITE_VERSION}
NONEXISTENT_TOOL = "__edgekeeper_probe_nonexistent_tool__"

_METHOD_NOT_FOUND = -32601


class _McpList(NamedTuple):
    method: str
    key: str
    place: Place
    incomplete: VerdictCode = VerdictCode.HYGIENE_INCOMPLETE


_TOOLS = _McpList("tools/list", "tools", "tool", VerdictCode.LIST_INCOMPLETE)
_PROMPTS_AND_RESOURCES = (
    _McpList("prompts/list", "prompts", "prompt"),
    _McpList("resources/templates/list", "resourceTemplates", "resource"),
    _McpList("resources/list", "resources", "resource"),
)


class ProbeSequence:
    def __init__(self, client: ProbeHttpClient, findings: ProbeFindings, baseline: Baseline | None) -> None:
        self._client = client
        self._findings = findings
        self._baseline = baseline
        self._http = HttpChannel(client, CLIENT_INFO)
        self._hygiene = HygieneCheck(findings, client.budget.scan_seconds)

    async def run(self) -> None:
        """Fill in the findings, or as many as come before a `CheckAborted`."""
        async with AsyncExitStack() as streams:
            server = await Handshake(self._client, self._http, streams, self._findings).perform()
            if isinstance(server, RpcResponse):
                return await self._refused(CheckId.DISCOVERY_HANDSHAKE, server)
            instructions = server.instructions and self._client.credentials.redact(server.instructions)
            await self._hygiene.search("instructions", [instructions] if instructions else [])

            self._findings.step = CheckId.TOOLS_LIST
            first = await server.channel.call("tools/list", {})  # Some servers forget to declare their tools.
            if isinstance(first.result.get("tools"), list):
                tools = await self._read_tools(server.channel, first)
                checks = ToolListChecks(tools, instructions, self._client.budget)
                self._findings.add_tool_findings(await checks.run(self._baseline))
                await self._hygiene.search("tool", tools)
                if not (server.offers("prompts") or server.offers("resources")):
                    self._hygiene.finish()
                await self._call_nonexistent_tool(server.channel, tools)
            elif server.offers("tools") or first.is_refusal:
                return await self._refused(CheckId.TOOLS_LIST, first)
            else:
                self._findings.stop_reason = reason = Reason(VerdictCode.NO_TOOLS_CAPABILITY)
                self._findings.skip([CheckId.TOOLS_LIST], reason)
            await self._search_prompts_and_resources(server)

    async def close(self) -> None:
        with anyio.move_on_after(self._client.budget.closing_seconds), suppress(CheckAborted):
            await self._http.end_session()

    async def _refused(self, check: CheckId, answer: RpcResponse) -> None:
        if not answer.is_refusal:
            return self._findings.stop_at_failure(check, answer.failure_reason)
        if answer.needs_credentials and not self._client.credentials.headers:
            self._findings.needs_credentials = True
            return await examine_challenge(self._client, self._http.url, answer.challenges, self._findings)
        self._findings.step = check
        if self._client.credentials.headers and self._client.was_redirected:
            raise CheckAborted(TransportCode.CREDENTIAL_NOT_REDIRECTED)
        if answer.needs_credentials:
            raise CheckAborted(TransportCode.CREDENTIAL_REFUSED)
        raise CheckAborted(answer.failure_reason.key, **answer.failure_reason.params)

    async def _read_tools(self, channel: Channel, first: RpcResponse) -> list[Any]:
        self._findings.verified(CheckId.TOOLS_LIST)
        tools: list[Any] = []
        try:
            await self._read_pages(channel, _TOOLS, first, tools)
        except CheckAborted as aborted:
            self._findings.stop_reason = aborted.reason
            await self._hygiene.search("tool", tools)
            raise
        self._findings.verified(CheckId.TOOLS_LIST, tools=len(tools))
        self._findings.step = None
        return tools

    async def _search_prompts_and_resources(self, server: ConnectedServer) -> None:
        """Last, so that a server which is slow to list them loses no other check."""
        self._findings.step = CheckId.TOOL_DESCRIPTION_HYGIENE
        for listing in _PROMPTS_AND_RESOURCES:
            if server.offers(listing.method.partition("/")[0]):
                first = await server.channel.call(listing.method, {}, "page")
                entries: list[Any] = []
                try:
                    if first.error_code != _METHOD_NOT_FOUND:
                        await self._read_pages(server.channel, listing, first, entries)
                finally:
                    await self._hygiene.search(listing.place, entries)
        self._hygiene.finish()

    async def _read_pages(self, channel: Channel, listing: _McpList, page: RpcResponse, entries: list[Any]) -> None:
        """Add each page to `entries`, which so holds what was read if a later page aborts the check."""
        budget = self._client.budget
        followed: set[str] = set()
        while isinstance(more := page.result.get(listing.key), list):
            self._client.credentials.redact_within(more)
            entries += more
            if len(entries) > budget.tools:
                raise CheckAborted(listing.incomplete, cause=f"too_many_{listing.place}s")
            if (cursor := page.result.get("nextCursor")) is None:
                return
            if isinstance(cursor, list | dict) or json.dumps(cursor) in followed:
                raise CheckAborted(listing.incomplete, cause="cursor")
            followed.add(json.dumps(cursor))
            if len(followed) >= budget.pages:
                raise CheckAborted(listing.incomplete, cause="too_many_pages")
            page = await channel.call(listing.method, {"cursor": cursor}, "page")
        raise CheckAborted(listing.incomplete, cause="page_refused")

    async def _call_nonexistent_tool(self, channel: Channel, tools: list[Any]) -> None:
        findings = self._findings
        findings.step = check = CheckId.ERROR_TAXONOMY
        if any(NONEXISTENT_TOOL in (tool, member(tool, "name")) for tool in tools):
            findings.unverified(check, Reason(VerdictCode.PROBE_NAME_TAKEN), ExecutionStatus.SKIPPED)
            return
        answer = await channel.call("tools/call", {"name": NONEXISTENT_TOOL, "arguments": {}})
        is_error = is_number(member(answer.error, "code")) and isinstance(member(answer.error, "message"), str)
        if answer.is_refusal:
            findings.unverified(check, answer.failure_reason)
        elif is_error or answer.result.get("isError") is True:  # The official SDKs use the second form.
            findings.verified(check, form="jsonrpc_error" if is_error else "tool_error")
        elif answer.result:
            findings.risk(check, Reason(VerdictCode.UNKNOWN_TOOL_SUCCEEDED))
        else:
            findings.risk(check, Reason(VerdictCode.ERROR_MALFORMED, {"status": answer.status}))

        if answer.needs_credentials:
            await examine_challenge(self._client, self._http.url, answer.challenges, findings)
        else:
            findings.verified(CheckId.AUTH_METADATA)
