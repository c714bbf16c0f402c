"""The UI's login. The token is in the printed link; a browser trades it for a cookie, and a script sends it as is."""

import hashlib
import hmac
import re
import secrets
from pathlib import Path
from urllib.parse import quote, urlencode

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response

from resources.errors import UsageError

TOKEN_FILE = "ui-token"
_COOKIE_SECONDS = 30 * 24 * 3600
_PAGE = Path(__file__).with_name("login.html")


def stored_token(home: Path) -> str:
    """Made at the first start and kept, so that a restart logs nobody out."""
    file = home / TOKEN_FILE
    if not file.exists() or not file.stat().st_size:
        file.touch(mode=0o600)
        file.write_text(f"{secrets.token_hex(24)}\n", "ascii")
    token = file.read_text("ascii", errors="replace").strip()
    if not re.fullmatch(r"[\w-]{32,}", token, re.ASCII):
        raise UsageError(f"{file} must hold a token of at least 32 letters and digits. Delete it to get a new one.")
    return token


class Login:
    def __init__(self, token: str) -> None:
        self._token = token
        # A browser sends a host's cookies to all of its ports, so two servers need two names.
        self._cookie_name = f"edgekeeper-{self._derived('name')[:12]}"
        self._cookie_value = self._derived("value")

    def challenge(self, request: HTTPConnection) -> Response | None:
        """What to answer in place of the page, or None if the request is logged in."""
        offered = request.query_params.get("token") if request.scope.get("method") == "GET" else None
        if offered is not None and _same(offered.strip(), self._token):
            return self._log_in(request)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and _same(bearer, self._token)
        if has_token or _same(request.cookies.get(self._cookie_name, ""), self._cookie_value):
            return None
        problem = "" if offered is None else "That is not this server's token."
        headers = {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(_PAGE.read_text("utf-8").replace("{problem}", problem), 401, headers)
        advice = f"Send `Authorization: Bearer TOKEN`, with the token from the file {TOKEN_FILE} in the home folder.\n"
        return Response(advice, 401, headers, "text/plain")

    def _log_in(self, request: HTTPConnection) -> Response:
        """Sets the cookie, and takes the token out of the address bar."""
        rest = urlencode([(name, value) for name, value in request.query_params.multi_items() if name != "token"])
        path = "/" + quote(request.scope["path"].lstrip("/"))  # Two slashes would name another host.
        response = RedirectResponse(f"{path}?{rest}" if rest else path, 303, {"Cache-Control": "no-store"})
        is_secure = request.scope["scheme"] == "https"
        # Lax, so that a link in an alert opens logged in.
        response.set_cookie(
            self._cookie_name, self._cookie_value, _COOKIE_SECONDS, secure=is_secure, httponly=True, samesite="lax"
        )
        return response

    def _derived(self, purpose: str) -> str:
        return hmac.new(self._token.encode(), purpose.encode(), hashlib.sha256).hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
