"""A fleet to test with."""

import sqlalchemy as sa

from assets.fleet.actions.review import approve, review
from assets.fleet.ledger.claims import Claimer
from assets.fleet.ledger.membership import add_servers
from assets.fleet.ledger.rounds import open_round
from benchmarks.probes.simulation import ScriptedProber, on_clock
from resources.mcp.urls import parse_server_url
from resources.ops.schema import ops_table
from resources.services import Services
from resources.settings import ProbeSettings
from tests.support.local_round import run_round_here
from tests.support.seams import WatchedDatabase


class Fleet:
    """A ledger on a test clock, and scripted servers."""

    def __init__(self, settings, clock):
        self.clock, self.prober, self._rounds = clock, ScriptedProber(clock), 0
        self.database = Services(settings).probe_ops
        self.watched = WatchedDatabase(self.database)
        self.services = Services(settings, databases={"ops": self.watched}, clock=clock)

    def configure(self, **settings):
        self.services.settings = self.services.databases.settings = self.services.settings.model_copy(update=settings)

    def shape(self, **probe):
        self.configure(probe=ProbeSettings(**probe))

    def declare(self, entries):
        """Each URL with the other lines of its entry."""
        text = "".join(f'[[server]]\nurl = "{url}"\n{lines}\n' for url, lines in entries.items())
        (self.services.settings.folder / "edgekeeper.toml").write_text(text)

    def add(self, *urls, due_now=True):
        return add_servers(self.services, map(parse_server_url, urls), due_now=due_now)

    def add_many(self, count, *, host=None, due_now=True):
        urls = [f"https://{host or f's{number}.example'}/{number}" for number in range(count)]
        self.add(*urls, due_now=due_now)
        return urls

    def open(self):
        self._rounds += 1
        return open_round(self.services, f"round-{self._rounds}")

    def claimer(self, **options):
        return Claimer(self.services, self.open().id, 0, **options)

    def claim(self, wanted=10, **options):
        return self.claimer(**options).record_and_claim([], wanted).jobs

    def round(self, after=0, **options):
        self.clock.advance(after)
        return on_clock(self.clock, run_round_here(self.services, self.prober, **options))

    def approve(self, url, **options):
        approve(self.services, review(self.services, url), **options)

    def server(self, url):
        servers = ops_table("servers")
        return self.database.execute(sa.select(servers).where(servers.c.url == url)).dicts()[0]

    def states(self):
        return {server["url"]: server["state"] for server in self.rows("servers")}

    def rows(self, table):
        return self.database.execute(sa.select(ops_table(table))).dicts()

    def column(self, table, name):
        return [row[name] for row in self.rows(table)]
