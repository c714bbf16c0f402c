"""A service that takes alerts and heartbeats."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.servers import http_server


@contextmanager
def inbox():
    box = SimpleNamespace(status=200, messages=[])

    def respond(method, path, headers, body):
        if box.status == 200:
            box.messages.append(json.loads(body or "{}"))
        return box.status, {}, b""

    with http_server(respond) as box.http:
        box.url = box.http.replace("http", "json") + "/s3cret-path"
        yield box
