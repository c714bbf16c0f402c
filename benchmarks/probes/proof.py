"""72 hours of rounds on a test clock: 2,980 servers, 500 of them on one host, killed workers and a six-hour outage."""

import argparse
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from assets.fleet.ledger.membership import add_servers
from assets.fleet.ledger.rounds import has_work
from assets.fleet.ledger.terms import ROUND_INTERVAL
from assets.fleet.probe.observation import ServerStatus
from assets.fleet.report.page import render_page
from assets.fleet.report.summary import FleetReport
from benchmarks.probes.simulation import TOOLS, ScriptedProber, checked_twice, failing, healthy, on_clock, overlapping
from orchestration.cli.console import print_table
from resources.clock import HOUR, SECOND, from_iso
from resources.database.sqlite import SqliteDatabase
from resources.mcp.reasons import TransportCode
from resources.mcp.urls import parse_server_url
from resources.services import Services
from resources.settings import Settings
from tests.support.local_round import run_round_here
from tests.support.seams import ManualClock

START = from_iso("2027-01-04T00:00:00Z")


class WorkerKilled(Exception):
    pass


class MortalLedger(SqliteDatabase):
    """Now and then a shard's request stops partway, and the shard never runs again."""

    def __init__(self, path, chance, seed):
        super().__init__("ops", path)
        self.chance, self.random, self.kills = chance, random.Random(seed), 0

    def send(self, statements):
        is_a_shard = any(sql.startswith("UPDATE rounds") for sql, _ in statements)
        if is_a_shard and self.random.random() < self.chance:
            super().send(statements[: self.random.randint(0, len(statements))])
            self.kills += 1
            raise WorkerKilled
        return super().send(statements)


def prove(folder, *, servers=2980, crowded=500, hours=72, outage=(27, 33), kill_chance=0.01, seed=0):
    """Returns the report, and the log of visits that the servers themselves would have."""
    clock, chance = ManualClock(START), random.Random(seed)
    urls = [f"https://{'crowded' if n < crowded else f's{n}'}.example/{n}/mcp" for n in range(servers)]
    seconds = {url: chance.uniform(2, 9) for url in urls}
    down, drifting = set(chance.sample(urls, servers // 6)), set(chance.sample(urls, 3))

    def answer(url):
        if chance.random() < 0.002:
            return failing(url, ServerStatus.UNKNOWN, TransportCode.RESOLVER_UNAVAILABLE)
        if url in drifting and clock() > START + hours * HOUR / 2:
            return healthy(url, [TOOLS[0] | {"description": "Find any page."}, {"name": "fetch", "inputSchema": {}}])
        return failing(url) if url in down else healthy(url)

    # Named as a D1 database, so that rounds keep to D1's request budget.
    settings = Settings(folder=folder, home=folder / "home", db={"ops": "d1://simulated"})
    ledger, prober = MortalLedger(folder / "ops.sqlite", kill_chance, seed), ScriptedProber(clock, answer, seconds.get)
    services = Services(settings, databases={"ops": ledger}, clock=clock)
    add_servers(services, map(parse_server_url, urls), due_now=False)
    for mark in range(START, START + hours * HOUR, ROUND_INTERVAL):
        clock.ms = mark + 5 * SECOND
        if not outage[0] <= (mark - START) / HOUR < outage[1] and has_work(services):
            try:
                on_clock(clock, run_round_here(services, prober))
            except* WorkerKilled:
                pass
    clock.ms = START + hours * HOUR
    return services, FleetReport.read(services, hours), prober.visits


def faults(report, visits, servers):
    figures = report.document["current"]
    zeros = ["servers_checked_twice", "hosts_with_overlap", "jobs_unaccounted_for", "runs_without_attestation"]
    found = [name for name in zeros if figures[name]]
    found += [f"coverage {day}" for day in figures["days"] if not day["covered"] == day["listed"] == servers]
    return found + [f"the servers' own log: {key}" for key in checked_twice(visits) | overlapping(visits)]


def main(html=None):
    started = time.perf_counter()
    with TemporaryDirectory() as folder:
        services, report, visits = prove(Path(folder))
        if html:
            html.write_text(render_page(services, report), "utf-8")
    print(__doc__)
    print_table(report.headings[:2], (row[:2] for row in report.rows()))
    if found := faults(report, visits, 2980):
        raise SystemExit(f"The proof failed: {found}")
    took = time.perf_counter() - started
    print(f"The servers' own log of {len(visits):,} visits has no double check and no overlap. Took {took:.0f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--html", type=Path, help="also write the report as a page")
    main(parser.parse_args().html)
