"""`python -m benchmarks.follow`: `edgekeeper follow` against its targets, with MinIO at 50 ms and D1 on workerd.

A change's time runs from its event to the acknowledgement, which follows the write. The rows are checked at the end.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx
import psutil

from benchmarks.storage.buckets import STORES, create_bucket, minio_server
from benchmarks.storage.proxy import counting_proxy
from resources.clock import wall_clock
from resources.stores.s3 import S3Bucket
from tests.support.command import EDGEKEEPER, Command
from tests.support.queue import queue_server
from tests.support.servers import S3_KEYS, http_server, running, wait_until, workerd_server

SETTINGS = """
bucket = "s3://app"
r2 = {{ endpoint = "{store}", access_key_id = "{access_key_id}", secret_access_key = "{secret_access_key}" }}
db.core = "{database}"
follow.queue = "{queue}"

[[table]]
name = "notes"
kind = "moved"
source = "notes/{{folder}}/{{id}}.json"
key = ["folder", "id"]
columns.folder = "key.folder"
columns.id = "key.id"
columns.title = "body.title"
columns.text = "body.text"
"""
STORAGE_REQUESTS = 400  # In five minutes, by default.
_PER_FOLDER = 1000


def key_of(number):
    return f"notes/{number // _PER_FOLDER}/{number}.json"


def body_of(title):
    return json.dumps({"title": title, "text": "word " * 60}).encode()


@contextmanager
def metered_d1(url):
    """Passes requests on, and adds up what D1 would bill."""
    used = Counter()

    def respond(method, path, headers, body):
        reply = client.post(f"{url}/raw", content=body, headers={"Content-Type": "application/json"})
        used.update(requests=1, rows_read=sum(each["meta"]["rows_read"] for each in reply.json().get("result") or ()))
        return reply.status_code, {}, reply.content

    with httpx.Client(trust_env=False, timeout=60) as client, http_server(respond) as address:
        yield f"{address}/d1/database/app", used


class Rig:
    def __init__(self, stack, rows):
        STORES.mkdir(parents=True, exist_ok=True)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=STORES)))
        (self.folder / "workerd").mkdir()
        self.database = stack.enter_context(workerd_server(self.folder / "workerd")).new_database()
        port = stack.enter_context(minio_server(self.folder))
        create_bucket(f"http://127.0.0.1:{port}/app")
        key_id, secret = S3_KEYS.values()
        bucket = S3Bucket("app", endpoint=f"http://127.0.0.1:{port}", key_id=key_id, secret=secret)
        self.bucket, self.titles = stack.enter_context(closing(bucket)), {}
        self.proxy = stack.enter_context(counting_proxy(port, delay=0.05))
        self.queue = stack.enter_context(queue_server(wall_clock))
        metered, self.used = stack.enter_context(metered_d1(self.database))
        settings = SETTINGS.format(store=self.proxy.url, database=metered, queue=self.queue.url, **S3_KEYS)
        (self.folder / "edgekeeper.toml").write_text(settings)
        self.write_many(range(rows), "First")
        unlimited = Command(self.folder, EDGEKEEPER_D1__REQUESTS_PER_FIVE_MINUTES="1000000")
        unlimited("init", "--create")
        unlimited("phase", "set", "all", "r2-only")
        subprocess.run(
            [EDGEKEEPER, "backfill"], cwd=self.folder, env=unlimited.environment, check=True, capture_output=True
        )
        (self.folder / ".edgekeeper/budget.sqlite").unlink()
        process = stack.enter_context(running([EDGEKEEPER, "follow"], cwd=self.folder, stderr=subprocess.DEVNULL))
        self.follower = psutil.Process(process.pid)
        wait_until(lambda: self.queue.requests["pull"], "the follower")

    def write_many(self, numbers, title):
        """MinIO keeps a small object in one file that does not hold its key, so a hard link is a copy."""
        for number in numbers:
            file = self.folder / "data/app" / key_of(number) / "xl.meta"
            if number % _PER_FOLDER == 0:
                self.bucket.put(key_of(number), body_of(title))
                original = file
            else:
                file.parent.mkdir(exist_ok=True)
                file.unlink(missing_ok=True)
                file.hardlink_to(original)
            self.titles[number] = title

    def change(self, number, title):
        """None deletes."""
        if title:
            self.bucket.put(key_of(number), body_of(title))
        else:
            self.bucket.delete([key_of(number)])
        self.titles[number] = title
        self.queue.notify(key_of(number), action="PutObject" if title else "DeleteObject")

    def measure(self, work):
        """Until every event has been acknowledged."""
        self.used.clear()
        self.queue.waits.clear()
        self.proxy.take_counts()
        cpu, started = sum(self.follower.cpu_times()[:2]), time.monotonic()
        work()
        wait_until(lambda: not len(self.queue), "the queue to empty", seconds=1800)
        self.seconds, self.cpu = time.monotonic() - started, sum(self.follower.cpu_times()[:2]) - cpu
        self.listings = self.proxy.take_counts()["LIST"]
        return [wait / 1000 for wait in self.queue.waits]

    def stored_titles(self):
        asked = {"sql": "SELECT CAST(id AS INTEGER), title FROM notes"}
        reply = httpx.post(f"{self.database}/raw", json=asked, trust_env=False, timeout=120)
        return dict(reply.json()["result"][0]["results"]["rows"])


def lone_changes(rig, options):
    def work():
        for number in range(10):
            time.sleep(4 + number / 10)
            rig.change(number, f"Lone {number}")

    waits = rig.measure(work)
    yield "a lone change, the slowest of 10", max(waits), "s", max(waits) <= 1.5


def steady_changes(rig, options):
    """Of five changes, three are edits, one is a new object and one a deletion."""
    rng, changes = random.Random(1), 50 * options.seconds
    deleted = min(changes // 5, options.rows // 25)  # Within the brake's limit.
    plan = [(number, None) for number in rng.sample(range(options.rows), deleted)]
    plan += [(options.rows + number, "New") for number in range(changes // 5)]
    edited = rng.sample(sorted(set(range(options.rows)) - {number for number, _ in plan}), changes - len(plan))
    plan += [(number, "Edited") for number in edited]
    rng.shuffle(plan)

    def work():
        started = time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            for position, change in enumerate(plan):
                time.sleep(max(0, started + position / 50 - time.monotonic()))
                pool.submit(rig.change, *change)

    waits = rig.measure(work)
    slow, left = statistics.quantiles(waits, n=20)[-1], 1 - rig.used["requests"] * 300 / rig.seconds / STORAGE_REQUESTS
    yield "at 50 a second, 95% within", slow, "s", slow <= 3
    yield "  storage's requests left over", 100 * left, "%", left >= 0.25
    yield "  rows read for each change", rig.used["rows_read"] / changes, "", rig.used["rows_read"] < 50 * changes
    yield "  listings", rig.listings, "", not rig.listings
    yield "  the follower's CPU", 100 * rig.cpu / rig.seconds, "%", None


def backlog(rig, options):
    numbers = range(options.rows // 2)
    rig.write_many(numbers, "Backlog")
    rig.measure(lambda: rig.queue.notify(*map(key_of, numbers)))
    rate = len(numbers) / rig.seconds
    yield f"a backlog of {len(numbers):,} drains at", rate, "a second", rate >= 500
    yield "  the follower's CPU for each", 1000 * rig.cpu / len(numbers), "ms", None
    megabytes = rig.follower.memory_info().rss / 1e6
    yield "  its memory", megabytes, "MB", megabytes <= 170


def idle(rig, options):
    time.sleep(15)
    rig.measure(lambda: time.sleep(options.idle))
    yield (
        f"idle for {options.idle} s: D1 requests",
        rig.used["requests"],
        "",
        rig.used["requests"] <= options.idle / 300,
    )
    yield "  listings", rig.listings, "", not rig.listings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="The backlog changes half of them.")
    parser.add_argument("--seconds", type=int, default=300, help="Of steady changes.")
    parser.add_argument("--idle", type=int, default=120, help="Seconds.")
    options, missed = parser.parse_args(), 0
    with ExitStack() as stack:
        rig = Rig(stack, options.rows)
        for part in (lone_changes, steady_changes, backlog, idle):
            for what, figure, unit, is_met in part(rig, options):
                print(f"{what:<40} {figure:9,.2f} {unit:<9}{'MISSED' if is_met is False else ''}", flush=True)
                missed += is_met is False
        assert rig.stored_titles() == {number: title for number, title in rig.titles.items() if title}
    sys.exit(f"Targets missed: {missed}." if missed else 0)


if __name__ == "__main__":
    main()
