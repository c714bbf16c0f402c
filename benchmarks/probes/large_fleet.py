"""One round of 700 due servers out of 100,000, with default settings and the ledger on workerd's D1."""

import time
from contextlib import contextmanager

import httpx
import sqlalchemy as sa

from assets.fleet.ledger.claims import Claimer
from assets.fleet.ledger.rounds import open_round
from assets.fleet.ledger.tables import servers
from benchmarks.probes.rig import LOOPBACK, add, tls_fleet
from benchmarks.probes.simulation import overlapping
from benchmarks.results import print_markdown
from orchestration.demo.fleet import DOMAIN
from resources.clock import HOUR
from resources.services import Services
from resources.settings import Settings
from tests.support.command import Command
from tests.support.servers import http_server, workerd_server

FLEET, DUE, SMALL_FLEET = 100_000, 700, 3000
ONE_REQUEST_EACH = 2 * DUE + 4  # A claim and a finish for each job, as arithmetic.


@contextmanager
def counting_proxy(target):
    requests = []
    with httpx.Client(base_url=target, trust_env=False, verify=False, timeout=60) as client:

        def respond(method, path, headers, body):
            requests.append(path)
            reply = client.request(method, path, content=body, headers={"Content-Type": "application/json"})
            return reply.status_code, {}, reply.content

        with http_server(respond) as url:
            yield url, requests


def ledger_of(size, folder, database):
    """`size` servers, of which none is due for an hour."""
    settings = Settings(folder=folder, home=folder / "setup", db={"ops": database})
    services = Services(settings)
    add(services, (f"https://idle{number}.{DOMAIN}/mcp" for number in range(size)), due_now=False)
    soon = services.database_now() + HOUR
    services.ops.execute(sa.update(servers).where(servers.c.due_at < soon).values(due_at=soon))
    return services


def rows_read_by_a_claim(services):
    add(services, (f"https://sample{number}.{DOMAIN}/mcp" for number in range(30)))
    claimer = Claimer(services, open_round(services, "sample").id, 0)
    return services.ops.execute(claimer.claim("sample", 3, services.database_now())).rows_read


def main():
    with tls_fleet(DUE) as (folder, fleet, environment), workerd_server(folder) as workerd:
        services = ledger_of(FLEET - DUE, folder, database := workerd.new_database())
        add(services, fleet.urls)
        with counting_proxy(workerd.url) as (proxy, requests):
            edgekeeper = Command(
                folder,
                EDGEKEEPER_DB__OPS=database.replace(workerd.url, proxy),
                EDGEKEEPER_PROBE__ALLOW=LOOPBACK,
                **environment,
            )
            started = time.perf_counter()
            summary = edgekeeper.json("round")
            took = time.perf_counter() - started
        assert summary["runs"] == summary["jobs"] == len({check.host for check in fleet.checks()}) == DUE, summary
        assert not overlapping(fleet.checks())
        large = rows_read_by_a_claim(services)
        small = rows_read_by_a_claim(ledger_of(SMALL_FLEET, folder, workerd.new_database()))
    serial = sum(check.end - check.start for check in fleet.checks())
    lines = [
        ("Seconds, first job to last finish; baseline: the checks end to end", summary["seconds"], 60, serial),
        ("Seconds, the whole command", took, 60, serial),
        ("D1 requests; baseline: a claim and a finish for each job", len(requests), 150, ONE_REQUEST_EACH),
        (f"Rows read by a claim of 3; baseline: among {SMALL_FLEET:,} servers", large, None, small),
    ]
    print(__doc__, f"Second looks, after a check ran out of time: {len(fleet.checks()) - DUE}.")
    print_markdown(
        ["", "Ours", "Target", "Baseline", "Ratio"],
        ((label, round(ours, 1), target, round(base), round(base / ours, 1)) for label, ours, target, base in lines),
    )


if __name__ == "__main__":
    main()
