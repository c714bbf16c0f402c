"""What we say to a server, in order: the handshake, the tool list, and one call to a tool that does not exist."""

import json
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio

from resources.javascript import is_number, member
from resources.mcp.auth import examine_challenge
from resources.mcp.channels import Channel, HttpChannel
from resources.mcp.findings import Findings
from resources.mcp.guest import Guest
from resources.mcp.handshake import Greeted, Handshake
from resources.mcp.inspection import Inspection
from resources.mcp.observation import Baseline, Check, Execution
from resources.mcp.reasons import Halt, Reason, Why
from resources.mcp.wire import Answer

NONEXISTENT_TOOL = "__edgekeeper_probe_nonexistent_tool__"


class Conversation:
    def __init__(self, guest: Guest, findings: Findings, baseline: Baseline | None) -> None:
        self._guest = guest
        self._findings = findings
        self._baseline = baseline
        self._http = HttpChannel(guest)

    async def hold(self) -> None:
        """Fill in the findings, or as many as come before a `Halt`."""
        async with AsyncExitStack() as streams:
            outcome = await Handshake(self._guest, self._http, streams, self._findings).perform()
            if isinstance(outcome, Answer):
                await self._refused(Check.DISCOVERY_HANDSHAKE, outcome)
            elif (tools := await self._list_tools(outcome)) is not None:
                self._findings.step = None
                self._findings.absorb(await Inspection(tools, self._guest.budget).of_whole_list(self._baseline))
                await self._call_nonexistent_tool(outcome.channel, tools)

    async def close(self) -> None:
        with anyio.move_on_after(self._guest.budget.closing_seconds), suppress(Halt):
            await self._http.end_session()

    async def _refused(self, check: Check, answer: Answer) -> None:
        if answer.challenges:
            self._findings.is_gated = True
            await examine_challenge(self._guest, self._http.url, answer.challenges, self._findings)
            return
        if answer.status == 401:
            self._findings.unverified(Check.AUTH_METADATA, answer.complaint)
        self._findings.stop_at_failure(check, answer.complaint)

    async def _list_tools(self, server: Greeted) -> list[Any] | None:
        """Every page, or None."""
        self._findings.step = Check.TOOLS_LIST
        # Servers that forget to declare their tools exist, so all are asked.
        first = await server.channel.call("tools/list", {})
        tools = first.result.get("tools")
        if not isinstance(tools, list):
            if server.offers_tools or first.status == 401:
                await self._refused(Check.TOOLS_LIST, first)
                return None
            self._findings.step = None
            raise Halt(Why.NO_TOOLS_CAPABILITY)

        self._findings.verified(Check.TOOLS_LIST)
        try:
            await self._read_later_pages(server.channel, first.result.get("nextCursor"), tools)
        except Halt as halt:
            self._findings.obstacle = halt.reason
            self._findings.absorb(await Inspection(tools, self._guest.budget).of_partial_list())
            raise
        self._findings.verified(Check.TOOLS_LIST, tools=len(tools))
        return tools

    async def _read_later_pages(self, channel: Channel, cursor: Any, tools: list[Any]) -> None:
        budget = self._guest.budget
        followed: set[str] = set()
        while len(tools) <= budget.tools:
            if cursor is None:
                return
            if isinstance(cursor, list | dict) or json.dumps(cursor) in followed:
                raise Halt(Why.LIST_INCOMPLETE, cause="cursor")
            followed.add(json.dumps(cursor))
            if len(followed) >= budget.pages:
                raise Halt(Why.LIST_INCOMPLETE, cause="too_many_pages")
            page = (await channel.call("tools/list", {"cursor": cursor}, "page")).result
            if not isinstance(page.get("tools"), list):
                raise Halt(Why.LIST_INCOMPLETE, cause="page_refused")
            tools += page["tools"]
            cursor = page.get("nextCursor")
        raise Halt(Why.LIST_INCOMPLETE, cause="too_many_tools")

    async def _call_nonexistent_tool(self, channel: Channel, tools: list[Any]) -> None:
        findings = self._findings
        findings.step = check = Check.ERROR_TAXONOMY
        if any(NONEXISTENT_TOOL in (tool, member(tool, "name")) for tool in tools):
            findings.unverified(check, Reason(Why.PROBE_NAME_TAKEN), Execution.SKIPPED)
            return
        answer = await channel.call("tools/call", {"name": NONEXISTENT_TOOL, "arguments": {}})
        is_error = is_number(member(answer.error, "code")) and isinstance(member(answer.error, "message"), str)
        if answer.status in (401, 403):
            findings.unverified(check, Reason(Why.CREDENTIAL_REQUIRED))
        elif is_error or answer.result.get("isError") is True:  # The official SDKs use the second form.
            findings.verified(check, form="jsonrpc_error" if is_error else "tool_error")
        elif answer.result:
            findings.risk(check, Reason(Why.UNKNOWN_TOOL_SUCCEEDED))
        else:
            findings.risk(check, Reason(Why.ERROR_MALFORMED, {"status": answer.status}))

        if answer.challenges:
            await examine_challenge(self._guest, self._http.url, answer.challenges, findings)
        elif answer.status == 401:
            findings.unverified(Check.AUTH_METADATA, answer.complaint)
        else:
            findings.verified(Check.AUTH_METADATA)
