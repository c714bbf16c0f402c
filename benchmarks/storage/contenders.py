"""Edgekeeper and dlt, each in a fresh folder, started as their users start them."""

import sqlite3
import sys
from collections import Counter
from contextlib import closing
from typing import NamedTuple

from assets.storage.voicedrop.catalogue import VOICEDROP
from benchmarks.stopwatch import Timed, timed
from orchestration.launch import open_instance
from resources.settings import Settings
from tests.support.command import EDGEKEEPER
from tests.support.servers import CHECKOUT, S3_KEYS

DLT_PYTHON = CHECKOUT / ".tools/dlt/bin/python"
APP_DATABASES = ("core", "usage", "reco")


class Run(NamedTuple):
    command: Timed
    run_seconds: float  # Without the process's start-up.
    requests: Counter


class Edgekeeper:
    def __init__(self, folder, proxy, bucket, databases=None):
        self.folder, self._proxy = folder, proxy
        databases = databases or {name: f"sqlite:///{name}.sqlite" for name in APP_DATABASES}
        self._environment = {
            "EDGEKEEPER_BUCKET": f"s3://{bucket}",
            **{f"EDGEKEEPER_R2__{name.upper()}": value for name, value in {"endpoint": proxy.url, **S3_KEYS}.items()},
            **{f"EDGEKEEPER_DB__{name.upper()}": address for name, address in databases.items()},
        }
        timed([EDGEKEEPER, "init", "--create"], folder, self._environment)

    def run(self, job, launcher=()):
        self._proxy.take_counts()
        command = timed([*launcher, EDGEKEEPER, job, "--json"], self.folder, self._environment)
        with open_instance(Settings(home=self.folder / ".edgekeeper")) as instance:
            record = instance.get_run_record_by_id(command.json["run_id"])
        return Run(command, record.end_time - record.start_time, self._proxy.take_counts())

    def connect(self, database):
        return closing(sqlite3.connect(self.folder / f"{database}.sqlite", isolation_level=None))


class Dlt:
    def __init__(self, folder, proxy, bucket):
        if not DLT_PYTHON.exists():
            sys.exit("The baseline is not installed. Run `make .tools/dlt/.installed`.")
        self.folder, self._proxy, self._bucket = folder, proxy, bucket

    def run(self):
        self._proxy.take_counts()
        arguments = ["-m", "benchmarks.storage.dlt_pipeline", self._proxy.url, self._bucket, *S3_KEYS.values()]
        command = timed([DLT_PYTHON, *arguments], self.folder, {"PYTHONPATH": str(CHECKOUT)})
        return Run(command, command.json["run_seconds"], self._proxy.take_counts())

    def connect(self, database):
        return closing(sqlite3.connect(self.folder / "dlt.sqlite"))


def rows_in_both(ours, theirs):
    """How many rows each side has written. They must be the same rows, or the times mean nothing."""
    count = 0
    for table in VOICEDROP.tables:
        columns = [name for name in table.names if (table.name, name) != ("share_stats", "updated_at")]  # Write time.
        query = f"SELECT {', '.join(columns)} FROM {table.name} ORDER BY {', '.join(table.key)}"
        with ours.connect(table.database) as left, theirs.connect(table.database) as right:
            rows = left.execute(query).fetchall()
            assert rows, f"{table.name} is empty"
            assert rows == right.execute(query).fetchall(), f"Edgekeeper and dlt disagree about {table.name}"
        count += len(rows)
    return count
