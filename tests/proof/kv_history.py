"""Histories of an app on KV, where each read may show any state of the last minute."""

import tomllib
from collections import Counter
from functools import partial
from itertools import count
from random import Random

from assets.storage.actions.phase import change_phase
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.catalogue import Phase
from resources.clock import MINUTE, SECOND
from resources.database.statements import Compiled
from resources.stores.base import Listed
from resources.stores.metadata import Metadata
from resources.stores.pairs import PairStore, fetched
from tests.proof.history import History
from tests.proof.world import World
from tests.support.kv import LaggingPairs

TABLES = tomllib.loads("""
[[table]]
name = "links"
kind = "moved"
store = "links"
source = "link:{id}"
key = ["id"]
shard = false
brake = "100%"
columns.id = "key.id"
columns.url = { from = "body", type = "integer" }
columns.title = { from = "metadata", type = "integer" }
""")["table"]
STEPS = {"request": 12, "reconcile": 8, "check": 2, "pause": 4, "wait": 2}
STATEMENTS = {
    "create": "INSERT OR IGNORE INTO links VALUES ('{id}', {value}, {value})",
    "url": "UPDATE links SET url = {value} WHERE id = '{id}'",
    "title": "UPDATE links SET title = {value} WHERE id = '{id}'",
    "delete": "DELETE FROM links WHERE id = '{id}'",
}


class MemoryNamespace(PairStore):
    identity = "memory"
    traits = PairStore.traits._replace(has_versions=False, settling_ms=MINUTE)

    def __init__(self, pairs):
        self.pairs, self.between = pairs, lambda: None

    def scan(self, prefixes, on_page):
        for prefix in prefixes:
            on_page([Listed(key, 0, 0, "", _metadata(state)) for key, state in self.pairs.present(prefix).items()])
            self.between()

    def read_many(self, keys, on_read):
        for key in keys:
            state = self.pairs.read(key)
            on_read(key, state and fetched(str(state["url"]).encode(), _metadata(state)))
            self.between()

    def put(self, key, body, metadata=None):
        raise AssertionError("a run wrote to the namespace")

    def delete(self, keys):
        raise AssertionError("a run deleted from the namespace")

    def close(self):
        pass


def _metadata(state):
    return Metadata(state["title"], expiration=state["expiration"])


class KvWorld(World):
    store = "links"

    def new_store(self):
        return MemoryNamespace(self.pairs)

    def __init__(self, folder):
        self.pairs = LaggingPairs(lambda: self.clock())
        self.pairs.lag = MINUTE
        super().__init__(folder, TABLES)

    def truth(self):
        """The live keys as they were last written, by id."""
        last = {key.removeprefix("link:"): writes[-1][1] for key, writes in self.pairs.writes.items()}
        return {
            id: state for id, state in last.items() if state and (state["expiration"] or 2**53) * 1000 > self.clock()
        }


class LinksOracle:
    """Every id is new and every value rises, so a stale write shows as a value that falls or a row that returns."""

    def __init__(self, world, log):
        self.world, self.log = world, log
        self.rows, self.changes, self.deleted, self.phase = {}, Counter(), set(), "r2-only"

    def observe(self, writer, statements):
        if all(sql.startswith(("SELECT", "PRAGMA")) for sql, _ in statements):
            return
        earlier, self.rows = (
            self.rows,
            {id: row for (id,), row in self.world.rows(self.world.catalogue.tables[0]).items()},
        )
        for id in sorted(earlier.keys() | self.rows.keys()):
            if (before := earlier.get(id)) == (after := self.rows.get(id)):
                continue
            self.log(f"  {writer}: {before} -> {after}")
            self.changes[writer] += 1
            if writer == "app":
                self.deleted |= set() if after else {id}
            elif not after:
                assert id not in self.world.truth(), f"a row was deleted, and its key was not: {id}"
            elif self.phase == "dual-write" and before:
                assert all(after[name] >= before[name] for name in ("url", "title")), f"a value went back: {id}"
            elif self.phase == "dual-write":
                assert id not in self.deleted, f"a deleted row came back: {id}"


