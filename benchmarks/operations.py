"""The audits on a large ledger, and the log summaries on a large fortnight. Both on the embedded back ends."""

import resource
import tempfile
import time
from pathlib import Path

from assets.storage.actions.init import initialise
from assets.storage.catalogue import find_breaches
from assets.storage.logs.summaries import log_prefixes, summarise, utc_day
from assets.storage.voicedrop.audits.usage import USAGE
from assets.storage.voicedrop.catalogue import VOICEDROP
from orchestration.demo.bucket import invent_objects
from resources.clock import DAY, from_iso
from resources.services import Services
from resources.settings import Settings

ROWS, USERS, NOW = 1_000_000, 20_000, from_iso("2026-08-01")


def fill_ledger(usage):
    """Each user has one grant, and spends one unit in each further row."""
    left = 1000 - (spent := ROWS // USERS - 1)
    user, is_first = f"printf('users/anon-%032x/', i % {USERS})", f"i < {USERS}"
    entry = f"iif({is_first}, 'grant', 'spend'), iif({is_first}, 1000, 1), iif({is_first}, 'signup', 'asr')"
    for table, count, values in [
        ("ledger", ROWS, f"i + 1, {user}, {NOW} + i, {entry}, json_object('stem', i), {left}"),
        ("bucket", USERS, f"i + 1, {user}, 1000, {left}, 'signup', {NOW} + i, NULL"),
        ("account", USERS, f"{user}, {left}, 1000, {spent}, {NOW}, {NOW}"),
    ]:
        numbers = f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})"
        usage.execute(f"{numbers} INSERT INTO {table} SELECT {values} FROM n")


def timed(what, work):
    started = time.perf_counter()
    result = work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{what}: {time.perf_counter() - started:.2f} s, {peak} MB at most so far")
    return result


def main(folder):
    (folder / "bucket").mkdir()
    with Services(Settings(folder=folder, home=folder / "home", bucket="bucket")) as services:
        initialise(services, VOICEDROP)
        fill_ledger(usage := services.database("usage"))
        assert not timed(f"Audit of {ROWS:,} ledger rows", lambda: find_breaches(usage, USAGE))

        prefix = log_prefixes(VOICEDROP)[0]
        logs = [services.bucket.put(*item) for item in invent_objects(now=NOW) if item[0].startswith(prefix.path)]
        days = [utc_day(NOW - back * DAY) for back in range(16)]
        summaries = timed(f"Summary of {len(logs):,} log objects", lambda: summarise(services, prefix, days))
        assert sum(summary.totals["calls"] for summary in summaries.values()) == len(logs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
