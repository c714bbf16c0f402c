"""Edgekeeper and its peers, each in a fresh folder, started as their users start them."""

import sqlite3
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.results import print_markdown
from benchmarks.stopwatch import Timed, timed
from orchestration.cli.console import note
from tests.support.command import EDGEKEEPER
from tests.support.servers import CHECKOUT, S3_KEYS

LATENCY_SECONDS = 0.05

_PEER_ENVIRONMENT = {
    "PYTHONPATH": str(CHECKOUT),
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    **{f"AWS_{name.upper()}": value for name, value in S3_KEYS.items()},
}
# DuckDB reads one file at a time in each thread. `force_download` saves it a HEAD request for each.
_DUCKDB = """
LOAD httpfs; SET threads = {threads}; SET preserve_insertion_order = false; SET enable_external_file_cache = false;
SET enable_http_logging = false; SET force_download = true;
CREATE SECRET (TYPE s3, KEY_ID '{access_key_id}', SECRET '{secret_access_key}',
    ENDPOINT '{host}', URL_STYLE 'path', USE_SSL false);
CREATE TABLE orders AS
SELECT filename[-21:-6] AS id, customer.id AS customer, status, total.cents AS cents, placedAt AS placed_at
FROM read_json('s3://{bucket}/orders/*.json', format = 'unstructured', maximum_object_size = 65536, columns = {{
    customer: 'STRUCT(id TEXT)', status: 'TEXT', total: 'STRUCT(cents BIGINT)', placedAt: 'BIGINT'}});
"""


class Run(NamedTuple):
    command: Timed
    requests: Counter


class Runs:
    """Runs by their work and by who did it."""

    def __init__(self):
        self.found = defaultdict(list)

    def add(self, work, by, run):
        done = run.command
        note(f"{work}, {by}: {done.seconds:.2f} s, {done.cpu_seconds:.2f} s of CPU, {done.megabytes:.0f} MB")
        self.found[work, by].append(run)

    def ratio(self, work, one, other):
        first, second = (median(run.command.seconds for run in self.found[work, by]) for by in (one, other))
        return first / second

    def print(self):
        def medians(runs):
            times = [(run.command.seconds, run.command.cpu_seconds) for run in runs]
            counts = [(run.command.megabytes, reads(run), run.requests["LIST"]) for run in runs]
            return [*map(median, zip(*times, strict=True)), *(round(median(of)) for of in zip(*counts, strict=True))]

        rows = ([*label, *medians(runs)] for label, runs in sorted(self.found.items(), key=lambda item: item[0][0]))
        print_markdown(["Work", "By", "Seconds", "CPU seconds", "Peak MB", "Reads", "Listings"], rows)


class Source(NamedTuple):
    """A folder, or a bucket behind a proxy."""

    place: str
    proxy: object = None

    @property
    def address(self):
        return f"{self.proxy.url}/{self.place}" if self.proxy else str(self.place)

    def time(self, command, folder, environment, status=0):
        if not self.proxy:
            return Run(timed(command, folder, environment, [status]), Counter())
        self.proxy.take_counts()
        return Run(timed(command, folder, environment, [status]), self.proxy.take_counts())


def reads(run):
    return run.requests["GET"] + run.requests["HEAD"]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="edgekeeper-bench-") as folder:
        yield Path(folder)


class Contender:
    def __init__(self, folder, source):
        self.folder, self.source = folder, source
        folder.mkdir()

    def file(self, database):
        return self.folder / f"{database}.sqlite"

    def connect(self, database):
        return closing(sqlite3.connect(self.file(database), isolation_level=None))

    def rows(self, query, database="core"):
        with self.connect(database) as connection:
            return connection.execute(query).fetchall()


class Edgekeeper(Contender):
    def __init__(self, folder, source, settings="", databases=None):
        super().__init__(folder, source)
        (folder / "edgekeeper.toml").write_text(settings)
        databases = databases or {name: f"sqlite:///{name}.sqlite" for name in ["core", "ops"]}
        r2 = {"endpoint": source.proxy.url, **S3_KEYS} if source.proxy else {}
        self._environment = {
            "EDGEKEEPER_BUCKET": f"s3://{source.place}" if source.proxy else str(source.place),
            **{f"EDGEKEEPER_R2__{name.upper()}": value for name, value in r2.items()},
            **{f"EDGEKEEPER_DB__{name.upper()}": address for name, address in databases.items()},
        }
        self.run("init --create")

    def run(self, line, status=0):
        return self.source.time([EDGEKEEPER, *line.split(), "--json"], self.folder, self._environment, status)


class Bare(Contender):
    def run(self):
        return self._run("load")

    def look(self, prefixes, databases):
        return self._run("look", ",".join(prefixes), *databases)

    def _run(self, work, *arguments):
        command = [sys.executable, "-m", "benchmarks.storage.peers.bare", work, self.source.address, *arguments]
        return self.source.time(command, self.folder, _PEER_ENVIRONMENT)


class Dlt(Contender):
    def run(self, pipeline="orders"):
        command = [_tool("dlt", "python"), "-m", f"benchmarks.storage.peers.dlt_{pipeline}", self.source.address]
        return self.source.time(command, self.folder, _PEER_ENVIRONMENT)

    def file(self, database):
        return self.folder / "dlt.sqlite"


class DuckDb(Contender):
    """It writes its own format, which is less work than SQLite's."""

    threads = 256

    def run(self):
        host = self.source.proxy.url.removeprefix("http://")
        script = _DUCKDB.format(threads=self.threads, host=host, bucket=self.source.place, **S3_KEYS)
        # conda-forge cannot sign its build of httpfs, and loads it so in its own tests.
        return self.source.time(
            [_tool("duckdb", "duckdb"), "-unsigned", "-bail", "core.duckdb", script], self.folder, {}
        )

    def rows(self, query):
        found = timed([_tool("duckdb", "duckdb"), "-json", "core.duckdb", query], self.folder).json
        return [tuple(row.values()) for row in found]


def require_same_rows(query, ours, peer, *database):
    """Or the times mean nothing. Returns how many."""
    rows = ours.rows(query, *database)
    assert rows, f"No rows: {query}"
    assert rows == peer.rows(query, *database), f"Edgekeeper and {type(peer).__name__} disagree: {query}"
    return len(rows)


def _tool(name, program):
    if not (path := CHECKOUT / ".tools" / name / "bin" / program).exists():
        sys.exit(f"{name} is not installed. Run `make .tools/{name}/.installed`.")
    return path