class LinksApp:
    def __init__(self, world, oracle, log, tally):
        self.world, self.oracle, self.log, self.tally = world, oracle, log, tally
        self.writes_rows, self.running, self.serials = False, [], count(1)

    def act(self, random, *, is_stepped=False, removes=False, action=None):
        self.finish()
        self.world.clock.advance(1)
        ids, value = sorted(self.world.truth()), next(self.serials)
        action = action or ("delete" if removes else random.choice([*STATEMENTS, "url"]))
        action, id = (action, random.choice(ids)) if ids and action != "create" else ("create", f"k{value}")
        lifetime = random.choice([None, None, 90, 300])
        self.running = [partial(self._write_pair, action, id, value, lifetime)]
        if self.writes_rows and random.random() < 0.8:
            self.running.append(partial(self._write_row, STATEMENTS[action].format(id=id, value=value)))
        elif self.writes_rows:
            self.tally["requests that wrote one side of two"] += 1
        self.log(f"app: {action} {id} {value}, on {len(self.running)} sides")
        if not is_stepped:
            self.finish()

    def step(self):
        self.running.pop(0)()

    def finish(self):
        while self.running:
            self.step()

    def _write_pair(self, action, id, value, lifetime):
        if action == "create":
            state = {"url": value, "title": value, "expiration": lifetime and self.world.clock() // SECOND + lifetime}
        else:
            state = self.world.truth().get(id) if action != "delete" else None
            state = state and state | {action: value}
        self.world.pairs.write(f"link:{id}", state)

    def _write_row(self, sql):
        self.world.databases["core"].send(sent := [Compiled(sql, [])])
        self.oracle.observe("app", sent)


class KvHistory(History):
    open_world = KvWorld

    @staticmethod
    def plan(random):
        def some(most):
            return random.choices([*STEPS], STEPS.values(), k=random.randint(1, most))

        return [*some(8), "dual_write", *some(30)]

    def __init__(self, world, seed):
        super().__init__(world)
        self.oracle = LinksOracle(world, self.log)
        self.app = LinksApp(world, self.oracle, self.log, self.tally)
        self.services, self.tables = world.connect(), world.catalogue.tables
        world.pairs.writes.clear()
        world.pairs.choose = partial(self._choose, Random(seed))

    def pause(self, random):
        self.world.clock.advance(seconds := random.choice([10, 30, 59, 60]) * SECOND)
        self.log(f"{seconds // SECOND} s pass")

    def reconcile(self, random):
        self._disturbed("reconcile", random, partial(self._sync, Mode.RECONCILE))

    def check(self, random):
        self._disturbed("check", random, partial(self._sync, Mode.CHECK))

    def dual_write(self, random):
        self.wait(random)
        self._watch("phase")
        change_phase(self.services, self.world.catalogue, self.tables, Phase.DUAL_WRITE, force=True, run_id="phase")
        self.oracle.phase, self.app.writes_rows = "dual-write", True

    def take(self, name, random):
        """A request makes its second write long before the next run, or never."""
        self.app.finish()
        super().take(name, random)

    def converge(self):
        """With the app at rest, two looks must bring every row in line with its key, or report it."""
        self.app.finish()
        self._watch("reconcile")
        for look in range(2):
            self.world.clock.advance(6 * MINUTE)
            findings = self._sync(Mode.RECONCILE, f"look-{look}").comparison.findings
        assert not [found for found in findings if found.outcome not in ("expected", "conflict")], findings
        conflicts = {found.key[0] for found in findings if found.outcome == "conflict"}
        for id, state in self.world.truth().items():
            row = self.oracle.rows.get(id, {})
            is_in_line = (row.get("url"), row.get("title")) == (state["url"], state["title"])
            assert is_in_line or id in conflicts, f"behind, and not reported: {id}"
        return len(conflicts)

    def _sync(self, mode, run_id):
        request = SyncRequest(mode=mode, tables=self.tables, run_id=run_id)
        report = sync(self.services, self.world.catalogue, request).tables["links"]
        self.tally["differences held back"] += report.parity.outcomes["pending"]
        self.tally[f"rows repaired in {self.oracle.phase}"] += report.counts.total
        return report

    def _choose(self, random, states):
        state = random.choice(states)
        self.tally["stale reads"] += state is not states[-1]
        return state
