"""Histories of the app of lists, moved with the real actions by an operator who makes mistakes."""

from functools import partial
from random import Random

from assets.operations.backup import back_up, restore
from assets.storage.actions.gate import CLEAN_DAYS, try_gate
from assets.storage.actions.init import initialise
from assets.storage.actions.phase import change_phase
from assets.storage.actions.settle import EVERY_CONFLICT, Side, settle
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.actions.undo import undo
from assets.storage.apply.records import OwnershipError
from assets.storage.catalogue import Phase
from assets.storage.compare.cache import clear_cache
from resources.clock import DAY, MINUTE
from tests.proof.declared_app import BRAKE, SCHEMA, SIDES, TABLES, ListsApp
from tests.proof.declared_oracle import MOVED, ListsOracle
from tests.proof.history import History
from tests.proof.world import World

WORK = {
    "follow": 4,
    "request": 30,
    "backfill": 4,
    "reconcile": 10,
    "undo": 4,
    "wait": 3,
    "settle": 3,
    "reconcile_and_undo": 2,
}
MISTAKES = ["deploy", "any_phase", "any_phase", "other_home", "lose_ops", "restore", "rewind", "lifecycle_rule"]
STEPS = WORK | {name: MISTAKES.count(name) for name in MISTAKES} | {"save_copies": 2}


