"""Requests to KV's stand-in in a backfill and a reconcile, beside the fewest that KV's API allows."""

import argparse
import math

from benchmarks.results import at_most, print_targets
from benchmarks.storage.contenders import scratch
from resources.clock import DAY, SECOND, wall_clock
from resources.stores.pairs import KEYS_PER_PAGE, KEYS_PER_READ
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
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storage.kv", description=__doc__)
    parser.add_argument("--keys", type=int, default=20_000)
    keys, tomorrow, targets = parser.parse_args().keys, (wall_clock() + DAY) // SECOND, []
    fewest = math.ceil(keys / KEYS_PER_PAGE) + math.ceil(keys / KEYS_PER_READ)
    with scratch() as folder, kv_server(wall_clock) as kv:
        for number in range(keys):
            kv.put(f"link:{number}", {"url": f"/{number}"}, metadata={"user": f"u{number % 99}"}, expiration=tomorrow)
        (folder / "edgekeeper.toml").write_text(SETTINGS.format(url=kv.url))
        Command(folder)("init")
        for command in ("backfill", "reconcile"):
            kv.requests.clear()
            assert Command(folder).json(command)["tables"]["links"]["rows"] == keys
            title = f"Requests in a {command} of {keys:,} keys, where the fewest are {fewest:,}"
            targets.append(at_most(title, kv.requests.total(), int(fewest * 1.1)))
    print_targets(targets)


if __name__ == "__main__":
    main()
