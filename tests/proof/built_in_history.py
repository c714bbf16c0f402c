"""Histories of the built-in app, whose access layer follows the recorded phase."""

from functools import partial
from random import Random

from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.catalogue import SHARDS, Kind
from assets.storage.erasure.erase import erase
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.clock import MINUTE
from tests.proof.history import History
from tests.proof.live_app import THEMES, LiveApp
from tests.proof.oracle import GOING_BACK, Oracle
from tests.proof.world import World
from tests.support.migration import record_phase

STEPS = {"request": 30, "backfill": 8, "reconcile": 8, "undo": 8, "wait": 4, "next_phase": 4, "erase": 0.3}


class BuiltInHistory(History):
    @staticmethod
    def open_world(folder):
        return World(folder)

    @staticmethod
    def plan(random):
        start = ["request"] * 5 + ["next_phase"] * (random.random() < 0.6)
        return start + random.choices([*STEPS], STEPS.values(), k=12)

    def __init__(self, world, seed):
        super().__init__(world)
        random = Random(seed)
        names, actions = THEMES[random.choice([*THEMES])]
        self.tables = VOICEDROP.select(names)
        self.oracle = Oracle(world, self.tables, self.log)
        self.app = LiveApp(world, self.oracle, actions, self.log, is_faultless=random.random() < 0.25)
        self.services = world.connect(pending_seconds=random.choice([0, 0, 60]))
        self.erasing = set()
        self._set_phase("r2-only")

    def backfill(self, random):
        shards = random.choice([SHARDS, ["a"], ["b"]])
        run = partial(self._sync, Mode.BACKFILL, shards=shards)
        if report := self._disturbed("backfill", random, run):
            self.oracle.assert_late_rows_were_noticed(report)

    def reconcile(self, random):
        gone = set(self.oracle.deleted)
        if report := self._disturbed("reconcile", random, partial(self._sync, Mode.RECONCILE)):
            self.oracle.assert_late_rows_were_noticed(report)
            self.oracle.assert_gone(gone & self.oracle.deleted, report)

    def undo(self, random):
        self.oracle.causes.update(["an undo"] if self.runs else [])
        super().undo(random)

    def erase(self, random):
        self.app.finish()
        self.app.retire(user := random.choice(self.app.users))
        self.erasing.add(user)
        self._disturbed("erase", random, partial(self._erase, user))

    def next_phase(self, random):
        """Dual writes may start on a table that lags. Cut-over waits for parity, as the gate would make it."""
        self.app.finish()
        if self.oracle.phase == "r2-only":
            if random.random() < 0.3:
                self.converge()
            else:
                self.oracle.causes.add("dual writes began before parity")
            self._set_phase("dual-write")
        elif self.oracle.phase == "dual-write" and random.random() < 0.5 and not self.converge():
            self._set_phase("cut-over")
        elif self.oracle.phase == "cut-over" and random.random() < 0.6:
            self.oracle.causes.add(GOING_BACK)
            self._watch("check")
            self._sync(Mode.CHECK)  # As `phase set` does before it leaves cut-over.
            self._set_phase("dual-write")

    def failure(self, steps):
        error = super().failure(steps)
        self.tally["accounts deleted"] += len(self.oracle.deleted)
        return error

    def converge(self):
        """With the app at rest, one reconcile must put everything right, and the cache must not have misled it."""
        self.app.finish()
        self.log("the app rests")
        for user in sorted(self.erasing):
            self._watch("erase")
            self._erase(user, "erase")
        self.world.clock.advance(2 * MINUTE)
        self._watch("reconcile")
        repaired = self._sync(Mode.RECONCILE, run_id=f"quiet-{len(self.lines)}")
        checked = self._sync(Mode.CHECK, cached=False)
        conflicts = self.oracle.assert_converged(checked)
        for name, table in checked.tables.items():
            said, found = repaired.tables[name].parity.outcomes, table.parity.outcomes
            assert said == found, f"the reconcile reported {said} for {name}, and a fresh look finds {found}"
        return conflicts

    def _disturbed(self, writer, random, run):
        self.oracle.late.clear()
        return super()._disturbed(writer, random, run)

    def _sync(self, mode, **options):
        confirm = {table.name: 1000 for table in self.tables}
        report = sync(self.services, VOICEDROP, SyncRequest(mode=mode, tables=self.tables, confirm=confirm, **options))
        assert not any(table.objection for table in report.tables.values())
        return report

    def _erase(self, user, run_id):
        if not erase(self.services, VOICEDROP, user, run_id).problem:
            self.erasing.remove(user)
            self.oracle.deleted.add(user)
            self.oracle.assert_gone({user})

    def _set_phase(self, phase):
        self.log(f"phase: {phase}")
        self.world.clock.advance(1)
        tables = [table for table in VOICEDROP.tables if phase != "cut-over" or table.kind is Kind.MOVED]
        record_phase(self.world.unwatched, VOICEDROP, tables, phase)
        self.oracle.enter(phase)
        self.world.clock.advance(1)
        self.app.app.refresh_phases()
