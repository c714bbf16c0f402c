"""`python -m benchmarks.storage.kv [KEYS]`: a backfill and a reconcile from KV's stand-in, through the command."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from resources.clock import DAY, SECOND, wall_clock
from tests.support.command import Command
from tests.support.kv import kv_server

SETTINGS = """
kv.links = "{url}"
d1.requests_per_five_minutes = 1000000

[[table]]
name = "links"
kind = "moved"
store = "links"
source = "link:{{slug}}"
key = ["slug"]
columns.slug = "key.slug"
columns.url = "body.url"
columns.user = "metadata.user"
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", type=int, nargs="?", default=20_000)
    keys, tomorrow = parser.parse_args().keys, (wall_clock() + DAY) // SECOND
    with tempfile.TemporaryDirectory() as folder, kv_server(wall_clock) as kv:
        for number in range(keys):
            kv.put(f"link:{number}", {"url": f"/{number}"}, metadata={"user": f"u{number % 99}"}, expiration=tomorrow)
        Path(folder, "edgekeeper.toml").write_text(SETTINGS.format(url=kv.url))
        for command in ("init", "backfill", "reconcile"):
            kv.requests.clear()
            started, before = time.monotonic(), _cpu_of_children()
            Command(folder)(command)
            seconds, cpu = time.monotonic() - started, _cpu_of_children() - before
            print(f"{command:<10} {seconds:6.1f} s {cpu:6.1f} s of CPU {kv.requests.total():6,} requests")


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
