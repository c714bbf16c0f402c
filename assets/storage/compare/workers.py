"""Compares a large table's shards in other processes, which write nothing but the cache."""

import gc
import io
import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from assets.gc_tuning import collect_seldom
from assets.storage.catalogue import Catalogue, Table
from assets.storage.compare.listing import Listing
from assets.storage.compare.lookups import Lookups
from assets.storage.compare.members import PackedMembers
from assets.storage.compare.shard_pass import Alike, ByShard, ShardPass
from assets.storage.findings import ShardFindings
from assets.storage.load import load_catalogue
from assets.storage.state.state import State, TableState
from resources.database.paging import in_pages
from resources.services import Services
from resources.settings import Settings
from resources.worker_pool import WorkerError, WorkerPool, usable_cores

_WORKERS = 2  # They compare rows as fast as one process can write them.
_ONE_WORKER_FROM = 30  # Large tables' worth. Each holds a shard, and two of a million rows would take 450 MB.
_FINDINGS_PER_PAGE = 1000

_Dumped = tuple[ShardFindings, list[bytes], list[bytes]]
_Result = tuple[dict[tuple[str, str], _Dumped], Counter[str]]  # With the objects that were read.


class _Task(NamedTuple):
    state: bytes
    started_at: int
    listed_at: int
    now: int
    alike: Alike
    members: list[PackedMembers]


def can_hand_over(known: TableState) -> bool:
    """Whether another process can open the same store, and make the same rows from nothing but each object."""
    services = known.services
    return bool(services.settings.table) and services.follows_from_settings and known.traits.has_folders


def is_worth_handing_over(known: TableState) -> bool:
    """One process compares while it waits for a bucket, so workers gain only if its writes wait for a network too."""
    has_gain = known.traits.is_local or not known.services.database(known.table.database).is_local
    return has_gain and min(usable_cores(), known.services.settings.r2.concurrency) >= _WORKERS


class ShardWorkers:
    def __init__(self, services: Services) -> None:
        self._services, self._pool = services, _pool(services.settings, _WORKERS)

    def has_room_for_two(self, rows: int) -> bool:
        return rows <= _ONE_WORKER_FROM * self._services.settings.storage.large_table

    def start(self, rows: int) -> None:
        """For a table that has at least so many."""
        if self._pool.size > 1 and not self.has_room_for_two(rows):
            self._pool.close()
            self._pool = _pool(self._services.settings, 1)
        with suppress(WorkerError):  # It is tried again, and reported, when they are needed.
            self._pool.start()

    def close(self) -> None:
        self._pool.close()

    def compare_shards(self, own: ShardPass, shards: Iterator[Alike]) -> Iterator[ByShard]:
        """If a worker fails, `own` compares what is left, and so meets any error that is not the worker's."""
        sent: deque[Alike] = deque()
        try:
            for dumped, objects_read in self._pool.map(self._tasks(own, shards, sent)):
                sent.popleft()
                own.count_reads(objects_read)
                yield {place: _load_findings(*dumped.pop(place)) for place in list(dumped)}
        except WorkerError as error:
            self._services.progress(f"A worker process stopped ({error}), so the comparison goes on without it")
            yield from own.compare_shards(chain(sent, shards))

    def _tasks(self, own: ShardPass, shards: Iterable[Alike], sent: deque[Alike]) -> Iterator[_Task]:
        known = own.lookups.state.tables
        for alike in shards:
            sent.append(alike)
            state = _dump_state(own.lookups.state, [stored.table for stored in alike])
            members = [own.listing.members.hand_over(known[stored.table].table, stored.name) for stored in alike]
            yield _Task(state, own.started_at, own.listing.started_at, own.lookups.now, alike, members)


def _pool(settings: Settings, size: int) -> WorkerPool[_Task, _Result]:
    r2 = settings.r2.model_copy(update={"concurrency": settings.r2.concurrency // size})
    return WorkerPool(partial(_open_worker, settings.model_copy(update={"r2": r2})), size)


def _open_worker(settings: Settings) -> Callable[[_Task], _Result]:
    collect_seldom()
    work = partial(_compare, Services(settings), load_catalogue(settings))
    gc.freeze()
    return work


def _compare(services: Services, catalogue: Catalogue, task: _Task) -> _Result:
    gc.collect()  # What the last task left.
    state, listing = _load_state(task.state, services, catalogue), Listing(services, catalogue, {})
    for stored, members in zip(task.alike, task.members, strict=True):
        listing.receive_members(catalogue.table(stored.table), stored.name, members)
    lookups = Lookups(services, catalogue, state, listing)
    listing.started_at, lookups.now = task.listed_at, task.now
    shard_pass = ShardPass(services, state, lookups, task.started_at)
    waves = shard_pass.compare_shards([task.alike])
    return {place: _dump_findings(each) for wave in waves for place, each in wave.items()}, shard_pass.objects_read


def _dump_findings(shard: ShardFindings) -> _Dumped:
    """A page at a time, since pickling takes more memory than the findings themselves."""
    lists: list[Sequence[object]] = [shard.others, shard.revisions]
    others, revisions = ([pickle.dumps(page) for page in in_pages(items, _FINDINGS_PER_PAGE)] for items in lists)
    return replace(shard, others=[], revisions=[]), others, revisions


def _load_findings(shard: ShardFindings, *lists: list[bytes]) -> ShardFindings:
    shard.others, shard.revisions = ([item for page in pages for item in pickle.loads(page)] for pages in lists)
    return shard


def _dump_state(state: State, tables: Iterable[str]) -> bytes:
    """Without the services and the tables, of which a worker has its own."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> tuple[str, ...] | None:
            if isinstance(value, Table):
                return value.name, value.mapping_version
            return () if isinstance(value, Services) else None

    Pickler(file := io.BytesIO()).dump(replace(state, tables={name: replace(state.tables[name]) for name in tables}))
    return file.getvalue()


def _load_state(dumped: bytes, services: Services, catalogue: Catalogue) -> State:
    own = {(): services} | {(table.name, table.mapping_version): table for table in catalogue.tables}

    class Unpickler(pickle.Unpickler):
        persistent_load = own.__getitem__

    state: State = Unpickler(io.BytesIO(dumped)).load()
    return state
