"""Histories of `switching`: an old version writes only objects, a new one only rows, and at times both run."""

import json
import tomllib
from collections import Counter
from functools import partial
from itertools import count

from assets.storage.actions.phase import change_phase
from assets.storage.actions.settle import Side, settle
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.actions.write_back import WriteBackRequest, write_back
from assets.storage.catalogue import Phase
from assets.storage.follow.follower import Follower
from assets.storage.follow.regular_write_back import RegularWriteBack
from resources.clock import MINUTE
from resources.database.statements import Compiled
from tests.proof.history import History
from tests.proof.world import World

TABLES = tomllib.loads("""
[[table]]
name = "items"
kind = "moved"
source = "lists/{list}.json"
each = "body.items"
key = ["list", "id"]
brake = 10_000
columns.list = "key.list"
columns.id = "item.id"
columns.value = { from = "item.value", type = "integer" }

[[table]]
name = "lists"
kind = "moved"
source = "lists/{id}.json"
key = ["id"]
brake = 10_000
columns.id = "key.id"
columns.value = { from = "body.value", type = "integer" }
""")["table"]
SCHEMA = [
    "CREATE TABLE lists (id TEXT PRIMARY KEY, value INTEGER)",
    "CREATE TABLE items (list TEXT REFERENCES lists ON DELETE CASCADE, id TEXT, value INTEGER, PRIMARY KEY (list, id))",
]
STEPS = {
    "request": 14,
    "reconcile": 3,
    "follow": 4,
    "write_back": 2,
    "next_minute": 5,
    "check": 1,
    "deploy": 3,
    "settle": 1,
}
STORE, D1 = "store", "d1"


def records(world, side):
    """By name: `(list,)` for a list, and `(list, item)` for an item."""
    if side == D1:
        queries = [Compiled("SELECT id, value FROM lists", []), Compiled("SELECT list, id, value FROM items", [])]
        return {row[:-1]: row[-1] for result in world.databases["core"].send(queries) for row in result.rows}
    found = {}
    for key, (_, body) in world.objects.items():
        name, document = key[6:-5], json.loads(body)
        found[name,] = document.get("value")
        found |= {(name, item["id"]): item["value"] for item in document.get("items", ())}
    return found


class SwitchingOracle:
    """Every name and value is new. A value may vanish only once the app has replaced it, or a person has chosen."""

    phase = "switching"

    def __init__(self, world, log):
        self.world, self.log, self.changes = world, log, Counter()
        self.sides = {STORE: {}, D1: {}}
        self.standing = set()  # Acknowledged names with their values.
        self.deleted = {STORE: set(), D1: set()}
        self.notes = {}  # By list: what the old version keeps in a field that no column takes.
        self.is_settling = False

    def observe(self, writer, statements):
        if not all(sql.startswith(("SELECT", "PRAGMA")) for sql, _ in statements):
            self._observe(writer, D1)

    def observe_object(self, writer, key):
        self._observe(writer, STORE)
        name, note = key[6:-5], key in self.world.objects and json.loads(self.world.objects[key][1]).get("note")
        if writer == "app" or key not in self.world.objects:
            self.notes[name] = note or None
        assert (note or None) == self.notes.get(name), f"a field that no column takes was lost: {name}"

    def _observe(self, writer, side):
        before, after = self.sides[side], records(self.world, side)
        self.sides[side] = after
        for name in sorted(before.keys() | after.keys()):
            if (old := before.get(name, "absent")) == (new := after.get(name, "absent")):
                continue
            self.log(f"  {writer}, in {side}: {name} {old} -> {new}")
            self.changes[writer] += 1
            if writer == "app" or self.is_settling:
                self.standing -= {(name, old)}
                self.standing |= {(name, new)} if writer == "app" and name in after else set()
                self.deleted[side] |= {name} - after.keys()
            elif name in after:
                assert name not in self.deleted[side], f"a deleted record came back: {name}"
        if writer != "app":
            self.require_nothing_lost()

    def require_nothing_lost(self):
        """Whoever deletes a list means its items to go too."""
        gone = self.deleted[STORE] | self.deleted[D1]
        held = self.sides[STORE].items() | self.sides[D1].items()
        lost = [(name, value) for name, value in self.standing - held if len(name) == 1 or name[:1] not in gone]
        assert not lost, f"an acknowledged write was lost: {lost}"


