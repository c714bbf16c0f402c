"""A seeded history: the app's requests, inside and between Edgekeeper's runs, with faults on both sides."""

from collections import Counter
from contextlib import suppress
from functools import partial
from random import Random

from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.actions.undo import undo
from assets.storage.apply.lease import LEASE_MS
from assets.storage.catalogue import SHARDS
from assets.storage.erasure.erase import erase
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.clock import MINUTE
from resources.errors import BucketError, EdgekeeperError, TransientDatabaseError, UsageError
from tests.proof.live_app import THEMES, LiveApp
from tests.proof.oracle import GOING_BACK, Oracle
from tests.support.migration import record_phase
from tests.support.seams import Killed

STEPS = {"request": 30, "backfill": 8, "reconcile": 8, "undo": 8, "wait": 4, "next_phase": 4, "erase": 0.3}
FAULTS = (None, None, None, "lost replies", "half batches", "kill", "kill", "outage", "bad reads")


def plan(seed):
    """Each step has a seed of its own, so that the others can be left out when a failure is narrowed down."""
    random = Random(seed)
    names = ["request"] * 5 + ["next_phase"] * (random.random() < 0.6) + random.choices([*STEPS], STEPS.values(), k=12)
    return [(name, random.getrandbits(32)) for name in names]


def play(world, seed):
    """Returns what the history met with. If it fails, the error tells the shortest history found that still does."""
    steps = plan(seed)
    history = History(world, seed)
    if not (error := history.failure(steps)):
        return history.tally
    for step in reversed(steps):
        shorter, fewer = History(world, seed), [other for other in steps if other != step]
        if (again := shorter.failure(fewer)) and str(again)[:20] == str(error)[:20]:
            history, steps, error = shorter, fewer, again
    raise AssertionError("\n".join([f"History {seed}: {error!r}", *history.lines])) from error


class History:
    def __init__(self, world, seed):
        world.empty()
        random, self.world, self.lines, self.tally = Random(seed), world, [], Counter()
        names, actions = THEMES[random.choice([*THEMES])]
        self.tables, self.log = VOICEDROP.select(names), self.lines.append
        self.oracle = Oracle(world, self.tables, self.log)
        self.app = LiveApp(world, self.oracle, actions, self.log, is_faultless=random.random() < 0.25)
        self.services = world.connect(pending_seconds=random.choice([0, 0, 60]))
        self.runs, self.erasing = [], set()
        self._set_phase("r2-only")

    def failure(self, steps):
        try:
            for name, seed in steps:
                getattr(self, name)(Random(seed))
            self.tally["conflicts"] += self.converge()
        except (Exception, Killed) as error:
            return error
        finally:
            with suppress(Exception):
                self.app.finish()
        self.tally.update({f"rows changed by {writer}": rows for writer, rows in self.oracle.changes.items()})
        self.tally.update({"accounts deleted": len(self.oracle.deleted), f"ended in {self.oracle.phase}": 1})
        return None

    def request(self, random):
        self.app.act(random)

    def wait(self, random):
        self.log("two minutes pass")
        self.world.clock.advance(2 * MINUTE)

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
        def take_back(run_id):
            with suppress(UsageError):  # It was stopped before its journal.
                undo(self.services, VOICEDROP, undone, run_id)

        if self.runs:
            undone = random.choice(self.runs[-2:])
            self.oracle.causes.add("an undo")
            self.log(f"taking back {undone}")
            self._disturbed("undo", random, take_back)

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
            self._set_phase("dual-write")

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
        record_phase(self.world.unwatched, VOICEDROP, VOICEDROP.tables, phase)
        self.oracle.enter(phase)
        self.world.clock.advance(1)
        self.app.app.refresh_phases()

    def _disturbed(self, writer, random, run):
        """Runs with the app at work inside it. Returns its result, unless a fault excuses an unfinished job."""
        run_id, fault = f"{writer}-{len(self.lines)}", random.choice(FAULTS)
        self.log(f"{run_id} starts" + (f", to meet {fault}" if fault else ""))
        self.tally.update([f"{writer} runs", *filter(None, [fault and f"runs with {fault}"])])
        self.oracle.late.clear()
        changes_before = self.oracle.changes[writer]
        self._watch(writer, _Weather(self, fault, random))
        try:
            result = run(run_id=run_id)
        except Killed:
            self.log(f"{run_id} is killed")
            self.tally["kills"] += 1
        except EdgekeeperError as error:
            self.log(f"{run_id} fails: {error}")
            if fault is None:
                raise
        else:
            self.log(f"{run_id} ends")
        self.world.clock.advance(LEASE_MS if fault in ("kill", "outage", "lost replies", "half batches") else 1)
        if self.oracle.changes[writer] > changes_before and writer != "erase":
            self.runs.append(run_id)
        return None if fault else result

    def _watch(self, writer, weather=None):
        bucket = self.services.bucket

        def before_bucket(call, keys):
            assert call not in ("put", "delete") or writer == "erase", f"a {writer} wrote to the bucket"
            if weather:
                weather.before_bucket(call, keys)

        bucket.broken.clear()
        bucket.before, bucket.inner.between = before_bucket, weather.let_the_app_work if weather else lambda: None
        for name in self.world.databases:
            database = self.services.database(name)

            def applied(statements, name=name):
                if name != "ops":
                    self.oracle.observe(writer, statements)

            database.requests.clear()
            database.before, database.after = weather.hooks(database, applied) if weather else (lambda _: None, applied)