class DeclaredHistory(History):
    @staticmethod
    def open_world(folder):
        return World(folder, TABLES, SCHEMA)

    @staticmethod
    def plan(random):
        def some(most):
            return random.choices([*STEPS], STEPS.values(), k=random.randint(1, most))

        steps = ["start", "backfill", "save_copies", *some(5), "dual_write", *some(8)]
        for step in ("cut_over", "go_back"):
            if random.random() < 0.4:
                break
            steps += [step, *some(5)]
        return [*steps, "settle"] if random.random() < 0.5 else steps

    def __init__(self, world, seed):
        super().__init__(world)
        self.catalogue, self.tables = world.catalogue, world.catalogue.tables
        self.oracle = ListsOracle(world, self.log)
        self.app = ListsApp(world, self.oracle, self.log, self.tally)
        self.services = world.connect(pending_seconds=Random(seed).choice([0, 0, 60]))
        self.new_ops = self.second_ops = world.at_start["ops"], 0  # With the number of writes that it knows of.
        self.backup = self.bookmark = None
        self.has_changed_ops = self.was_rewound = False

    def take(self, name, random):
        """A refusal ends its step, and the operator then mostly does as it says."""
        self.tally[f"steps: {name}"] += 1
        try:
            super().take(name, random)
        except OwnershipError:
            assert self.has_changed_ops or self.was_rewound, "the only home was refused"
            self.tally["refusals of a home"] += 1
            if random.random() < 0.8:
                self._disturbed("take-over", random, self._take_over)

    def start(self, random):
        for _ in range(random.randint(3, 4)):
            self.app.act(random, action="create")
        if random.random() < 0.9:
            self._quiet("phase", partial(self._change_phase, "r2-only", False))

    def backfill(self, random):
        self._disturbed("backfill", random, partial(self._sync, Mode.BACKFILL, random.random() < 0.7))

    def reconcile(self, random):
        self._disturbed("reconcile", random, partial(self._sync, Mode.RECONCILE, random.random() < 0.7))

    def _disturbed(self, writer, random, run):
        deleted, result = self.oracle.deleted, super()._disturbed(writer, random, run)
        if result is None:
            self.oracle.deleted_by_either |= self.oracle.deleted - deleted - self.oracle.called_for().keys()
        return result

    def reconcile_and_undo(self, random, *, confirms=True):
        self.app.finish()
        before, name = self.oracle.rows, f"reconcile-{len(self.lines)}"
        report = self._quiet("reconcile", partial(self._sync, Mode.RECONCILE, confirms))
        gone = [key[0] for key in before.keys() - self.oracle.rows.keys() if key[0] != "files"]
        assert confirms or (gone.count("lists") <= BRAKE and len(gone) <= len(MOVED) * BRAKE), "the brake let it pass"
        if any(table.counts.total for table in report.tables.values()):
            left = self._quiet("undo", partial(undo, self.services, self.catalogue, name)).left
            assert (self.oracle.rows, left) == (before, 0), "an undo did not restore the database"
            self.tally.update({"whole undos": 1, "comments restored": gone.count("comments")})

    def settle(self, random, side=None):
        side = side or random.choice([*Side])
        self.app.finish()
        self.log(f"settling for {side}")
        for table in self.catalogue.select(MOVED) if self._knows_phase() else ():
            self.oracle.may_take_r2 = side is Side.R2
            run = partial(settle, self.services, self.catalogue, table, [EVERY_CONFLICT], side)
            try:
                settled = self._quiet("settle", run).settled
            finally:
                self.oracle.may_take_r2 = False
            self.tally[f"settled for {side}"] += settled
            if settled and side is Side.D1:
                self.oracle.accepted += [each for each in self.oracle.behind().items() if each[0][0] == table.name]

    def dual_write(self, random):
        self._move("dual-write", random, force=random.random() < 0.3)

    def cut_over(self, random):
        """Mostly after a week of daily runs, with the app at work again before the gate is tried."""
        is_open = False
        if random.random() < 0.7:
            self._quiet("reconcile", partial(self._sync, Mode.RECONCILE, True))
            self.settle(random)
            for _ in range(CLEAN_DAYS):
                self.world.clock.advance(DAY)
                self._quiet("reconcile", partial(self._sync, Mode.RECONCILE, True))
            for _ in range(random.randint(0, 3)):
                self.app.act(random)
            self.app.finish()
            self.world.clock.advance(random.choice([1, 2 * MINUTE]))
            is_open = self._quiet("gate", partial(try_gate, self.services, self.catalogue, self.tables)).is_open
            self.tally["gates open" if is_open else "gates closed"] += 1
            assert not (is_open and self.oracle.behind()), f"the gate is open: {self.oracle.behind()}"
        self._move("cut-over", random, force=not is_open and random.random() < 0.7)
        if self.oracle.phase == "cut-over" and random.random() < 0.5:  # An old version is still about.
            deployed, self.app.version = self.app.version, "r2-only"
            self.app.act(random, action="rename")
            self.app.version = deployed

    def may_go_back(self):
        return "cut-over" in map(self.oracle.phase_of, MOVED)

    def go_back(self, random):
        self._move(random.choice(["r2-only", "dual-write"]), random, force=True)

    def any_phase(self, random):
        self._move(random.choice([*SIDES]), random, force=random.random() < 0.7)

    def deploy(self, random, version=None):
        self.app.finish()
        self.app.version = version or random.choice([*SIDES])
        self.log(f"deployed: {self.app.version}")

    def save_copies(self, random):
        self.log("a backup, a bookmark, and perhaps a copy of the home")
        self.app.finish()
        back_up(self.world.unwatched, backup := self.world.settings.folder / "backup.sqlite")
        self.backup = backup, self.oracle.lists_written
        self.bookmark = self.world.copy_of("core"), self.oracle.deleted
        if random.random() < 0.5:
            self.second_ops = self.world.copy_of("ops"), self.oracle.lists_written

    def other_home(self, random):
        other, self.second_ops = self.second_ops, (self.world.copy_of("ops"), self.oracle.lists_written)
        clear_cache(self.world.settings)
        self._use_ops("the other home is used", *other)

    def lose_ops(self, random):
        self._use_ops("ops is lost", *self.new_ops)

    def restore(self, random):
        if self.backup:
            self._use_ops("the backup is restored", self.new_ops[0], self.backup[1])
            restore(self.world.unwatched, self.backup[0], with_phases=random.random() < 0.5)

    def rewind(self, random):
        if self.bookmark:
            self.log("the app's database is rewound")
            self.app.finish()
            self.world.put_back("core", self.bookmark[0])
            self.oracle.deleted_before_rewind |= self.oracle.deleted
            self.oracle.rows, self.oracle.deleted = self.oracle.read_rows(), self.bookmark[1]
            self.oracle.carried, self.was_rewound = set(), True
            self.oracle.is_home_outdated = False  # The two may be of the same moment again.

    def lifecycle_rule(self, random):
        for action in ("comment", "comment", "colour"):  # Which no object could bring back.
            self.app.act(random, action=action)
        expired = [key for key in self.world.objects if random.random() < 0.8]
        self.log(f"a lifecycle rule removes {expired}")
        self.world.unwatched.bucket.delete(expired)
        self.reconcile_and_undo(random, confirms=random.random() < 0.6)

    def converge(self):
        """With the app at rest, all that it did in R2 must be in D1 after one reconcile, or be reported."""
        self.app.finish()
        self.log("the app rests")
        self.world.clock.advance(2 * MINUTE)
        if initialise(self.world.unwatched, self.catalogue).foreign:
            self._quiet("take-over", self._take_over)
        if not self._knows_phase():
            phase = "r2-only" if self.oracle.phase == "none" else self.oracle.phase
            self._quiet("phase", partial(self._change_phase, phase, True))
        report = self._quiet("reconcile", partial(self._sync, Mode.RECONCILE, True))
        findings = [(name, found) for name, table in report.tables.items() for found in table.comparison.findings]
        reported = {(name, *found.key) for name, found in findings if found.key and found.outcome != "expected"}
        assert not (silent := self.oracle.behind().keys() - reported), f"behind, and not reported: {silent}"
        files = [
            {key: row for key, row in side.items() if key[0] == "files" and key not in reported}
            for side in (self.oracle.rows, self.oracle.called_for())
        ]
        assert files[0] == files[1], "the derived table differs from its objects"
        return sum(found.outcome == "conflict" for _, found in findings)

    def _move(self, phase, random, *, force):
        """The version that goes with the phase is deployed before it is recorded, after, or not at all."""
        when, earlier = random.choice(["before", "before", "after", "after", "after", "never"]), self.oracle.phase
        if when == "before":
            self.deploy(random, phase)
        for _ in range(random.randint(0, 2)):
            self.app.act(random)
        self.log(f"recording {phase}" + " by force" * force)
        self._disturbed("phase", random, partial(self._change_phase, phase, force))
        if self.oracle.phase != earlier:
            self.tally[f"{earlier} to {self.oracle.phase}" + " by force" * force] += 1
            self.tally["goings back from cut-over"] += earlier == "cut-over"
        if when == "after" and self.oracle.phase == phase:
            self.app.act(random)
            self.deploy(random, phase)

    def _change_phase(self, phase, force, run_id):
        try:
            return change_phase(self.services, self.catalogue, self.tables, Phase(phase), force=force, run_id=run_id)
        finally:
            if self.oracle.phase == "cut-over":  # Rows now outlive their objects.
                self.oracle.carried = set()

    def _sync(self, mode, confirms, run_id):
        confirm = {table.name: 1000 for table in self.tables if confirms}
        request = SyncRequest(mode=mode, tables=self.tables, confirm=confirm, run_id=run_id)
        there = set(self.oracle.rows)
        report = sync(self.services, self.catalogue, request)
        self.tally["rows stranded"] += sum(table.parity.outcomes["stranded"] for table in report.tables.values())
        self.tally["stops by the brake"] += any(table.objection for table in report.tables.values())
        if report.tables["lists"].phase is not Phase.NONE:
            self.oracle.seen |= (there | self.oracle.carried) & self.oracle.rows.keys()
        return report

    def _take_over(self, run_id):
        """A new home cannot know what only the old one saw."""
        if self.has_changed_ops:
            self.oracle.seen = set()
        self.oracle.carried, self.oracle.is_home_outdated = set(), False
        there = set(self.oracle.rows)
        taken = initialise(self.services, self.catalogue, take_over=True).taken_over
        names = {report.table.name for report in taken if report.phase is not Phase.NONE}
        self.oracle.seen |= {key for key in there & self.oracle.rows.keys() if key[0] in names}

    def _use_ops(self, line, copy, lists_written):
        self.log(line)
        self.world.put_back("ops", copy)
        self.oracle.is_home_outdated = lists_written < self.oracle.lists_written and not self.was_rewound
        self.has_changed_ops = True

    def _knows_phase(self):
        return self.world.databases["ops"].execute("SELECT count(*) FROM phases").scalar() == len(self.tables)

    def _quiet(self, writer, run):
        self.app.finish()
        self.log(f"{(run_id := f'{writer}-{len(self.lines)}')} runs undisturbed")
        self._watch(writer)
        self.world.clock.advance(1)
        return run(run_id=run_id)
