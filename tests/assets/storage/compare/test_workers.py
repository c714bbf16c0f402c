"""A large table that worker processes compare must end as one that a single process does."""

import json
import os
import threading
import tomllib

import psutil
import pytest

from assets.storage.actions.init import initialise
from assets.storage.actions.sync import Mode, SyncRequest, sync
from assets.storage.compare.cache import clear_cache
from assets.storage.load import load_catalogue
from resources.services import Services
from resources.settings import Settings
from resources.worker_pool import usable_cores
from tests.support.migration import record_phase

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="One core has no use for workers.")

SHOP = """
[[table]]
name = "orders"
kind = "moved"
source = "orders/{id}.json"
key = ["id"]
owner = "customer"
where = "!(body.until) || body.until > now()"
columns.id = "key.id"
columns.customer = "body.customer"
columns.note = "body.note"
columns.total = { from = "body.total", type = "real" }

[[table]]
name = "lines"
kind = "derived"
source = "orders/{id}.json"
each = "body.lines"
key = ["id", "position"]
columns.id = "key.id"
columns.position = { from = "index", type = "integer" }
columns.sku = "item"
"""
ORDERS = """CREATE TABLE orders (
id TEXT PRIMARY KEY COLLATE NOCASE, customer TEXT, note TEXT DEFAULT (lower('NONE')), total REAL CHECK (total < 59))"""


class Shop:
    def __init__(self, folder, **settings):
        (folder / "bucket").mkdir(parents=True)
        given = {"bucket": "bucket", "storage": {"large_table": 10}, **tomllib.loads(SHOP), **settings}
        self.settings, self.said = Settings(folder=folder, home=folder / "home", **given), []
        self.services = Services(self.settings, progress=self.said.append)
        self.catalogue, self.core = load_catalogue(self.settings), self.services.database("core")
        if self.core.is_local:
            self.core.create()
        self.core.execute(ORDERS)
        initialise(self.services, self.catalogue, create_on_d1=True)
        record_phase(self.services, self.catalogue, self.catalogue.tables, "r2-only")
        for number in range(60):
            order = {"customer": f"c{number % 7}", "total": number + 0.5, "lines": ["é"] * (number % 3)}
            self.put(number, order | ({"note": "\ud800 x"} if number % 2 else {}))
        self.put("old", {"until": "2001-01-01"})
        self.put("bad", [])
        self.services.bucket.put("orders/deeper/stray.json", b"{}")

    @property
    def has_lost_a_worker(self):
        return any("A worker process stopped" in line for line in self.said)

    def put(self, name, body):
        self.services.bucket.put(f"orders/{name}.json", json.dumps(body).encode())

    def run(self, mode="reconcile"):
        report = sync(self.services, self.catalogue, SyncRequest(mode=Mode(mode), tables=self.catalogue.tables))
        found = {
            name: (
                each.counts,
                each.parity.outcomes,
                sum(verdict.coverage.unclaimed for verdict in each.parity.shards.values()),
                sorted((f.outcome, f.source or "", f.key or (), f.reason) for f in each.comparison.findings),
                self.core.execute(f"SELECT * FROM {name} ORDER BY 1, 2").rows,
            )
            for name, each in report.tables.items()
        }
        return found, report.objects_read.total()


@pytest.fixture
def open_shop(tmp_path):
    shops = []
    yield lambda **settings: shops.append(Shop(tmp_path / str(len(shops)), **settings)) or shops[-1]
    for shop in shops:
        shop.services.close()


def children():
    running = psutil.process_iter(["ppid", "cmdline"])
    return {p for p in running if p.info["ppid"] == os.getpid() and "worker_pool" in str(p.info["cmdline"])}


def with_workers(shop, mode="reconcile"):
    before = os.times().children_user
    return shop.run(mode), os.times().children_user > before


def test_workers_give_what_one_process_gives(open_shop):
    shop, alone = open_shop(), open_shop(r2={"concurrency": 1})

    expected, has_used_workers = with_workers(alone, "backfill")
    assert (expected[0]["orders"][1], has_used_workers) == ({"same": 59, "invalid": 2, "expected": 1}, False)
    assert with_workers(shop, "backfill") == (expected, True)
    assert with_workers(shop) == (alone.run(), False)

    for each in (shop, alone):
        each.put(1, {"customer": "new", "lines": ["a", "b", "c"]})
        each.services.bucket.delete(["orders/2.json"])
        each.core.execute("UPDATE orders SET total = 0 WHERE id = '3'")
        clear_cache(each.settings)
    assert with_workers(shop) == (alone.run(), True)
    assert (shop.has_lost_a_worker, children()) == (False, set())


@pytest.mark.real
def test_workers_read_a_bucket_while_the_run_writes_d1(open_shop, real_settings):
    remote = {name: getattr(real_settings, name) for name in ("bucket", "r2", "db")}
    alone = open_shop(r2={"concurrency": 1})

    assert with_workers(shop := open_shop(**remote), "backfill") == (alone.run("backfill"), True)
    assert not shop.has_lost_a_worker


def test_a_backfill_has_workers_although_a_check_has_filled_the_cache(open_shop):
    (shop := open_shop()).run("check")

    expected, _ = open_shop(r2={"concurrency": 1}).run("backfill")
    assert with_workers(shop, "backfill") == ((expected, 60), True)  # Two objects make no row, and stay cached.


def test_a_very_large_table_is_filled_and_compared_as_any_other(open_shop):
    shop, alone = open_shop(storage={"large_table": 1}), open_shop(r2={"concurrency": 1})
    assert with_workers(shop, "backfill") == (alone.run("backfill"), True)

    for each in (shop, alone):
        clear_cache(each.settings)
    assert (shop.run(), shop.has_lost_a_worker) == (alone.run(), False)


def test_a_table_without_shards_stays_in_one_process(open_shop):
    tables = [table | {"shard": False} for table in tomllib.loads(SHOP)["table"]]
    (found, _), has_used_workers = with_workers(open_shop(table=tables), "backfill")

    assert (found["orders"][0].inserted, has_used_workers) == (59, False)


def test_tables_from_the_same_objects_read_each_once(open_shop):
    assert open_shop(r2={"concurrency": 1}).run("check")[1] == 62


def test_a_run_goes_on_when_its_worker_is_killed(open_shop):
    shop, done = open_shop(), threading.Event()

    def kill_one():
        while len(found := children()) < 2:
            if done.wait(0.01):
                return
        found.pop().kill()

    (killer := threading.Thread(target=kill_one)).start()
    result = shop.run("backfill")
    done.set()
    killer.join()

    assert result == open_shop(r2={"concurrency": 1}).run("backfill")
    assert (shop.has_lost_a_worker, children()) == (True, set())
