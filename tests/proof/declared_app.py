"""An app of lists, declared in TOML. Which version is deployed has nothing to do with the phase that is recorded."""

import json
import tomllib
from itertools import count

from resources.database.statements import Compiled

BRAKE = 2
TABLES = tomllib.loads(f"""
[[table]]
name = "lists"
kind = "moved"
source = "lists/{{id}}.json"
key = ["id"]
shard = false
brake = {BRAKE}
columns.id = "key.id"
columns.text = "body.text"
columns.views = {{ from = "body.views", type = "integer", merge = "counter" }}
columns.updated_at = {{ from = "uploaded", type = "time", stored = "iso" }}

[[table]]
name = "items"
kind = "moved"
source = "lists/{{list}}.json"
each = "body.items"
key = ["list", "id"]
shard = false
brake = {BRAKE}
columns.list = "key.list"
columns.id = "item.id"
columns.text = "item.text"

[[table]]
name = "files"
kind = "derived"
source = "files/{{id}}"
format = "text"
key = ["id"]
shard = false
columns.id = "key.id"
columns.text = "body"
""")["table"]

# The catalogue knows nothing of `lists.colour` and `comments`, which only the app writes.
SCHEMA = [
    "CREATE TABLE lists (id TEXT PRIMARY KEY, text TEXT, views INTEGER, updated_at TEXT, colour TEXT)",
    """CREATE TABLE items (
      list TEXT NOT NULL REFERENCES lists ON DELETE CASCADE, id TEXT NOT NULL, text TEXT, PRIMARY KEY (list, id))""",
    """CREATE TABLE comments (
      id TEXT PRIMARY KEY, list TEXT, item TEXT, FOREIGN KEY (list, item) REFERENCES items ON DELETE CASCADE)""",
    "CREATE TABLE files (id TEXT PRIMARY KEY, text TEXT)",
    """CREATE TRIGGER stamp AFTER UPDATE ON lists BEGIN
      UPDATE lists SET updated_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE id = new.id; END""",
]
SIDES = {"r2-only": ["R2"], "dual-write": ["R2", "D1"], "cut-over": ["D1"]}  # What each version writes.
EDITS = ["rename", "edit"] * 2
STATEMENTS = {
    "create": [
        "INSERT OR IGNORE INTO lists (id, text, views) VALUES ('{value}', '{value}', 0)",
        "INSERT OR IGNORE INTO items VALUES ('{value}', '{value}', '{value}')",
    ],
    "rename": ["UPDATE lists SET text = '{value}' WHERE id = '{list}'"],
    "view": ["UPDATE lists SET views = views + 1 WHERE id = '{list}'"],
    "add": ["INSERT OR IGNORE INTO items SELECT id, '{value}', '{value}' FROM lists WHERE id = '{list}'"],
    "edit": ["UPDATE items SET text = '{value}' WHERE list = '{list}' AND id = '{item}'"],
    "remove": ["DELETE FROM items WHERE list = '{list}' AND id = '{item}'"],
    "delete": ["DELETE FROM lists WHERE id = '{list}'"],
    "colour": ["UPDATE lists SET colour = '{value}' WHERE id = '{list}'"],
    "comment": ["INSERT INTO comments SELECT '{value}', list, id FROM items WHERE list = '{list}' AND id = '{item}'"],
}


class ListsApp:
    """Every id and value is new, and has a rising number."""

    def __init__(self, world, oracle, log, tally):
        self.world, self.oracle, self.log, self.tally = world, oracle, log, tally
        self.version, self.running, self.serials = "r2-only", [], count(1)

    def act(self, random, *, is_stepped=False, removes=False, action=None):
        """One request, now or (`is_stepped`) a side at a time."""
        self.finish()
        self.world.clock.advance(1)
        sides, value = SIDES[self.version], f"v{next(self.serials):03}"
        known = sorted(
            {*(self.oracle.called_for() if "R2" in sides else ()), *(self.oracle.rows if "D1" in sides else ())}
        )
        keys = [key for key in known if key[0] in ("lists", "items")]
        action = action or random.choice(["remove", "delete"] if removes else [*STATEMENTS, "create", "file", *EDITS])
        # Most requests go to one list, so that its two sides often both change.
        action, key = (action, random.choice([*keys, *keys[:1] * len(keys)])) if keys else ("create", ("lists", value))
        item = random.choice([other[2] for other in keys if other[:2] == ("items", key[1])] or [None])
        if action in ("colour", "comment", "file"):
            sides = ["R2" if action == "file" else "D1"]
        elif len(sides) == 2 and random.random() < 0.4:
            sides = [random.choice(sides)]
            self.tally["requests that wrote one side of two"] += 1
        names = {"list": key[1], "item": item, "value": value}
        self.log(f"app: {action} {names} in {sides}")
        self.running = [(side, action, names) for side in sides]
        if not is_stepped:
            self.finish()

    def step(self):
        side, action, names = self.running.pop(0)
        if side == "R2":
            self._write_object(action, names)
            self.oracle.mirrored.add(names["value"])
        else:
            self.world.databases["core"].send(sent := [Compiled(sql.format(**names), []) for sql in STATEMENTS[action]])
            self.oracle.observe("app", sent)

    def finish(self):
        while self.running:
            self.step()

    def _write_object(self, action, names):
        bucket, value, key = self.world.unwatched.bucket, names["value"], f"lists/{names['list']}.json"
        if action == "create":
            body = {"text": value, "views": 0, "items": [{"id": value, "text": value}]}
            bucket.put(f"lists/{value}.json", json.dumps(body).encode())
        elif action == "file":
            bucket.put(f"files/{names['list']}", value.encode())
        elif action == "delete":
            bucket.delete([key, f"files/{names['list']}"])
        elif key in self.world.objects:
            body = json.loads(self.world.objects[key][1])
            items = {item["id"]: item["text"] for item in body["items"]}
            if action == "rename":
                body["text"] = value
            elif action == "view":
                body["views"] += 1
            elif action == "add":
                items[value] = value
            elif action == "remove":
                items.pop(names["item"], None)
            elif names["item"] in items:
                items[names["item"]] = value
            body["items"] = [{"id": item, "text": text} for item, text in items.items()]
            bucket.put(key, json.dumps(body).encode())
