"""What we say to a server, in order: the handshake, the tool list, and one call to a tool that does not exist."""

import json
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio

from assets.fleet.probe.auth import examine_challenge
from assets.fleet.probe.findings import ProbeFindings
from assets.fleet.probe.handshake import ConnectedServer, Handshake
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


class ProbeSequence:
    def __init__(self, client: ProbeHttpClient, findings: ProbeFindings, baseline: Baseline | None) -> None:
        self._client = client
        self._findings = findings
        self._baseline = baseline
        self._http = HttpChannel(client, CLIENT_INFO)

    async def run(self) -> None:
        """Fill in the findings, or as many as come before a `CheckAborted`."""
        async with AsyncExitStack() as streams:
            outcome = await Handshake(self._client, self._http, streams, self._findings).perform()
            if isinstance(outcome, RpcResponse):
                await self._refused(CheckId.DISCOVERY_HANDSHAKE, outcome)
            elif (tools := await self._list_tools(outcome)) is not None:
                self._findings.step = None
                self._findings.add_tool_findings(
                    await ToolListChecks(tools, self._client.budget).of_whole_list(self._baseline)
                )
                await self._call_nonexistent_tool(outcome.channel, tools)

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

    async def _list_tools(self, server: ConnectedServer) -> list[Any] | None:
        """Every page, or None."""
        self._findings.step = CheckId.TOOLS_LIST
        # Servers that forget to declare their tools exist, so all are asked.
        first = await server.channel.call("tools/list", {})
        tools = first.result.get("tools")
        if not isinstance(tools, list):
            if server.offers("tools") or first.is_refusal:
                await self._refused(CheckId.TOOLS_LIST, first)
                return None
            self._findings.step = None
            raise CheckAborted(VerdictCode.NO_TOOLS_CAPABILITY)

        self._findings.verified(CheckId.TOOLS_LIST)
        try:
            await self._read_later_pages(server.channel, first.result.get("nextCursor"), tools)
        except CheckAborted as aborted:
            self._findings.stop_reason = aborted.reason
            self._client.credentials.redact_within(tools)
            self._findings.add_tool_findings(await ToolListChecks(tools, self._client.budget).of_partial_list())
            raise
        self._findings.verified(CheckId.TOOLS_LIST, tools=len(tools))
        self._client.credentials.redact_within(tools)
        return tools

    async def _read_later_pages(self, channel: Channel, cursor: Any, tools: list[Any]) -> None:
        budget = self._client.budget
        followed: set[str] = set()
        while len(tools) <= budget.tools:
            if cursor is None:
                return
            if isinstance(cursor, list | dict) or json.dumps(cursor) in followed:
                raise CheckAborted(VerdictCode.LIST_INCOMPLETE, cause="cursor")
            followed.add(json.dumps(cursor))
            if len(followed) >= budget.pages:
                raise CheckAborted(VerdictCode.LIST_INCOMPLETE, cause="too_many_pages")
            page = (await channel.call("tools/list", {"cursor": cursor}, "page")).result
            if not isinstance(page.get("tools"), list):
                raise CheckAborted(VerdictCode.LIST_INCOMPLETE, cause="page_refused")
            tools += page["tools"]
            cursor = page.get("nextCursor")
        raise CheckAborted(VerdictCode.LIST_INCOMPLETE, cause="too_many_tools")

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
