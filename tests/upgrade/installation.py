"""Unpacks an installation of the first release into a folder, as if it had been made there a day or two ago.

Three things in it depend on where and when it was made, and only they are changed:

- `ops` knows a table by a digest of its bucket's and its database's paths;
- a run can be undone for only seven days, so all times move forward by whole days;
- the servers' URLs hold the port on which they were served.
"""

import hashlib
import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from resources.clock import DAY, wall_clock
from tests.support.command import Command

FIXTURES = Path(__file__).with_name("0.1.0")


def location_digest(folder):
    """Written out as the release computed it, so that a change to today's formula fails the tests."""
    paths = (str(folder / "bucket"), f"sqlite:///{folder / 'app.sqlite'}")
    return hashlib.blake2b(ascii(paths).encode(), digest_size=12).hexdigest()


class UpgradedInstallation:
    def __init__(self, name, folder, port=None):
        self.source, self.folder, self.edgekeeper = FIXTURES / name, folder.resolve(), Command(folder)
        self.facts = json.loads((self.source / "facts.json").read_text())
        self.port = port or self.facts.get("port")
        self.days_moved = (wall_clock() - self.facts["made_at"]) // DAY - 1

        self.home = self.folder / ".edgekeeper"
        self.home.mkdir(mode=0o700)
        self.unpack_database("ops.sql", self.home / "ops.sqlite")
        self.unpack_database("app.sql", self.folder / "app.sqlite")
        self.unpack_database("backup.sql", self.folder / "backup.sqlite")
        (self.home / "signing-key.json").write_text((self.source / "test-only-signing-key.json").read_text())
        (self.folder / "edgekeeper.toml").write_text((self.source / "edgekeeper.toml").read_text())
        for key, stored in json.loads(self._moved((self.source / "bucket.json").read_text())).items():
            file = self.folder / "bucket" / key
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(stored["body"])
            os.utime(file, ns=(stored["uploaded"] * 10**6,) * 2)

    def unpack_database(self, dump, file):
        with closing(sqlite3.connect(file)) as database, database:
            database.executescript(self._moved((self.source / dump).read_text()))
            if dump != "app.sql":
                database.execute("UPDATE compared_days SET day = day + ?", [self.days_moved])

    def rows(self, query, file="app.sqlite"):
        with closing(sqlite3.connect(self.folder / file)) as database, database:
            return database.execute(query).fetchall()

    def _moved(self, text):
        def move_time(number):
            is_time = abs(int(number[0]) - self.facts["made_at"]) < 2 * DAY
            return str(int(number[0]) + is_time * self.days_moved * DAY)

        text = text.replace(self.facts["location"], location_digest(self.folder))
        text = text.replace(f".localhost:{self.facts.get('port')}/", f".localhost:{self.port}/")
        return re.sub(r"\b\d{13}\b", move_time, text)
