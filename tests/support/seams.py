"""A test clock, and wrappers that watch and disturb the two seams."""

import re
from collections import Counter

from resources.clock import wall_clock
from resources.database.base import Database
from resources.stores.base import Store
from resources.stores.metadata import NO_METADATA


class Killed(BaseException):
    """Stands for SIGKILL: no `except Exception` handles it."""


class ManualClock:
    def __init__(self, start=None):
        self.ms = wall_clock() if start is None else start

    def __call__(self):
        return self.ms

    def advance(self, ms):
        self.ms += ms


class WatchedDatabase(Database):
    """Records each request. `before` and `after` get its statements, and may write, or raise to lose the reply."""

    first_retry_seconds = 0

    def __init__(self, inner):
        self.inner, self.name, self.identity = inner, inner.name, inner.identity
        self.rounds_integers = inner.rounds_integers
        self.requests, self.rows_returned = [], Counter()
        self.before = self.after = lambda statements: None

    def send(self, statements):
        self.before(statements)
        self.requests.append(statements)
        results = self.inner.send(statements)
        for (sql, _), result in zip(statements, results, strict=True):
            self.rows_returned[sql] += len(result.rows)
        self.after(statements)
        return results

    def statements(self, *verbs):
        return [sql for request in self.requests for sql, _ in request if sql.startswith(verbs or "")]

    def rows_read(self, table):
        return sum(rows for sql, rows in self.rows_returned.items() if re.search(rf'FROM "?{table}\b', sql))

    def writes(self):
        return self.statements("INSERT", "UPDATE", "DELETE", "REPLACE")

    def size(self):
        return self.inner.size()

    def close(self):
        self.inner.close()


class WatchedBucket(Store):
    """Counts calls. `before` gets each call's name and keys; keys in `broken` are read as that error."""

    def __init__(self, inner):
        self.inner, self.identity, self.traits = inner, inner.identity, inner.traits
        self.calls = Counter()
        self.listed, self.fetched = [], []
        self.broken = {}
        self.before = lambda call, keys: None
        self.after_write = lambda key: None

    def _record(self, call, keys):
        self.before(call, keys)
        self.calls[call] += 1 if call == "delete" else len(keys)

    def scan(self, prefixes, on_page):
        self._record("list", prefixes := list(prefixes))
        self.listed += prefixes
        self.inner.scan(prefixes, on_page)

    def scan_level(self, prefix, on_page):
        self._record("children", [prefix])
        return self.inner.scan_level(prefix, on_page)

    def read_many(self, keys, on_read):
        self._record("get", keys)
        self.fetched += keys
        self.inner.read_many(keys, lambda key, outcome: on_read(key, self.broken.get(key, outcome)))

    def describe_many(self, keys, on_read):
        self._record("head", keys)
        self.inner.describe_many(keys, lambda key, outcome: on_read(key, self.broken.get(key, outcome)))

    def etag(self, listed):
        return self.inner.etag(listed)

    def put(self, key, body, metadata=NO_METADATA):
        self._record("put", [key])
        return self.inner.put(key, body, metadata)

    def replace(self, write):
        self._record("put" if write.after else "delete", [write.key])
        etag = self.inner.replace(write)
        self.after_write(write.key)
        return etag

    def write_many(self, writes):
        return super().write_many(writes) if self.traits.takes_conditions else self.inner.write_many(writes)

    def honours_conditions(self):
        return self.inner.honours_conditions()

    def delete(self, keys):
        self._record("delete", keys)
        self.inner.delete(keys)

    def close(self):
        self.inner.close()
