"""Shards in processes of their own, which die by SIGKILL. Run as `python -m tests.assets.fleet.workers die|race …`."""

import asyncio
import multiprocessing
import os
import random
import signal
import sys
import time

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.attestation.attester import Attester
from assets.fleet.ledger.claims import Claimer
from assets.fleet.ledger.rounds import open_round
from assets.fleet.ledger.tables import jobs
from assets.fleet.probe.prober import Prober
from assets.fleet.rounds.plan import ShardPlan
from assets.fleet.rounds.shard import ShardWorker, run_shard
from benchmarks.probes.simulation import ScriptedProber
from resources.clock import MINUTE
from resources.database.address import open_database
from resources.errors import TransientDatabaseError
from resources.services import Services
from resources.settings import load_settings
from tests.support.seams import ManualClock, WatchedDatabase

CLAIMERS = 8
FORK = multiprocessing.get_context("fork")


def sigkill(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def shard_services(now):
    ops = WatchedDatabase(open_database(settings := load_settings(), "ops"))
    return Services(settings, databases={"ops": ops}, clock=ManualClock(now)), ops


def die(round_id, now, step):
    services, ops = shard_services(int(now))

    def stop_partway(statements):
        for position, (sql, _) in enumerate(statements):
            if sql.startswith(step):
                ops.inner.send(statements[:position])
                sigkill()

    ops.before = stop_partway
    prober = ScriptedProber(services.now, seconds=sigkill if step == "check" else lambda url: 0)
    asyncio.run(run_shard(services, ShardPlan(int(round_id), 0), prober))
    sigkill()


class TwoWriteClaimer(Claimer):
    """The mistake: choose the servers with one request, and take them with another."""

    def claim(self, token, wanted, now):
        claim = super().claim(token, wanted, now)
        chosen = self.services.database("ops").execute(claim.select).rows
        if not chosen:
            return sa.select(1)
        columns = "server_id host round_id shard token requested_at lease_until min_gap_ms".split()
        return insert(jobs).values([dict(zip(columns, row, strict=True)) for row in chosen]).on_conflict_do_nothing()


def claim_and_check(claimer, number, now, *, concurrency=2, is_mortal=False, before_writing=lambda: None):
    """One of several rounds at once. It loses every fifth reply and, if mortal, dies after a few requests."""
    services, ops = shard_services(now)
    plan = ShardPlan(open_round(services, f"{now}-{number}").id, 0, concurrency)
    chance, last_request = random.Random(number), len(ops.requests) + 1 + number % 3

    def disturb(statements):
        if is_mortal and len(ops.requests) >= last_request:
            ops.inner.send(statements[: chance.randint(0, len(statements))])
            sigkill()
        if not statements[0].sql.startswith("SELECT"):
            before_writing()

    def lose_reply(statements):
        if (len(ops.requests) + number) % 5 == 0:
            raise TransientDatabaseError("The reply was lost.")

    async def work():
        async with Attester.from_settings(services.settings) as attester:
            prober = Prober(allow=services.settings.probe.allow)
            await ShardWorker(plan, claimer(services, plan.round_id, 0), prober, attester, services.now, {}).work()

    ops.before, ops.after = disturb, lose_reply
    asyncio.run(work())


def wave(claimer, now, mortals):
    """Eight claimers at once, and a ninth that stalls before its first write until they are done."""
    has_stalled, may_go_on = FORK.Event(), FORK.Event()

    def start(number, **options):
        (worker := FORK.Process(target=claim_and_check, args=(claimer, number, now), kwargs=options)).start()
        return worker

    def stall():
        has_stalled.set()
        may_go_on.wait(120)

    slow = start(CLAIMERS, concurrency=24, before_writing=stall)
    has_stalled.wait(120)
    workers = [start(number, is_mortal=number < mortals) for number in range(CLAIMERS)]
    for worker in workers:
        worker.join()
    may_go_on.set()
    slow.join()
    time.sleep(0.3)  # Minutes pass here, in which servers notice that a dead worker has gone.
    return [worker.exitcode for worker in [*workers, slow]]


def race(now, claim):
    """Three waves within ten minutes, so that a second visit to any server is a double check. Prints the kills."""
    claimer = {"one statement": Claimer, "two writes": TwoWriteClaimer}[claim]
    Prober()  # Loads the certificates once for all.
    exits = [
        code
        for number, mortals in enumerate([6, 4, 0])
        for code in wave(claimer, int(now) + number * 3 * MINUTE, mortals)
    ]
    assert set(exits) <= {0, -signal.SIGKILL}
    print(exits.count(-signal.SIGKILL))


if __name__ == "__main__":
    {"die": die, "race": race}[sys.argv[1]](*sys.argv[2:])