class TwoVersions:
    running = ()

    def __init__(self, world, oracle, log):
        self.world, self.oracle, self.log = world, oracle, log
        self.sides, self.serials = [STORE], count(1)

    def act(self, random, *, is_stepped=False, removes=False):
        self.world.clock.advance(1)
        side, value = random.choice(self.sides), next(self.serials)
        names = sorted(records(self.world, side))
        name = random.choice(names) if names else ()
        action = "delete" if removes else random.choice(["list", "item", "item", "edit", "edit", "edit", "delete"])
        if not name or action in ("list", "item"):
            name = (name[0], f"i{value}") if name and action == "item" else (f"l{value}",)
        elif action == "delete":
            value = None
        self.log(f"app, in {side}: {name} = {value}")
        (self._write_object if side == STORE else self._write_row)(name, value)

    def finish(self):
        pass

    def _write_object(self, name, value):
        key, store = f"lists/{name[0]}.json", self.world.new_store()
        document = json.loads(self.world.objects[key][1]) if key in self.world.objects else {}
        if name[1:]:
            items = {item["id"]: item for item in document.get("items", ())} | {
                name[1]: {"id": name[1], "value": value}
            }
            store.put(key, json.dumps(document | {"items": [i for i in items.values() if i["value"]]}).encode())
        elif value:
            store.put(key, json.dumps(document | {"value": value, "note": value}).encode())
        else:
            store.delete([key])
        self.oracle.observe_object("app", key)

    def _write_row(self, name, value):
        table, where = ("items", "list = '{}' AND id = '{}'") if name[1:] else ("lists", "id = '{}'")
        sql = f"INSERT INTO {table} VALUES {(*name, value)} ON CONFLICT DO UPDATE SET value = {value}"
        sent = [Compiled(sql if value else f"DELETE FROM {table} WHERE {where.format(*name)}", [])]
        self.world.databases["core"].send(sent)
        self.oracle.observe("app", sent)


class SwitchingHistory(History):
    open_world = partial(World, tables=TABLES, schema=SCHEMA)
    writes_objects, following = True, None

    @staticmethod
    def plan(random):
        return [*["request"] * random.randint(1, 5), "switch", *random.choices([*STEPS], STEPS.values(), k=30)]

    def __init__(self, world, seed):
        super().__init__(world)
        self.oracle = SwitchingOracle(world, self.log)
        self.app = TwoVersions(world, self.oracle, self.log)
        self.services, self.catalogue, self.is_switching = world.connect(), world.catalogue, False

    def take(self, name, random):
        if self.is_switching or name in ("request", "switch"):
            super().take(name, random)

    def switch(self, random):
        self._watch("phase")
        for phase in (Phase.R2_ONLY, Phase.SWITCHING):
            change = change_phase(
                self.services, self.catalogue, self.catalogue.tables, phase, force=False, run_id=phase
            )
            assert not change.refusal, change.refusal
        self.is_switching = True

    def deploy(self, random):
        self.app.sides = random.choice([[STORE], [D1], [D1], [STORE, D1]])
        self.log(f"the app now writes {self.app.sides}")

    def reconcile(self, random):
        self._disturbed("reconcile", random, partial(self._sync, Mode.RECONCILE))

    def check(self, random):
        self._disturbed("check", random, partial(self._sync, Mode.CHECK))

    def write_back(self, random):
        self._disturbed("write-back", random, self._write_back)

    def next_minute(self, random):
        self._disturbed("write-back", random, self._write_back_regularly)

    def _write_back_regularly(self, run_id):
        """A follower that was killed remembers nothing."""
        self.world.clock.advance(10 * MINUTE)
        follower, chore = self.following or (
            new := Follower(self.services, self.catalogue, run_id),
            RegularWriteBack(new),
        )
        self.following = None
        try:
            chore.run_if_due()
        finally:
            follower.release()
        self.following = follower, chore

    def settle(self, random):
        """Taking the object's side is a choice to lose the row's. Keeping D1's takes effect at the next write-back."""
        self._watch("settle")
        side, self.oracle.is_settling = random.choice(list(Side)), True
        for table in self.catalogue.tables[::-1]:
            findings = self._sync(Mode.CHECK, "settle").tables[table.name].comparison.findings
            if conflicts := {found.conflict: found.key for found in findings if found.outcome == "conflict"}:
                self.log(f"settling {list(conflicts.values())} for {side}")
                settle(self.services, self.catalogue, table, conflicts, side, f"settle-{len(self.lines)}")
                self.tally[f"settled for {side}"] += 1
                losing = STORE if side is Side.D1 else D1
                self.oracle.standing -= {(name, self.oracle.sides[losing].get(name)) for name in conflicts.values()}
                self.oracle.deleted[losing] -= {
                    name for name in self.oracle.deleted[losing] if name[:1] in conflicts.values()
                }
                self.oracle.deleted[losing] -= set(conflicts.values())
        self.oracle.is_settling = False

    def converge(self):
        """With the app at rest, whatever the two sides still differ in is reported."""
        if not self.is_switching:
            return 0
        for turn in range(2):
            self._watch("reconcile")
            self._sync(Mode.RECONCILE, f"last-{turn}")
            self._watch("write-back")
            self._write_back_regularly(f"last-back-{turn}")
        reports = self._sync(Mode.CHECK, "end").tables.values()
        reported = {f.key for report in reports for f in report.comparison.having("conflict", "invalid")}
        store, d1 = self.oracle.sides.values()
        differing = {name for name, _ in store.items() ^ d1.items()}
        assert differing <= reported, f"the sides differ unreported: {differing - reported}"
        gone = self.oracle.deleted[STORE] | self.oracle.deleted[D1]
        readable = {name for name in gone & store.keys() & d1.keys() if name not in reported}
        assert not readable - {name for name, _ in self.oracle.standing}, f"a deleted record can be read: {readable}"
        return len(reported)

    def _sync(self, mode, run_id, **options):
        return sync(
            self.services,
            self.catalogue,
            SyncRequest(mode=mode, tables=self.catalogue.tables, run_id=run_id, **options),
        )

    def _write_back(self, run_id):
        return write_back(self.services, self.catalogue, WriteBackRequest(tables=self.catalogue.tables, run_id=run_id))
