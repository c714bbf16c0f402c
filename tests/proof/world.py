"""One bucket and its databases, which the app and Edgekeeper each reach through watched seams of their own."""

import hashlib
import sqlite3
import threading
from contextlib import closing

from assets.storage.actions.init import initialise
from assets.storage.compare.cache import clear_cache
from assets.storage.load import load_catalogue
from resources.database.statements import Compiled
from resources.services import Services
from resources.settings import Settings
from resources.stores.base import Fetched, Listed, Store, Traits, changed_meanwhile
from tests.support.seams import ManualClock, WatchedBucket, WatchedDatabase

START = 1_800_000_000_000


class MemoryBucket(Store):
    """`between` runs inside a listing and a bulk read, neither of which is a snapshot."""

    identity = "memory"
    traits = Traits(takes_conditions=True)

    def __init__(self, objects, clock):
        self.objects, self.clock, self.between = objects, clock, lambda: None

    def scan(self, prefixes, on_page):
        for prefix in prefixes:
            on_page([listed for key, (listed, _) in self.objects.items() if key.startswith(prefix)])
            self.between()

    def scan_level(self, prefix, on_page):
        rests = {key: key.removeprefix(prefix).partition("/") for key in self.objects if key.startswith(prefix)}
        on_page([self.objects[key][0] for key, rest in rests.items() if not rest[1]])
        return sorted({f"{prefix}{name}/" for name, slash, _ in rests.values() if slash})

    def read_many(self, keys, on_read):
        for key in keys:
            listed, body = self.objects.get(key, (None, None))
            on_read(key, listed and Fetched(body, listed.version, listed.version, uploaded=listed.uploaded))
            self.between()

    def etag(self, listed):
        return listed.version

    def put(self, key, body, metadata=None):
        self.objects[key] = Listed(key, len(body), self.clock(), etag := hashlib.md5(body).hexdigest()), body
        return etag

    def replace(self, write):
        if self.objects.get(write.key, (None, None))[1] != (write.before and write.before.body):
            raise changed_meanwhile()
        return self.put(write.key, write.after.body) if write.after else self.delete([write.key]) or ""

    def delete(self, keys):
        for key in keys:
            self.objects.pop(key, None)

    def close(self):
        pass


class World:
    """Made once and emptied for each history, which is much cheaper than making it again."""

    store = "bucket"

    def new_store(self):
        return MemoryBucket(self.objects, self.clock)

    def __init__(self, folder, tables=(), schema=()):
        """With no `tables` the catalogue is the built-in one. `schema`: the app's own statements for `core`."""
        self.clock, self.objects = ManualClock(START), {}
        self.settings = Settings(folder=folder, home=folder / "home", bucket="memory", table=list(tables))
        self.catalogue = load_catalogue(self.settings)
        self.unwatched = Services(self.settings, stores={self.store: self.new_store()}, clock=self.clock)
        names = [*sorted({table.database for table in self.catalogue.tables}), "ops"]
        self.databases = {name: self.unwatched.database(name) for name in names}
        if schema:
            self.databases["core"].create()
            self.databases["core"].batch(schema)
        initialise(self.unwatched, self.catalogue)
        _ = self.unwatched.ops
        for database in self.databases.values():
            database.execute("PRAGMA synchronous = OFF")
        self.at_start = {name: self.copy_of(name) for name in names}

    def empty(self):
        self.clock.ms = START
        self.objects.clear()
        clear_cache(self.settings)
        for name, copy in self.at_start.items():
            self.put_back(name, copy)

    def copy_of(self, name):
        with closing(sqlite3.connect(self.databases[name].path)) as file, closing(sqlite3.connect(":memory:")) as copy:
            file.backup(copy)
            return copy.serialize()

    def put_back(self, name, copy):
        saved = self.settings.folder / "copy.sqlite"
        saved.write_bytes(copy)
        with closing(sqlite3.connect(saved)) as source, closing(sqlite3.connect(self.databases[name].path)) as file:
            source.execute("PRAGMA synchronous = OFF")
            file.execute("PRAGMA synchronous = OFF")
            source.backup(file)

    def connect(self, pending_seconds=60):
        """Services whose store and `database(name)` are watched."""
        storage = self.settings.storage.model_copy(update={"pending_seconds": pending_seconds, "lease_wait_seconds": 0})
        services = Services(
            self.settings.model_copy(update={"storage": storage}),
            stores={self.store: WatchedBucket(self.new_store())},
            databases={name: WatchedDatabase(database) for name, database in self.databases.items()},
            clock=self.clock,
        )
        _ = services.ops
        return services

    def rows(self, table):
        [result] = self.databases[table.database].send([Compiled(f"SELECT * FROM {table.name}", [])])
        return {table.key_of(row): table.named(row) for row in result.rows}

    def close(self):
        self.unwatched.close()


class Stepped:
    """Runs a function one stretch at a time, from each of its calls to `pause` to the next. Nothing runs at once."""

    def __init__(self, function):
        self.is_done, self._error, self._is_hurried = False, None, False
        self._go, self._stopped = threading.Lock(), threading.Lock()
        self._go.acquire()
        self._stopped.acquire()
        threading.Thread(target=self._run, args=(function,), daemon=True).start()

    def step(self):
        self._go.release()
        self._stopped.acquire()
        if self._error:
            raise self._error

    def finish(self):
        self._is_hurried = True
        self.step()

    def pause(self):
        if not self._is_hurried:
            self._stopped.release()
            self._go.acquire()

    def _run(self, function):
        self._go.acquire()
        try:
            function()
        except BaseException as error:
            self._error = error
        self.is_done = True
        self._stopped.release()
