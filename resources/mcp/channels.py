"""The three ways to carry JSON-RPC to a server: stateless HTTP, HTTP with a session, and HTTP+SSE."""

import itertools
import json
from contextlib import AsyncExitStack
from typing import Any, Protocol

import anyio
import httpx

from resources.mcp.http_client import ProbeHttpClient, Purpose
from resources.mcp.reasons import CheckAborted, TransportCode
from resources.mcp.urls import origin
from resources.mcp.wire import EventStream, Message, RpcResponse, StreamEnded, read_answer, response_in_event

_POST = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_LISTEN = {"Accept": "text/event-stream"}
_META = "io.modelcontextprotocol/"


class Channel(Protocol):
    async def call(self, method: str, params: Message, purpose: Purpose = "protocol") -> RpcResponse: ...


class HttpChannel:
    """Streamable HTTP. The revision that the handshake settles on decides which headers are sent."""

    def __init__(self, client: ProbeHttpClient, client_info: Message) -> None:
        self.client_info = client_info
        self.revision: str | None = None
        self.is_stateless = False
        self._client = client
        self.url = client.url
        self._ids = itertools.count(1)
        self._session: dict[str, str] = {}

    async def call(self, method: str, params: Message, purpose: Purpose = "protocol") -> RpcResponse:
        request_id = next(self._ids)
        headers = _POST | self._headers()
        if self.is_stateless:
            headers |= {"Mcp-Method": method} | ({"Mcp-Name": params["name"]} if "name" in params else {})
            meta = {"protocolVersion": self.revision, "clientCapabilities": {}, "clientInfo": self.client_info}
            params = params | {"_meta": {_META + name: value for name, value in meta.items()}}
        body = _encode(id=request_id, method=method, params=params)
        try:
            async with self._client.request("POST", self.url, headers, body, purpose) as reply:
                self.url = reply.url
                sessions = reply.headers.get_list("mcp-session-id")
                if method == "initialize" and reply.is_success and any(sessions[:1]):
                    self._session = {"Mcp-Session-Id": sessions[0]}
                return await read_answer(reply, request_id, self._answer)
        except StreamEnded as ended:
            return await self._resume(ended, request_id)

    async def notify(self, method: str) -> RpcResponse:
        async with self._client.request("POST", self.url, _POST | self._headers(), _encode(method=method)) as reply:
            return RpcResponse.without_body(reply)

    async def end_session(self) -> None:
        if self._session and not self._client.is_rate_limited:
            async with self._client.request("DELETE", self.url, self._headers(), purpose="closing"):
                pass

    async def _resume(self, ended: StreamEnded, request_id: int) -> RpcResponse:
        """From 2025-11-25 a server may drop a stream and send the rest when asked. The request budget ends the loop."""
        last_id, pause = ended.last_id, ended.retry_seconds
        while last_id and last_id.isprintable() and not self.is_stateless:
            await anyio.sleep(min(pause, self._client.budget.seconds))
            headers = _LISTEN | self._headers() | {"Last-Event-ID": last_id}
            try:
                async with self._client.request("GET", self.url, headers) as reply:
                    if not reply.is_success:
                        break
                    return await read_answer(reply, request_id, self._answer)
            except StreamEnded as again:
                last_id, pause = again.last_id or last_id, again.retry_seconds or pause
        raise ended

    async def _answer(self, request: Message) -> None:
        await self._client.answer(self.url, _POST | self._headers(), _answer_to(request))

    def _headers(self) -> dict[str, str]:
        return self._session | ({"MCP-Protocol-Version": self.revision} if self.revision else {})


class SseChannel:
    """HTTP+SSE: requests go to an endpoint that the server names, and responses come back on one open stream."""

    def __init__(self, client: ProbeHttpClient, events: EventStream, endpoint: httpx.URL) -> None:
        self.revision: str | None = None
        self._client = client
        self._events = events
        self._endpoint = endpoint
        self._ids = itertools.count(1)

    @classmethod
    async def open(cls, client: ProbeHttpClient, url: httpx.URL, streams: AsyncExitStack) -> "SseChannel | RpcResponse":
        """A channel that lasts until `streams` is closed, or what the server answered instead."""
        reply = await streams.enter_async_context(client.request("GET", url, _LISTEN))
        if reply.is_success and "html" not in reply.headers.get("content-type", ""):
            events = EventStream(reply)
            while event := await events.next():
                if event.type == "endpoint":
                    endpoint = client.resolve_target(reply.url, event.data.decode(errors="replace").strip())
                    if origin(endpoint) != origin(reply.url):
                        raise CheckAborted(TransportCode.SSE_ENDPOINT_REFUSED)
                    return cls(client, events, endpoint)
        return RpcResponse.without_body(reply)

    async def call(self, method: str, params: Message, purpose: Purpose = "protocol") -> RpcResponse:
        request_id = next(self._ids)
        receipt = await self._post(_encode(id=request_id, method=method, params=params), purpose, request_id)
        if receipt.message or not receipt.is_success:
            return receipt
        while event := await self._events.next():
            response = await response_in_event(event, request_id, self._answer)
            # The stream is shared, so after the handshake an error without our id may be about our notification.
            if response and (response.get("id") in (request_id, str(request_id)) or method == "initialize"):
                return RpcResponse(receipt.status, response)
        raise CheckAborted(TransportCode.REPLY_BROKEN)

    async def notify(self, method: str) -> RpcResponse:
        return await self._post(_encode(method=method), "protocol")

    async def _post(self, body: bytes, purpose: Purpose, request_id: int | None = None) -> RpcResponse:
        async with self._client.request("POST", self._endpoint, self._headers(), body, purpose) as reply:
            self._endpoint = reply.url
            if request_id and "json" in reply.headers.get("content-type", ""):  # Some answer here, not on the stream.
                return await read_answer(reply, request_id, self._answer)
            return RpcResponse.without_body(reply)

    async def _answer(self, request: Message) -> None:
        await self._client.answer(self._endpoint, self._headers(), _answer_to(request))

    def _headers(self) -> dict[str, str]:
        return _POST | ({"MCP-Protocol-Version": self.revision} if self.revision else {})


def _answer_to(request: Message) -> bytes:
    """We declare no capability, so `ping` is the one request that we can grant."""
    if request["method"] == "ping":
        return _encode(id=request["id"], result={})
    return _encode(id=request["id"], error={"code": -32601, "message": "Method not found"})


def _encode(**fields: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **fields}, separators=(",", ":")).encode()
