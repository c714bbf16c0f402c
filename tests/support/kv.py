"""A stand-in for KV's REST API, with what workerd's lacks: stale reads, and short or empty pages."""

import base64
import json
from collections import Counter
from contextlib import contextmanager
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.servers import http_server


class LaggingPairs:
    """Each write is kept with its time. `choose` picks what a read shows, from the states of the last `lag` ms."""

    def __init__(self, clock):
        self.clock, self.writes = clock, {}
        self.lag, self.choose = 0, lambda states: states[0]

    def write(self, key, state):
        """None deletes."""
        self.writes.setdefault(key, []).append((self.clock(), state))

    def read(self, key):
        writes, horizon = self.writes.get(key, []), self.clock() - self.lag
        settled = [None, *(state for at, state in writes if at <= horizon)][-1]
        return self.choose([settled, *(state for at, state in writes if at > horizon)])

    def present(self, prefix):
        found = ((key, self.read(key)) for key in sorted(self.writes) if key.startswith(prefix))
        return {key: state for key, state in found if state}


class KvServer:
    def __init__(self, clock):
        self.pairs, self.clock, self.url = LaggingPairs(clock), clock, None
        self.requests = Counter()
        self.page_sizes = []  # Of each listing's first pages.
        self.most_bytes = 25_000_000
        self.interfere = lambda route: None  # May return a reply in place of the real one.

    def put(self, key, value="", **rest):
        value = value if isinstance(value, str | bytes) else json.dumps(value)
        self.pairs.write(key, {"value": value if isinstance(value, bytes) else value.encode(), **rest})

    def delete(self, *keys):
        for key in keys:
            self.pairs.write(key, None)

    def respond(self, method, path, headers, body):
        address = urlsplit(path)
        route, _, key = address.path.partition("/namespaces/ns/")[2].partition("values/")
        self.requests[route := route or "values"] += 1
        if reply := self.interfere(route):
            return reply
        if route == "keys":
            return self._keys(**dict(parse_qsl(address.query)))
        if route == "values":
            state = self._live(unquote(key))
            return (200, {}, state["value"]) if state else failure(404, 10009)
        return {"bulk/get": self._get, "bulk": self._put, "bulk/delete": self._delete}[route](json.loads(body))

    def _live(self, key):
        state = self.pairs.read(key)
        return state if state and state.get("expiration", float("inf")) * 1000 > self.clock() else None

    def _keys(self, limit, prefix="", cursor="0:"):
        page, _, after = cursor.partition(":")
        size = [*self.page_sizes[int(page) :], int(limit)][0]
        found = {k: s for k, s in self.pairs.present(prefix).items() if k > after and self._live(k)}
        names = list(found)[:size]
        keys = [{"name": name} | {f: v for f, v in found[name].items() if f != "value"} for name in names]
        cursor = f"{int(page) + 1}:{[after, *names][-1]}" if len(found) > size else ""
        return success(keys, result_info={"count": len(keys), "cursor": cursor})

    def _get(self, asked):
        if len(asked["keys"]) > 100:
            return failure(400, 10001)
        states = {key: self._live(key) for key in asked["keys"]}
        if sum(len(state["value"]) for state in states.values() if state) > self.most_bytes:
            return failure(413, 10024)
        values = {
            key: state and {"metadata": None} | state | {"value": state["value"].decode(errors="replace")}
            for key, state in states.items()
        }
        return success({"values": values})

    def _put(self, pairs):
        for pair in pairs:
            value = pair.pop("value")
            self.put(pair.pop("key"), base64.b64decode(value) if pair.pop("base64", False) else value, **pair)
        return success({"unsuccessful_keys": []})

    def _delete(self, keys):
        self.delete(*keys)
        return success({"unsuccessful_keys": []})


def success(result, **rest):
    return 200, {}, json.dumps({"success": True, "errors": [], "result": result, **rest}).encode()


def failure(status, code):
    return status, {}, json.dumps({"success": False, "errors": [{"code": code, "message": "about a key"}]}).encode()


@contextmanager
def kv_server(clock):
    server = KvServer(clock)
    with http_server(server.respond) as url:
        server.url = f"{url}/storage/kv/namespaces/ns"
        yield server
