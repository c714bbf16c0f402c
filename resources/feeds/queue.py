"""R2's event notifications, pulled from a Cloudflare Queue over REST."""

import base64
import json
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import httpx
import tenacity

from resources.cloudflare import Endpoint
from resources.errors import UsageError
from resources.feeds.base import ChangeFeed, Events, FeedError
from resources.http import client_for
from resources.settings import setting_name

_BATCH = 100  # The most that one pull gives.
_VISIBILITY_MS = 30_000  # A killed follower's events come again after this. A late acknowledgement still counts.
_REQUESTS_AT_ONCE = 8
_MAX_KEY_BYTES = 1024


class NotificationRule(NamedTuple):
    queue: str  # Its name.
    is_ours: bool
    actions: frozenset[str]
    prefix: str
    suffix: str


class QueueFeed(ChangeFeed):
    """Pulls and acknowledgements do not count toward Cloudflare's request limit. The other calls do."""

    poll_seconds = 0.4
    has_memory = True

    def __init__(self, endpoint: Endpoint, bucket: str | None, timeout: float) -> None:
        """With no `bucket`, as for a folder, each event is taken to be about ours."""
        self._account, _, self._id = endpoint.url.rpartition("/queues/")
        self.description, self._bucket, self._budget = f"queue {self._id}", bucket, endpoint.budget
        headers = {"Authorization": f"Bearer {endpoint.token}"} if endpoint.token else {}
        self._client = client_for(endpoint.url, headers=headers, timeout=timeout)
        self._url, self._pool = endpoint.url, ThreadPoolExecutor(_REQUESTS_AT_ONCE)

    def pull(self, limit: int) -> Events:
        events = Events()
        is_more = self._take(events, self._pull_batch())
        while is_more and events.count < limit:
            batches = math.ceil(min(max(events.backlog, 1), limit - events.count) / _BATCH)
            pulls = [self._pool.submit(self._pull_batch) for _ in range(min(batches, _REQUESTS_AT_ONCE))]
            taken = [not pull.exception() and self._take(events, pull.result()) for pull in pulls]
            is_more = all(taken)  # After a failure, those in hand go first.
        return events

    def acknowledge(self, events: Events) -> None:
        self._settle(events, lambda leases: {"acks": leases, "retries": []})

    def give_back(self, events: Events) -> None:
        self._settle(events, lambda leases: {"acks": [], "retries": leases})

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._client.close()

    def name_and_consumers(self) -> tuple[str, list[str]]:
        """A consumer is given by its type: `http_pull` or `worker`."""
        self._budget.spend()
        queue = self._call("GET", self._url)
        return str(queue.get("queue_name")), [str(each.get("type")) for each in queue.get("consumers") or ()]

    def peek(self) -> None:
        """Reads as a pull does, and takes nothing."""
        self._budget.spend()
        self._call("POST", f"{self._url}/messages/peek", {"batch_size": 1})

    def rules(self, bucket: str, jurisdiction: str | None) -> list[NotificationRule]:
        """The bucket's, for any queue."""
        self._budget.spend()
        url = f"{self._account}/event_notifications/r2/{bucket}/configuration"
        headers = {"cf-r2-jurisdiction": jurisdiction} if jurisdiction else {}
        return [
            NotificationRule(
                str(queue.get("queueName")),
                str(queue.get("queueId")).replace("-", "") == self._id.replace("-", ""),
                frozenset(rule.get("actions") or ()),
                rule.get("prefix") or "",
                rule.get("suffix") or "",
            )
            for queue in self._call("GET", url, headers=headers, may_be_absent=True).get("queues") or ()
            for rule in queue.get("rules") or ()
        ]

    def _pull_batch(self) -> dict[str, Any]:
        asked = {"batch_size": _BATCH, "visibility_timeout_ms": _VISIBILITY_MS}
        return self._call("POST", f"{self._url}/messages/pull", asked)

    def _take(self, events: Events, pulled: dict[str, Any]) -> bool:
        """Returns whether there may be more."""
        messages = [message for message in pulled.get("messages") or () if isinstance(message, dict)]
        for message in messages:
            key, sent_at = self._key_in(message.get("body")), message.get("timestamp_ms")
            events.keys.update([key] if key else [])
            events.ignored += not key
            events.receipts += [lease] if (lease := message.get("lease_id")) else []
            if isinstance(sent_at, int):
                events.oldest_at = min(sent_at, events.oldest_at or sent_at)
        events.count += len(messages)
        backlog = pulled.get("message_backlog_count")  # With the messages that are leased.
        events.backlog = max(0, backlog - events.count) if isinstance(backlog, int) else 0
        return len(messages) == _BATCH or bool(messages and events.backlog)

    def _key_in(self, body: Any) -> str | None:
        """Cloudflare documents a JSON body both as it is and in base64."""
        with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
            event = json.loads(body if body.lstrip().startswith("{") else base64.b64decode(body))
            key = event["object"]["key"]
            if self._bucket in (None, event["bucket"]) and len(key.encode()) <= _MAX_KEY_BYTES:
                return str(key)
        return None

    def _settle(self, events: Events, body: Callable[[Sequence[dict[str, str]]], dict[str, Any]]) -> None:
        leases = [{"lease_id": lease} for lease in events.receipts]
        bodies = [body(leases[start : start + _BATCH]) for start in range(0, len(leases), _BATCH)]
        retrying = tenacity.retry(
            retry=tenacity.retry_if_exception_type(FeedError),
            wait=tenacity.wait_exponential(multiplier=0.1),
            stop=tenacity.stop_after_attempt(3),
            reraise=True,
        )
        list(self._pool.map(partial(retrying(self._call), "POST", f"{self._url}/messages/ack"), bodies))

    def _call(
        self,
        method: str,
        url: str,
        body: Any = None,
        *,
        headers: dict[str, str] | None = None,
        may_be_absent: bool = False,
    ) -> dict[str, Any]:
        try:
            response = self._client.request(method, url, json=body, headers=headers)
        except httpx.HTTPError as error:
            raise FeedError(f"The queue did not answer: {type(error).__name__}.") from None
        status, message = response.status_code, "the reply is not Cloudflare's"
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            if (envelope := response.json()).get("success") and response.is_success:
                return dict(envelope.get("result") or {})
            message = "; ".join(str(error["message"]) for error in envelope["errors"]).rstrip(".")
        said = f"The queue: {message} (HTTP {status})."
        if status == 404 and may_be_absent:
            return {}
        if status in (401, 403):
            permission = "Queues Edit" if url.startswith(self._url) else "Workers R2 Storage Read"
            raise UsageError(f"{said} Give CLOUDFLARE_API_TOKEN the {permission} permission on this account.")
        if status == 404:
            raise UsageError(f"{said} {setting_name('follow.queue')} takes the id that `wrangler queues list` shows.")
        if status in (400, 405):
            raise UsageError(f"{said} `edgekeeper doctor` says what the queue lacks.")
        raise FeedError(said)
