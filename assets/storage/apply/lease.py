"""One writer for each table and shard."""

import json
import os
import socket
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from uuid import uuid4

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.storage.catalogue import SHARDS, Table
from resources.clock import SECOND
from resources.database.base import Result
from resources.database.statements import Statement, among, json_rows
from resources.errors import EdgekeeperError, RowRefusedError
from resources.ops.schema import ops_table
from resources.processes import is_running
from resources.services import Services

LEASES = ops_table("leases")
LEASE_MS = 120 * SECOND
_RENEW_SECONDS = 30
_PLACE = ["database_id", "table_name", "shard"]


class LeaseTakenError(EdgekeeperError):
    pass


@dataclass(frozen=True)
class Lease:
    services: Services
    token: str
    size: int
    displaced: set[str] = field(default_factory=set)  # The tables for which it took over an unreturned lease.
    is_wanted: threading.Event = field(default_factory=threading.Event)  # Another writer waits for it to be given up.

    def write(self, statements: Iterable[Statement] = ()) -> list[Result]:
        """Renews the lease and sends the statements to `ops`, in one request. None applies if the lease has gone."""
        mine = LEASES.c.token == self.token
        is_lost = sa.select(sa.func.count()).where(mine).scalar_subquery() < self.size
        # A batch stops at its first error, and this is one: the token may not be NULL.
        blanks = [sa.literal("") for _ in _PLACE]
        fence = sa.insert(LEASES).from_select([*_PLACE, "token"], sa.select(*blanks, sa.null()).where(is_lost))
        renewal = sa.update(LEASES).where(mine).values(expires_at=self.services.database_now() + LEASE_MS)
        try:
            _, renewed, *results = self.services.ops.batch([fence, renewal.returning(LEASES.c.is_wanted), *statements])
        except RowRefusedError as error:
            if "leases.token" not in error.cause:
                raise
            raise EdgekeeperError("This run stalled and another writer took over its tables. Run it again.") from None
        if (1,) in renewed.rows:
            self.is_wanted.set()
        return results


@contextmanager
def writer_lease(
    services: Services,
    tables: Sequence[Table],
    purpose: str,
    shards: Collection[str] = SHARDS,
    *,
    gives_way: bool = False,
) -> Iterator[Lease]:
    """Take all the shards or none, waiting a while for another writer to finish.

    A holder that `gives_way` waits for nobody, and is to give the lease up soon after it `is_wanted`.
    """
    places = [
        (services.database(table.database).identity, table.name, shard)
        for table in tables
        for shard in table.shards(shards)
    ]
    lease = Lease(services, uuid4().hex, len(places))
    done = threading.Event()

    def keep_alive() -> None:
        while not done.wait(_RENEW_SECONDS):
            with suppress(EdgekeeperError):  # The next write finds out.
                lease.write()

    try:
        _acquire(lease, places, purpose, gives_way)
        threading.Thread(target=keep_alive, daemon=True).start()
        yield lease
    finally:
        done.set()
        with suppress(EdgekeeperError):  # It runs out by itself.
            services.ops.execute(sa.delete(LEASES).where(LEASES.c.token == lease.token))


def _acquire(lease: Lease, places: list[tuple[str, str, str]], purpose: str, gives_way: bool) -> None:
    services = lease.services
    started, patience = time.monotonic(), services.settings.storage.lease_wait_seconds
    process = json.dumps([socket.gethostname(), os.getpid(), time.time()])
    while True:
        now = services.database_now()
        others = among([LEASES.c[name] for name in _PLACE], places) & (LEASES.c.token != lease.token)
        rivals = sa.select(*LEASES.c["token", "purpose", "process", "table_name", "is_wanted"]).where(
            others, LEASES.c.expires_at > now
        )
        lapsed = sa.select(LEASES.c.table_name).where(others, LEASES.c.expires_at <= now)
        holder = [sa.literal(lease.token), sa.literal(purpose), sa.literal(process), now + LEASE_MS]
        holder.append(sa.literal(0) if gives_way else sa.null())
        details = ["token", "purpose", "process", "expires_at", "is_wanted"]
        take = insert(LEASES).from_select(
            _PLACE + details, sa.select(json_rows(_PLACE, places), *holder).where(~rivals.exists())
        )
        take = take.on_conflict_do_update(_PLACE, set_={name: take.excluded[name] for name in details})
        displaced, taken, held = services.ops.batch([lapsed, take.returning(LEASES.c.shard), rivals])
        # After a lost reply, it is not known whose lease the first try took.
        lease.displaced.update([name for _, name, _ in places] if taken.repeated else [n for (n,) in displaced.rows])
        if len(taken.rows) == len(places):
            return
        if dead := {token for token, _, rival, *_ in held.rows if _has_died(*json.loads(rival))}:
            services.ops.execute(sa.update(LEASES).where(LEASES.c.token.in_(dead)).values(expires_at=0))
        elif held.rows:
            token, rival_purpose, _, table, is_wanted = min(held.rows, key=lambda row: row[-1] is not None)
            waited, will_give_way = time.monotonic() - started, is_wanted is not None
            if gives_way:
                raise LeaseTakenError(f"It waits for {rival_purpose}, which is writing {table}.")
            if waited >= (max(patience, LEASE_MS / SECOND) if will_give_way else patience):
                raise LeaseTakenError(f"Table {table} is being written by {rival_purpose}. Try again when it ends.")
            if is_wanted == 0:
                services.ops.execute(sa.update(LEASES).where(LEASES.c.token == token).values(is_wanted=1))
            elif not will_give_way:
                services.progress(f"Waiting for {rival_purpose}, which is writing {table}")
            time.sleep(0.5 if will_give_way else 2)


def _has_died(host: str, pid: int, started: float) -> bool:
    """A killed run on this machine need not be waited for. If the guess is wrong, `Lease.write` stops the loser."""
    return host == socket.gethostname() and not is_running(pid, started)
