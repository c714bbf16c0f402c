"""A stand-in for a Cloudflare Queue with a pull consumer, and for the R2 events that are sent to it.

Delivery is at least once and in no order, a lease runs out, and a message is dropped after its last retry.
"""

import base64
import json
import random
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice

from resources.clock import to_iso
from tests.support.servers import http_server

ALL_ACTIONS = ["PutObject", "CopyObject", "CompleteMultipartUpload", "DeleteObject", "LifecycleDeletion"]


@dataclass
class Message:
    id: int
    body: str
    sent_at: int
    attempts: int = 0
    leased_until: int = 0


class QueueServer:
    def __init__(self, clock, bucket):
        self.clock, self.bucket, self.url = clock, bucket, None
        self.consumers = ["http_pull"]
        self.rules = {"changes": [{"actions": ALL_ACTIONS}]}  # By queue name. This queue is `changes`.
        self.max_retries = 3
        self.lost = self.repeated = self.delayed = 0.0  # The share of events that meet each fault.
        self.interfere = lambda route: None  # May return a status to fail with, or "lose" to lose the reply.
        self.requests, self.dropped = Counter(), []
        self.waits = []  # Of each message, the milliseconds until it was acknowledged.
        self._ready, self._leased = {}, {}
        self._random, self._ids, self._lock = random.Random(1), count(), threading.Lock()

    def __len__(self):
        return len(self._ready) + len(self._leased)

    def notify(self, *keys, action="PutObject", bucket=None):
        for key in keys:
            described = {"size": 1, "eTag": "0" * 32} if action == "PutObject" else {}
            event = {"account": "a", "action": action, "bucket": bucket or self.bucket}
            text = json.dumps(event | {"object": {"key": key, **described}, "eventTime": to_iso(self.clock())})
            for _ in range(0 if self._happens(self.lost) else 1 + self._happens(self.repeated)):
                self.send(text if self._happens(0.5) else base64.b64encode(text.encode()).decode())

    def send(self, body):
        with self._lock:
            message = Message(next(self._ids), body, self.clock())
            self._ready[message.id] = message

    def respond(self, method, path, headers, body):
        route = path.rpartition("/")[2]
        self.requests[route] += 1
        if (fault := self.interfere(route)) and fault != "lose":
            return _failure(fault, "Something went wrong")
        is_ours = path.startswith("/accounts/a/queues/q1") or f"/r2/{self.bucket}/" in path
        if not is_ours:
            return _failure(404, "Queue does not exist")
        if route in ("pull", "ack") and self.consumers != ["http_pull"]:
            return _failure(405, "messages cannot be pulled unless http_pull mode is enabled")
        with self._lock:
            result = getattr(self, f"_{route}")(**json.loads(body or "{}"))
        envelope = {"success": True, "errors": [], "messages": [], "result": result}
        return None if fault else (200, {}, json.dumps(envelope).encode())

    def _happens(self, share):
        return self._random.random() < share

    def _pull(self, batch_size=5, visibility_timeout_ms=30_000):
        assert 1 <= batch_size <= 100
        for message in [message for message in self._leased.values() if message.leased_until <= self.clock()]:
            self._retry(message.id)
        backlog, taken = len(self), []
        for number in list(islice(self._ready, batch_size)):
            message = self._ready.pop(number)
            if self._happens(self.delayed):
                self._ready[number] = message
                continue
            message.attempts, message.leased_until = message.attempts + 1, self.clock() + visibility_timeout_ms
            self._leased[number] = message
            taken.append(_shown(message) | {"lease_id": f"{number}.{message.attempts}"})
        return {"messages": taken, "message_backlog_count": backlog}

    def _ack(self, acks=(), retries=()):
        for number in map(_number, acks):  # Also after the lease has run out.
            if message := self._leased.pop(number, None) or self._ready.pop(number, None):
                self.waits.append(self.clock() - message.sent_at)
        for number in map(_number, retries):
            self._retry(number)
        return {"ackCount": len(acks), "retryCount": len(retries), "warnings": {}}

    def _retry(self, number):
        if (message := self._leased.pop(number, None)) and message.attempts > self.max_retries:
            self.dropped.append(message)
        elif message:
            self._ready[number] = message

    def _peek(self, batch_size=5):
        return {"messages": list(map(_shown, islice(self._ready.values(), batch_size)))}

    def _q1(self):
        return {"queue_id": "q1", "queue_name": "changes", "consumers": [{"type": kind} for kind in self.consumers]}

    def _configuration(self):
        queues = [
            {"queueId": "q1" if name == "changes" else name, "queueName": name, "rules": rules}
            for name, rules in self.rules.items()
        ]
        return {"bucketName": self.bucket, "queues": queues}


def _shown(message):
    described = {"timestamp_ms": message.sent_at, "attempts": message.attempts}
    return {"id": f"{message.id:x}", "body": message.body, **described, "metadata": {"CF-Content-Type": "json"}}


def _number(lease):
    return int(lease["lease_id"].partition(".")[0])


def _failure(status, message):
    return status, {}, json.dumps({"success": False, "errors": [{"code": 10000, "message": message}]}).encode()


@contextmanager
def queue_server(clock, bucket="app"):
    server = QueueServer(clock, bucket)
    with http_server(server.respond) as url:
        server.url = f"{url}/accounts/a/queues/q1"
        yield server
