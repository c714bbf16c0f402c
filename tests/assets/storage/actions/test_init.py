import json
import sqlite3
from contextlib import closing

import pytest

from assets.storage.actions.init import initialise
from assets.storage.declared.tables import catalogue_of
from resources.errors import UsageError
from resources.services import Services


def tables(**databases):
    entry = {"kind": "moved", "key": "id", "columns": {"id": "key.id"}, "indexes": ["id"]}
    return catalogue_of([entry | {"name": n, "source": f"{n}/{{id}}", "database": d} for n, d in databases.items()])


def test_missing_tables_become_the_next_migration_once(services, tmp_path):
    (folder := tmp_path / "migrations").mkdir()
    (folder / "0002_start.sql").write_text("CREATE TABLE `Tags` (id TEXT PRIMARY KEY); CREATE TABLE notes (id);")
    (folder / "10_tidy.sql").write_text("DROP TABLE notes; -- CREATE TABLE notes (id);")
    catalogue = tables(notes="core", tags="core")
    done = initialise(services, catalogue, migrations=folder)
    assert (done.written.name, done.created) == ("0011_create_notes.sql", [])
    assert initialise(services, catalogue, migrations=folder).written is None
    with closing(sqlite3.connect(tmp_path / "home/core.sqlite")) as database:
        for name in ("0002_start.sql", "10_tidy.sql", done.written.name):
            database.executescript((folder / name).read_text())
    done = initialise(services, catalogue, migrations=folder)
    assert (done.written, done.in_migrations, done.withheld) == (None, {}, [])


def test_a_folder_is_for_one_database_and_keeps_its_layout(services, tmp_path):
    (folder := tmp_path / "drizzle").joinpath("0000_start").mkdir(parents=True)
    (folder / "0000_start/migration.sql").touch()
    catalogue = tables(notes="core", visits="stats")
    with pytest.raises(UsageError, match="--database"):
        initialise(services, catalogue, migrations=folder)
    done = initialise(services, catalogue, migrations=folder, for_database="stats")
    assert done.written == folder / "0001_create_visits/migration.sql"
    assert ([table.name for table in done.withheld], done.created) == (["notes"], [])


def test_a_table_that_the_apps_own_migration_makes_is_not_created(settings, tmp_path):
    (tmp_path / "wrangler.json").write_text(json.dumps({"d1_databases": [{"binding": "DB", "database_id": "app"}]}))
    (tmp_path / "migrations").mkdir()
    (tmp_path / "migrations/0001_start.sql").write_text("CREATE TABLE tags (id TEXT PRIMARY KEY);")
    with Services(settings.model_copy(update={"wrangler": ".", "db": {"core": "sqlite:///app"}})) as services:
        done = initialise(services, tables(notes="core", tags="core"), create_on_d1=True)
    assert [[table.name for table in each] for each in (done.created, done.in_migrations)] == [["notes"], ["tags"]]
