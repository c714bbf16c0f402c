"""A small catalogue for the engine's own tests: posts and their comments, in tables that plain SQL creates."""

import json
import tomllib

from assets.storage.actions.gate import try_gate
from assets.storage.actions.phase import change_phase
from assets.storage.actions.settle import Side, settle
from assets.storage.actions.undo import undo
from assets.storage.actions.write_back import WriteBackRequest, write_back
from assets.storage.catalogue import Phase
from resources.clock import HOUR
from resources.database.sqlite import SqliteDatabase
from resources.services import Services
from tests.support.migration import Migration

POSTS = """
[[table]]
name = "posts"
kind = "moved"
source = "posts/{id}.json"
key = ["id"]
columns.id = "key.id"
columns.title = "body.title"
"""
COMMENTS = """
[[table]]
name = "comments"
kind = "moved"
source = "comments/{id}.json"
key = ["id"]
columns.id = "key.id"
columns.post = "body.post"
"""
POSTS_SQL = "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT)"


def comments_sql(on_delete="CASCADE"):
    return f"CREATE TABLE comments (id TEXT PRIMARY KEY, post TEXT REFERENCES posts ON DELETE {on_delete})"


class Blog(Migration):
    """With no `schema` it opens what is there. Otherwise it creates the tables, in `r2-only`."""

    def __init__(self, settings, clock, *schema, toml=POSTS):
        self.settings = settings.model_copy(update=tomllib.loads(toml))
        with Services(self.settings) as services:
            if isinstance(database := services.database("core"), SqliteDatabase):
                database.create()
            database.batch(schema)
        super().__init__(self.settings, clock)
        if schema:
            self.set_phase("r2-only")

    def write(self, *ids, title=None):
        for post in ids:
            self.put(f"posts/{post}.json", {"title": title or f"Post {post}"}, settled=False)
        self.clock.advance(HOUR // 30)

    def delete(self, *ids):
        self.remove(*(f"posts/{post}.json" for post in ids))

    def fill(self, *ids):
        self.write(*ids)
        self.backfill()
        return self

    def titles(self):
        return dict(self.sql("SELECT id, title FROM posts").rows)

    def dump(self, *tables):
        """Each value with its type and its exact bytes."""
        dumped = {}
        for table in tables:
            names = [row["name"] for row in self.sql(f'PRAGMA table_xinfo("{table}")').dicts()]
            cells = (f"""iif(typeof("{n}") = 'text', 'text ' || hex("{n}"), quote("{n}"))""" for n in names)
            dumped[table] = sorted(self.sql(f'SELECT {", ".join(cells)} FROM "{table}"').rows)
        return dumped

    def sync(self, table="posts", mode="reconcile", **options):
        return self.run(mode, **options).tables[table]

    def findings(self, table="posts"):
        return self.sync(table, "check", dry_run=True).comparison.findings

    def undo(self, run, run_id="undo"):
        return undo(self.services, self.catalogue, run, run_id)

    def write_back(self, *tables, run_id="back", **options):
        request = WriteBackRequest(tables=self.catalogue.select(tables), run_id=run_id, **options)
        return write_back(self.services, self.catalogue, request)

    def objects(self, prefix=""):
        """Parsed, by key."""
        bucket = self.bucket.inner
        return {listed.key: json.loads(bucket.get(listed.key).body) for listed in bucket.listing(prefix)}

    def settle(self, side, *ids, table="posts"):
        return settle(self.services, self.catalogue, self.catalogue.table(table), ids or ["all"], Side(side), "settle")

    def change_phase(self, phase, *, force=False):
        return change_phase(self.services, self.catalogue, self.catalogue.tables, Phase(phase), force=force, run_id="p")

    def blockers(self):
        return [
            b for g in try_gate(self.services, self.catalogue, self.catalogue.tables, "g").gates for b in g.blockers
        ]

    def at_request(self, number, action, moment="before"):
        """Acts at that request from now, to any database. Returns a list that is empty until it has."""
        seen, acted = [], []

        def hook(statements):
            seen.append(statements)
            if len(seen) == number:
                acted.append(number)
                action()

        for database in self.databases.values():
            setattr(database, moment, hook)
        return acted

    def stop_watching(self):
        for database in self.databases.values():
            database.before = database.after = lambda statements: None
