"""D1 through its `/raw` REST endpoint: Cloudflare's own, `wrangler dev`'s or a proxy's."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import httpx
import tenacity

from resources.cloudflare import CLOUDFLARE_API
from resources.database.base import ROW_REFUSED, Database, Result, TooMuchWorkError
from resources.database.budget import RequestBudget
from resources.database.integers import exact_value
from resources.database.statements import Compiled, to_json
from resources.errors import DatabaseError, EdgekeeperError, RowRefusedError, TransientDatabaseError, UsageError
from resources.http import client_for
from resources.settings import setting_name

# Cloudflare gives SQL errors and passing faults one code, and workerd answers both with 500: only the message tells.
_PERMANENT = re.compile(r"SQLITE_(?!BUSY)|maximum DB size|storage limit|daily row|free tier", re.I)
_PASSING = re.compile(
    "code was updated|internal error|connection lost|transient issue|client disconnected|overloaded|SQLITE_BUSY", re.I
)
_TOO_MUCH = re.compile("exceeded timeout|exceeded its (memory|CPU time) limit", re.I)
_THROTTLED = {971, 7429, 10429}
_BLOCKED = re.compile("Currently processing a long-running", re.I)  # An export or an import.
_BLOCKED_SECONDS, _BLOCKED_POLL_SECONDS = 15 * 60, 15


class _BlockedError(DatabaseError):
    """D1 has refused the request whole, so none of it was applied."""


class D1Database(Database):
    is_metered = True

    def __init__(
        self,
        name: str,
        url: str,
        *,
        token: str | None,
        budget: RequestBudget,
        timeout: float,
        progress: Callable[[str], None],
    ) -> None:
        self.name = name
        self.rounds_integers = name != "ops"  # Ours holds none that large.
        self.is_cloudflare = url.startswith(CLOUDFLARE_API)
        address = httpx.URL(url)
        self.identity = f"d1://{url.rpartition('/')[2]}" if self.is_cloudflare else str(address.copy_with(userinfo=b""))
        self._budget, self._progress = budget, progress
        headers = {"Authorization": f"Bearer {token}"} if self.is_cloudflare else {}
        self._client = client_for(url, base_url=address, headers=headers, timeout=timeout)

    def send(self, statements: Sequence[Compiled]) -> list[Result]:
        return [
            Result(
                reply["results"]["columns"],
                [tuple(map(exact_value, row)) for row in reply["results"]["rows"]],
                reply["meta"].get("rows_read"),
            )
            for reply in self._raw(statements)
        ]

    def size(self) -> int:
        return int(self.retrying()(self._raw, [Compiled("SELECT 1", [])])[0]["meta"]["size_after"])

    def bookmark(self) -> str | None:
        if not self.is_cloudflare:
            return None
        return str(self.retrying()(self._call, "GET", "time_travel/bookmark")["bookmark"])

    def close(self) -> None:
        self._client.close()

    def _raw(self, statements: Sequence[Compiled]) -> list[dict[str, Any]]:
        batch = [statement._asdict() for statement in statements]
        replies = self._call("POST", "raw", to_json(batch[0] if len(batch) == 1 else {"batch": batch}))
        if not isinstance(replies, list) or len(replies) != len(batch) or not all(r.get("success") for r in replies):
            raise TransientDatabaseError(f"Database {self.name} did not answer every statement of a batch.")
        for reply in replies:
            reply["results"] = reply.get("results") or {"columns": [], "rows": []}
        return replies

    def _call(self, method: str, path: str, body: str | None = None) -> Any:
        def tell(state: tenacity.RetryCallState) -> None:
            if state.attempt_number == 1:
                minutes = _BLOCKED_SECONDS // 60
                self._progress(f"Database {self.name} is being exported or imported. Waiting up to {minutes} minutes.")

        waiting = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_BlockedError),
            wait=tenacity.wait_exponential(multiplier=self.first_retry_seconds, max=_BLOCKED_POLL_SECONDS),
            stop=tenacity.stop_after_delay(_BLOCKED_SECONDS),
            before_sleep=tell,
            reraise=True,
        )
        return waiting(self._request, method, path, body)

    def _request(self, method: str, path: str, body: str | None) -> Any:
        self._budget.spend(self._progress)
        self.metered_requests += 1
        try:
            response = self._client.request(method, path, content=body, headers={"Content-Type": "application/json"})
        except httpx.HTTPError as error:
            cause = f"{type(error).__name__}: {error}"
            raise TransientDatabaseError(f"Database {self.name} ({self.identity}) did not answer: {cause}.") from None
        self._budget.obey(response.headers)
        try:
            envelope = dict(response.json())
        except (ValueError, TypeError):
            envelope = {"errors": [{"message": "the reply is not D1's"}]}
        if response.is_success and envelope.get("success"):
            return envelope["result"]
        raise self._failure(response.status_code, envelope.get("errors") or [])

    def _failure(self, status: int, errors: list[dict[str, Any]]) -> EdgekeeperError:
        codes = {error.get("code") for error in errors}
        message = "; ".join(str(error.get("message")) for error in errors)
        said = f"Database {self.name}: {message.rstrip('.')} (HTTP {status})."
        if status == 403 or 7403 in codes:
            return UsageError(f"{said} Give CLOUDFLARE_API_TOKEN the D1 Edit permission on this account.")
        if status == 401 or (10000 in codes and status < 500):  # workerd gives its own faults that code.
            return UsageError(f"{said} The token was refused: check CLOUDFLARE_API_TOKEN.")
        if status == 404 or 7404 in codes:
            return UsageError(f"{said} No such database: check {setting_name(f'db.{self.name}')}.")
        if ROW_REFUSED.search(message):
            return RowRefusedError(said, message.removeprefix("D1_ERROR: ").partition(": SQLITE_")[0])
        if _BLOCKED.search(message):
            return _BlockedError(f"{said} Try again when it has ended.")
        if status == 504:
            return TooMuchWorkError(f"Database {self.name} did not finish a request within D1's 30 seconds (HTTP 504).")
        if _TOO_MUCH.search(message):
            return TooMuchWorkError(said)
        is_passing = status in (408, 429) or status >= 500 or codes & _THROTTLED or _PASSING.search(message)
        return TransientDatabaseError(said) if is_passing and not _PERMANENT.search(message) else DatabaseError(said)