class _Weather:
    """What one run meets at each of its calls."""

    def __init__(self, history, fault, random):
        self.history, self.fault, self.random = history, fault, random
        self.busyness = random.choice([0, 0.03, 0.1, 0.3])
        self.writes_left = random.randint(1, 14)  # Until the kill or the outage, counting before and after each.
        self.requests_left = 4  # The app does not outpace a run for ever.

    def let_the_app_work(self, is_last_moment=False):
        """It favours the last moment: after the run has looked, and just before it writes."""
        app, random = self.history.app, self.random
        if random.random() < (0.6 if is_last_moment else self.busyness * (2 if app.running else 1)):
            if not app.running and self.requests_left:
                self.requests_left -= 1
                self.history.tally["requests inside a run"] += 1
                app.act(
                    Random(random.getrandbits(32)), is_stepped=True, removes=is_last_moment and random.random() < 0.5
                )
            for _ in range(random.choice([2, 30, 30] if is_last_moment else [1, 2, 3, 30])):
                if app.running:
                    app.step()

    def before_bucket(self, call, keys):
        self._stop(is_write=call in ("put", "delete"), error=BucketError)
        self.let_the_app_work()
        if self.fault == "bad reads" and call == "get" and keys:
            self.history.services.bucket.broken[self.random.choice(list(keys))] = BucketError("InternalError")

    def hooks(self, database, applied):
        def before(statements):
            self._stop(_writes(statements))
            self.let_the_app_work(database.name != "ops" and _writes(statements))
            if self.fault in ("half batches", "kill") and len(statements) > 1 and self.random.random() < 0.2:
                database.inner.send(part := statements[: self.random.randrange(1, len(statements))])
                applied(part)
                self._stop(_writes(part))
                raise TransientDatabaseError("The batch stopped halfway.")

        def after(statements):
            applied(statements)
            self._stop(_writes(statements))
            if self.fault == "lost replies" and _writes(statements) and self.random.random() < 0.35:
                raise TransientDatabaseError("Network connection lost.")

        return before, after

    def _stop(self, is_write, error=TransientDatabaseError):
        """Once dead, a run reaches nothing, not even from a `finally`."""
        self.writes_left -= is_write
        if self.writes_left <= 0 and self.fault in ("kill", "outage"):
            raise Killed if self.fault == "kill" else error("Everything is down.")


def _writes(statements):
    return any(sql.startswith(("INSERT", "UPDATE", "DELETE")) for sql, _ in statements)
