"""Checks every HTTP request and WebSocket before Dagster sees it.

Any page that an operator visits can make their browser send requests to 127.0.0.1, with the login's cookie. Dagster
would launch a job for each of them, so these checks hold with or without the login.
"""

import re

import httpx
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestration.web.login import Login

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # Any port: an SSH tunnel has its own.
_PORT = re.compile(r":\d+$")
_NO_FRAMING = [(b"x-frame-options", b"DENY"), (b"content-security-policy", b"frame-ancestors 'none'")]


class RequestGuard:
    """ASGI middleware. `public_url` is where a reverse proxy serves the UI."""

    def __init__(self, app: ASGIApp, login: Login | None, public_url: str | None = None) -> None:
        self._app, self._login = app, login
        self._public = httpx.URL(public_url) if public_url else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_NO_FRAMING]
            await send(message)

        request = HTTPConnection(scope)
        answer = (
            self._foreign_host(request)
            or self._foreign_page(request)
            or _unsafe_form(request)
            or (self._login.challenge(request) if self._login else None)
        )
        if answer is None:
            await self._app(scope, receive, send_unframed)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # Before the handshake, this is a 403.
        else:
            await answer(scope, receive, send_unframed)

    def _foreign_host(self, request: HTTPConnection) -> Response | None:
        """A site can point its own name at 127.0.0.1, and the browser then lets its pages read our answers."""
        host = request.headers.get("host", "").lower()
        is_public = self._public and _PORT.sub("", host) == _PORT.sub("", self._public.netloc.decode())
        if _LOOPBACK.fullmatch(host) or is_public:
            return None
        return _refusal(403, "This server does not answer to that host name. Behind a proxy, set ui.url to it.")

    def _foreign_page(self, request: HTTPConnection) -> Response | None:
        headers = request.headers
        if (origin := headers.get("origin")) is not None:
            is_ours = origin.lower() in self._own_origins(headers["host"].lower())
        else:  # Images, scripts and frames come without an Origin. A link from elsewhere may be followed.
            is_link = request.scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
            is_ours = is_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if is_ours:
            return None
        return _refusal(403, "That request came from another site's page. Behind a proxy, set ui.url to its address.")

    def _own_origins(self, host: str) -> list[str]:
        direct = [f"http://{host}"] if _LOOPBACK.fullmatch(host) else []
        return [*direct, f"{self._public.scheme}://{self._public.netloc.decode()}"] if self._public else direct


def _unsafe_form(request: HTTPConnection) -> Response | None:
    """Only JSON in a body may change anything: a browser sends that to no other site without asking it first."""
    match request.scope.get("method"):
        case None:  # A WebSocket always carries its page's Origin.
            return None
        case "GET" | "HEAD":
            # By prefix, because Dagster's route also matches with a line break after it.
            if request.scope["path"].startswith("/graphql") and "query" in request.query_params:
                return _refusal(405, "Send GraphQL in the body of a POST, as application/json.", Allow="POST")
        case _:
            if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
                return _refusal(415, "Send the body as application/json.")
    return None


def _refusal(status: int, reason: str, **headers: str) -> Response:
    return PlainTextResponse(f"{reason}\n", status, headers)
