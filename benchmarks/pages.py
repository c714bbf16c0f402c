"""Each page with 100,000 servers and a table of 1,000,000 rows, on SQLite: its time, and its requests to `ops`."""

import argparse
import json
import statistics
import time
import tomllib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from assets.fleet.actions.report import make_daily_report
from orchestration.cli.console import print_table
from orchestration.launch import open_instance
from resources.clock import DAY
from resources.settings import Settings
from tests.support.fleet import Fleet
from tests.support.migration import Migration
from tests.support.pages import Pages, values_of
from tests.support.seams import ManualClock

TARGET_MS, ROWS_PER_OBJECT, CONFLICTS, WATCHED, CHECKED = 300, 100, 2000, 100, 200
TABLE = """
[[table]]
name = "lines"
kind = "moved"
source = "orders/{id}.json"
each = "body.lines"
key = ["order_id", "position"]
columns.order_id = "key.id"
columns.position = { from = "index", type = "integer" }
columns.sku = "item.sku"
"""


def fill_table(migration, rows):
    def write(orders, sku):
        for order in range(orders):
            body = json.dumps({"lines": [{"sku": sku}] * ROWS_PER_OBJECT})
            migration.put(f"orders/{order:06}.json", body, settled=False)
        migration.clock.advance(1000)

    write(rows // ROWS_PER_OBJECT, "first")
    migration.backfill(run_id="backfill")
    write(changed := CONFLICTS // ROWS_PER_OBJECT, "object")
    migration.sql(f"UPDATE lines SET sku = 'row' WHERE order_id < '{changed:06}'")
    migration.run("check")


def fill_fleet(fleet, servers):
    """Some are checked by real rounds. The rest are given a status and 30 days of health; a sixth are down."""
    fleet.shape(shards=0, concurrency=50)
    checked = fleet.add_many(CHECKED)
    fleet.round()
    for url in checked[:WATCHED]:
        fleet.approve(url)
    fleet.add(*(f"https://host{number}.example/mcp" for number in range(servers - CHECKED)), due_now=False)
    now, days = fleet.clock(), json.dumps(list(range(1, 31)))
    fleet.database.batch(
        [
            f"UPDATE servers SET checked_at = {now}, status = 'ok', health = iif(id % 6, 'up', 'down') "
            "WHERE checked_at IS NULL",
            f"INSERT INTO daily_health SELECT s.id, {now // DAY} - value, 2, 0, '{{\"120\":2}}' "
            f"FROM servers s CROSS JOIN json_each('{days}')",
        ]
    )
    make_daily_report(fleet.services)
    return checked[0]


def measure(migration, ask):
    ask()  # Templates are compiled at their first use.
    times = []
    for _ in range(5):
        migration.forget_calls()
        started = time.perf_counter(), time.process_time()
        ask()
        times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, cpu = (round(1000 * statistics.median(each)) for each in zip(*times, strict=True))
    return wall, cpu, sum(len(database.requests) for database in migration.databases.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=100_000)
    parser.add_argument("--rows", type=int, default=1_000_000)
    sizes, clock = parser.parse_args(), ManualClock()
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bucket").mkdir()
        settings = Settings(folder=folder, home=folder / "home", bucket="bucket", **tomllib.loads(TABLE))
        with closing(Migration(settings, clock)) as migration, open_instance(settings) as instance:
            fill_table(migration, sizes.rows)
            url, pages = fill_fleet(Fleet(settings, clock), sizes.servers), Pages(migration.services, instance)
            paths = ["", "tables", "tables/lines", "tables/lines/repair", "tables/lines/undo?id=backfill"]
            paths += ["tables/lines/settle?side=r2&conflict=all", "servers", "servers?q=host9", "servers?show=down"]
            paths += [
                f"servers?page={sizes.servers // 100}",
                f"server?url={url}",
                f"server/approve?url={url}",
                "report",
            ]
            lines = [(f"/{path}", *measure(migration, lambda path=path: pages.html(path))) for path in paths]
            listed = values_of(pages.html("tables/lines"), "data-difference=")
            revealing = measure(migration, lambda: pages.post("tables/lines/reveal", difference=listed[0]))
    print(f"{sizes.servers:,} servers and {sizes.rows:,} rows. Medians of five; the target is {TARGET_MS} ms.")
    print_table(["Page", "ms", "CPU ms", "Requests"], [*lines, ("Reveal one row", *revealing)])


if __name__ == "__main__":
    main()
