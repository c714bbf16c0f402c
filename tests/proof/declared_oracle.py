"""What must hold for the app of lists, judged from what it wrote and deleted and not by the engine's rules."""

import json
from collections import Counter

from resources.database.statements import Compiled

MOVED = ("lists", "items")
# A row's key is its table's name and then these columns. The trigger's time is left out: any write changes it.
KEYS = {"lists": ["id"], "items": ["list", "id"], "comments": ["list", "item", "id"], "files": ["id"]}
VALUES = {"lists": ["text", "views", "colour"], "items": ["text"], "comments": ["id"], "files": ["text"]}


class ListsOracle:
    def __init__(self, world, log):
        self.world, self.log = world, log
        self.rows, self.changes = {}, Counter()
        self.mirrored = set()  # Values that the app has sent to R2, or that D1 was allowed to lose.
        self.deleted = set()  # Rows that the app has deleted.
        # Rows that an undo may restore all the same, since a run deleted them too: at an earlier time, or at a
        # moment when it lost the answer and so cannot tell who was first.
        self.deleted_by_either = set()
        self.deleted_before_rewind = set()
        self.seen = set()  # Rows that were there throughout a comparison, and that no run has deleted since.
        self.carried = set()  # Rows that are as a backfill or reconcile left them.
        self.accepted = []  # What the operator has settled for D1: keys, with what R2 called for.
        self.may_take_r2 = False  # The operator is settling for R2.
        self.lists_written = 0  # By Edgekeeper.
        self.is_home_outdated = False  # It has missed some of those writes, and has not taken over.

    @property
    def phase(self):
        return self.phase_of("lists")

    def phase_of(self, table):
        """A change of phase that is killed can leave the tables in different ones."""
        core = self.world.databases["core"]
        is_recorded = core.execute("SELECT 1 FROM sqlite_master WHERE name = '_edgekeeper'").rows
        found = is_recorded and core.execute(f"SELECT phase FROM _edgekeeper WHERE table_name = '{table}'").rows
        return found[0][0] if found else "none"

    def read_rows(self):
        queries = [Compiled(f"SELECT {', '.join(KEYS[name] + VALUES[name])} FROM {name}", []) for name in KEYS]
        return {
            (name, *row[: len(KEYS[name])]): dict(zip(VALUES[name], row[len(KEYS[name]) :], strict=True))
            for name, result in zip(KEYS, self.world.databases["core"].send(queries), strict=True)
            for row in result.rows
        }

    def called_for(self):
        wanted = {}
        for key, (_, body) in self.world.objects.items():
            table, name = key.removesuffix(".json").split("/")
            fields = json.loads(body) if table == "lists" else {"text": body.decode()}
            wanted |= {("items", name, item["id"]): {"text": item["text"]} for item in fields.pop("items", ())}
            wanted[table, name] = fields
        return wanted

    def observe(self, writer, statements):
        """After each request to the app's database."""
        if all(sql.startswith(("SELECT", "PRAGMA")) for sql, _ in statements):
            return
        earlier, self.rows = self.rows, self.read_rows()
        for key in sorted(earlier.keys() | self.rows.keys()):
            before, after = earlier.get(key), self.rows.get(key)
            if before == after:
                continue
            self.log(f"  {writer}: {key} {before} -> {after}")
            self.changes[writer] += 1
            if writer != "app" and key[0] != "files":
                self._judge(writer, key, before, after)
            self.deleted = self.deleted | {key} if writer == "app" and not after else self.deleted - {key}
            self.deleted_by_either |= set() if after or writer == "app" else {key}
            self.seen -= set() if after or writer == "app" else {key}
            self.carried = self.carried | {key} if writer in ("backfill", "reconcile") else self.carried - {key}

    def observe_object(self, writer, key):
        """Going back from cut-over writes back first."""
        name, wanted = key.removesuffix(".json").removeprefix("lists/"), self.called_for()
        self.log(f"  {writer}: {key} -> {wanted.get(('lists', name))}")
        self.changes["write-back"] += 1
        assert key in self.world.objects or ("lists", name) not in self.rows, f"a list's object was deleted: {key}"
        self.mirrored |= {fields["text"] for row, fields in wanted.items() if row[0] in MOVED and row[1] == name}

    def behind(self):
        """The moved rows that lack something which the app did in R2, with what R2 calls for."""
        wanted = {key: fields for key, fields in self.called_for().items() if key[0] in MOVED}
        lacking = {key: None for key in (self.carried & self.rows.keys()) - wanted.keys() if key[0] in MOVED}
        deleted = self.deleted | self.deleted_before_rewind
        for key, fields in wanted.items():
            row = self.rows.get(key)
            settled = {cell for other, each in self.accepted if other == key and each for cell in each.items()}
            unsettled = fields.items() - settled
            if any(row[name] < value for name, value in unsettled) if row else key not in deleted:
                lacking[key] = fields
        return {key: fields for key, fields in lacking.items() if (key, fields) not in self.accepted}

    def _judge(self, writer, key, before, after):
        if key[0] == "lists":
            assert not self.is_home_outdated, "an outdated home wrote without taking over"
            self.lists_written += 1
        is_asked_for = writer == "undo" or self.may_take_r2
        phase = self.phase_of("lists" if key[0] == "lists" else "items")
        if before and not after and ("lists", key[1]) not in self.rows:  # It went with its list.
            phase = self.phase
        assert is_asked_for or phase != "cut-over", "a moved table changed after cut-over"
        if not before:
            is_put_back_by_rule = phase == "r2-only" and writer in ("backfill", "reconcile")
            is_revived = key in self.deleted and key in self.seen
            is_revived &= not (writer == "undo" and key in self.deleted_by_either)
            assert not is_revived or is_put_back_by_rule or self.may_take_r2, f"a deleted row came back: {key}"
            return
        lost = {name: old for name, old in before.items() if old and (after or {}).get(name) != old}
        only_in_d1 = {name for name, old in lost.items() if name != "views" and old not in self.mirrored}
        self.mirrored |= set(lost.values())
        if after:
            assert "colour" not in lost, "a column that is not declared was changed"
            assert is_asked_for or not [name for name in lost if after[name] < before[name]], "a value went back"
            assert self.may_take_r2 or not only_in_d1, f"the app's write was overwritten: {key}"
        elif writer == "undo" and self._has_source(key):
            assert not only_in_d1, f"an undo deleted the app's write: {key}"
        elif writer != "undo":
            assert not self._has_source(key), f"a row was deleted, and its object was not: {key}"
            went_with_its_list = key[0] == "items" and ("lists", key[1]) not in self.rows
            assert "text" not in only_in_d1 or went_with_its_list or self.may_take_r2, f"a write was deleted: {key}"

    def _has_source(self, key):
        return (("items", *key[1:3]) if key[0] == "comments" else key) in self.called_for()
