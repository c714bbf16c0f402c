"""A seeded history: the app's requests, inside and between Edgekeeper's runs, with faults on both sides."""

from collections import Counter
from contextlib import suppress
from functools import partial
from random import Random

from assets.storage.actions.undo import undo
from assets.storage.apply.lease import LEASE_MS
from assets.storage.follow.follower import Follower
from resources.clock import MINUTE
from resources.errors import EdgekeeperError, StoreError, TransientDatabaseError, UsageError
from tests.support.seams import Killed

FAULTS = (None, None, None, "lost replies", "half batches", "kill", "kill", "outage", "bad reads")


def play(kind, world, seed):
    """Returns what the history met with. If it fails, the error tells the shortest history found that still does."""
    random = Random(seed)
    # Each step has a seed of its own, so that the others can be left out when a failure is narrowed down.
    steps = [(name, random.getrandbits(32)) for name in kind.plan(random)]
    history = kind(world, seed)
    if not (error := history.failure(steps)):
        return history.tally
    for step in reversed(steps):
        shorter, fewer = kind(world, seed), [other for other in steps if other != step]
        if (again := shorter.failure(fewer)) and str(again)[:20] == str(error)[:20]:
            history, steps, error = shorter, fewer, again
    raise AssertionError("\n".join([f"{kind.__name__} {seed}: {error!r}", *history.lines])) from error


class History:
    """Each kind adds `open_world`, `plan`, its steps and `converge`, and sets `app`, `oracle` and `services`."""

    writes_objects = False

    def __init__(self, world):
        world.empty()
        self.world, self.lines, self.tally, self.runs = world, [], Counter(), []
        self.log, self.keys = self.lines.append, set()

    def failure(self, steps):
        try:
            for name, seed in steps:
                self.take(name, Random(seed))
            self.tally["conflicts"] += self.converge()
        except (Exception, Killed) as error:
            return error
        finally:
            with suppress(Exception):
                self.app.finish()
        self.tally.update({f"rows changed by {writer}": rows for writer, rows in self.oracle.changes.items()})
        self.tally.update({f"ended in {self.oracle.phase}": 1})
        return None

    def take(self, name, random):
        getattr(self, name)(random)
        self.keys.update(self.world.objects)

    def may_go_back(self):
        """Whether a change of phase has D1's changes to write back."""
        return False

    def request(self, random):
        self.app.act(random)

    def follow(self, random):
        """Events are lost, and come late or again: any keys that ever had an object may be named."""
        keys = [key for key in sorted(self.keys) if random.random() < 0.7]
        self.log(f"events name {keys}")
        self.tally["batches of events"] += 1
        self._disturbed(
            "reconcile", random, lambda run_id: Follower(self.services, self.world.catalogue, run_id).step(keys)
        )

    def wait(self, random):
        self.log("two minutes pass")
        self.world.clock.advance(2 * MINUTE)

    def undo(self, random):
        def take_back(run_id):
            with suppress(UsageError):  # It was stopped before its journal, or the journal has been lost.
                undo(self.services, self.world.catalogue, undone, run_id)

        if self.runs:
            undone = random.choice(self.runs[-2:])
            self.log(f"taking back {undone}")
            self._disturbed("undo", random, take_back)

    def _disturbed(self, writer, random, run):
        """Runs with the app at work inside it. Returns its result, unless a fault excuses an unfinished job."""
        run_id, fault = f"{writer}-{len(self.lines)}", random.choice(FAULTS)
        self.log(f"{run_id} starts" + (f", to meet {fault}" if fault else ""))
        self.tally.update([f"{writer} runs", *filter(None, [fault and f"runs with {fault}"])])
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
        bucket = self.services.store(self.world.store)

        def before_bucket(call, keys):
            may_write = writer in ("erase", "write-back") or (writer == "phase" and self.may_go_back())
            assert call not in ("put", "delete") or may_write, f"a {writer} wrote to the bucket"
            if weather:
                weather.before_bucket(call, keys)

        bucket.broken.clear()
        bucket.after_write = partial(self._after_object, writer, weather)
        bucket.before, bucket.inner.between = before_bucket, weather.let_the_app_work if weather else lambda: None
        for name in self.world.databases:
            database = self.services.database(name)

            def applied(statements, name=name):
                if name != "ops":
                    self.oracle.observe(writer, statements)

            database.requests.clear()
            database.before, database.after = weather.hooks(database, applied) if weather else (lambda _: None, applied)

    def _after_object(self, writer, weather, key):
        self.oracle.observe_object(writer, key)
        if weather:
            weather.after_bucket()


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
        self._stop(is_write=call in ("put", "delete"), error=StoreError)
        self.let_the_app_work(call in ("put", "delete") and self.history.writes_objects)
        if self.fault == "bad reads" and call == "get" and keys:
            store = self.history.services.store(self.history.world.store)
            store.broken[self.random.choice(list(keys))] = StoreError("InternalError")

    def after_bucket(self):
        self.let_the_app_work(is_last_moment=True)
        self._stop(is_write=True, error=StoreError)
        if self.fault == "lost replies" and self.random.random() < 0.35:
            raise StoreError("The reply was lost.")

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
            if self.history.writes_objects and database.name != "ops" and _writes(statements):
                self.let_the_app_work(is_last_moment=True)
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
