"""One writer for each table and shard."""

import json
import os
import socket
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

import psutil
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.storage.catalogue import SHARDS, Table
from resources.clock import SECOND
from resources.database.statements import Statement, among, json_rows
from resources.errors import EdgekeeperError
from resources.ops.schema import ops_table
from resources.services import Services

LEASES = ops_table("leases")
LEASE_MS = 120 * SECOND
_RENEW_SECONDS = 30
_PLACE = ["database_id", "table_name", "shard"]


@dataclass(frozen=True)
class Lease:
    services: Services
    token: str
    size: int

    def renew(self, then: Iterable[Statement] = ()) -> None:
        """Call before each write. It sends `then` to `ops` in the same request, and raises if the lease has gone."""
        renewal = sa.update(LEASES).where(LEASES.c.token == self.token).returning(LEASES.c.shard)
        results = self.services.ops.batch([renewal.values(expires_at=self.services.database_now() + LEASE_MS), *then])
        if len(results[0].rows) < self.size:
            raise EdgekeeperError("This run stalled and another writer took over its tables. Run it again.")


@contextmanager
def writer_lease(
    services: Services, tables: Sequence[Table], purpose: str, shards: Collection[str] = SHARDS
) -> Iterator[Lease]:
    """Take all the shards or none, waiting a while for another writer to finish."""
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
                lease.renew()

    try:
        _acquire(lease, places, purpose)
        threading.Thread(target=keep_alive, daemon=True).start()
        yield lease
    finally:
        done.set()
        with suppress(EdgekeeperError):  # It runs out by itself.
            services.ops.execute(sa.delete(LEASES).where(LEASES.c.token == lease.token))


def _acquire(lease: Lease, places: list[tuple[str, str, str]], purpose: str) -> None:
    services = lease.services
    deadline = time.monotonic() + services.settings.storage.lease_wait_seconds
    process = json.dumps([socket.gethostname(), os.getpid(), psutil.Process().create_time()])
    while True:
        now = services.database_now()
        rivals = sa.select(*LEASES.c["token", "purpose", "process", "table_name"]).where(
            among([LEASES.c[name] for name in _PLACE], places), LEASES.c.expires_at > now, LEASES.c.token != lease.token
        )
        holder = [sa.literal(lease.token), sa.literal(purpose), sa.literal(process), now + LEASE_MS]
        details = ["token", "purpose", "process", "expires_at"]
        take = insert(LEASES).from_select(
            _PLACE + details, sa.select(json_rows(_PLACE, places), *holder).where(~rivals.exists())
        )
        take = take.on_conflict_do_update(_PLACE, set_={name: take.excluded[name] for name in details})
        taken, held = services.ops.batch([take.returning(LEASES.c.shard), rivals])
        if len(taken.rows) == len(places):
            return
        if dead := {token for token, _, rival, _ in held.rows if _has_died(*json.loads(rival))}:
            services.ops.execute(sa.delete(LEASES).where(LEASES.c.token.in_(dead)))
        elif held.rows:
            _, rival_purpose, _, table = held.rows[0]
            if time.monotonic() >= deadline:
                raise EdgekeeperError(f"Table {table} is being written by {rival_purpose}. Try again when it ends.")
            services.progress(f"Waiting for {rival_purpose}, which is writing {table}")
            time.sleep(2)


def _has_died(host: str, pid: int, started: float) -> bool:
    """A killed run on this machine need not be waited for. If the guess is wrong, `renew` stops the loser."""
    if host != socket.gethostname():
        return False
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) > 2 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
