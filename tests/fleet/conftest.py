import pytest
import sqlalchemy as sa

from benchmarks.probes.simulation import ScriptedProber, on_clock
from jobs.fleet.local import run_round_here
from resources.ledger.claims import Claimer
from resources.ledger.membership import add_servers, find_server
from resources.ledger.rounds import open_round
from resources.mcp.urls import parse_server_url
from resources.ops.schema import ops_table
from resources.services import Services
from resources.settings import ProbeSettings, Settings
from tests.support.seams import WatchedDatabase


class Fleet:
    """A ledger on a test clock, and scripted servers."""

    def __init__(self, settings, clock):
        self.clock, self.prober, self._rounds = clock, ScriptedProber(clock), 0
        self.database = Services(settings).probe_ops
        self.watched = WatchedDatabase(self.database)
        self.services = Services(settings, databases={"ops": self.watched}, clock=clock)

    def shape(self, **probe):
        self.services.settings = self.services.settings.model_copy(update={"probe": ProbeSettings(**probe)})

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
        return self.claimer(**options).exchange([], wanted).jobs

    def round(self, after=0):
        self.clock.advance(after)
        return on_clock(self.clock, run_round_here(self.services, self.prober))

    def server(self, url):
        return find_server(self.services, url)

    def rows(self, table):
        return self.database.execute(sa.select(ops_table(table))).dicts()

    def column(self, table, name):
        return [row[name] for row in self.rows(table)]


@pytest.fixture
def fleet(tmp_path, clock):
    """On SQLite, with no bucket."""
    made = Fleet(Settings(folder=tmp_path, home=tmp_path / ".edgekeeper"), clock)
    yield made
    made.database.close()


@pytest.fixture
def either_fleet(either_settings, clock):
    made = Fleet(either_settings, clock)
    yield made
    made.database.close()
