"""Runs over some object keys."""

import pytest

from assets.storage.actions.gate import gates
from assets.storage.catalogue import Source
from assets.storage.state.clean_days import COMPARED_DAYS
from assets.storage.state.verdicts import read_parities
from resources.database.statements import Compiled
from resources.errors import StoreError
from tests.support.blog import COMMENTS, POSTS, POSTS_SQL, comments_sql
from tests.support.migration import ADA, BEN, article, once, post

LINES = """
[[table]]
name = "lines"
kind = "moved"
source = "posts/{id}.json"
each = "body.lines"
key = ["post", "text"]
columns.post = "key.id"
columns.text = "item"
"""
LINES_SQL = "CREATE TABLE lines (post TEXT, text TEXT, PRIMARY KEY (post, text))"
TAGS = """
[[table]]
name = "tags"
kind = "moved"
source = "posts/{id}.json"
each = "body.tags"
key = ["tag"]
columns.tag = "item"
"""


def look(app, *keys, mode="reconcile", **options):
    app.forget_calls()
    return app.run(mode, keys={"bucket": keys}, **options)


def posts(*ids):
    return [f"posts/{each}.json" for each in ids]


def parity(app, table="posts"):
    return read_parities(app.services, [app.catalogue.table(table)])[0]


def test_only_the_named_keys_are_carried_and_nothing_is_listed(either_blog):
    blog = either_blog().fill(*"abcdef")
    blog.write("a", "b", "new", title="Edited")
    blog.delete("c", "d")

    report = look(blog, *posts("a", "c", "new", "never"), "other/key")

    assert blog.titles() == {"a": "Edited", "new": "Edited"} | {id: f"Post {id}" for id in "bdef"}
    assert set(report.listing.of["bucket"].objects) == set(posts("a", "new"))
    assert not {"list", "children"} & set(blog.bucket.calls)
    assert len(blog.databases["core"].writes()) == 6
    assert sum(bool(request[0].sql.startswith("UPDATE")) for request in blog.databases["core"].requests) == 1


def test_row_counts_stay_true_and_the_run_can_be_undone(blog):
    blog.fill(*"abc").write("d", "e")
    blog.delete("a")

    look(blog, *posts("a", "d", "e"), run_id="keyed-run")

    assert (parity(blog).table_count, parity(blog).source_count, parity(blog).holds) == (4, 4, True)
    blog.undo("keyed-run")
    assert set(blog.titles()) == set("abc")


def test_an_object_that_is_back_at_the_second_look_keeps_its_row(blog):
    blog.fill("a", "b").delete("a")
    blog.bucket.before = once(lambda: blog.write("a"), lambda call, keys: call == "head")

    look(blog, *posts("a"))

    assert set(blog.titles()) == {"a", "b"}


def test_an_unreadable_object_keeps_its_row_and_fails_parity_until_it_is_read(blog):
    blog.fill("a", "b")
    blog.bucket.broken = {"posts/a.json": StoreError("InternalError")}
    look(blog, *posts("a"))
    assert (set(blog.titles()), parity(blog).holds) == ({"a", "b"}, False)

    blog.bucket.broken = {}
    look(blog, *posts("a"))
    assert parity(blog).holds


def test_an_object_loses_the_rows_that_it_no_longer_makes(either_blog):
    blog = either_blog(LINES_SQL, toml=LINES)
    for name in "abc":
        blog.put(f"posts/{name}.json", {"lines": ["x", "y"]})
    blog.backfill()
    blog.put("posts/a.json", {"lines": ["y", "z"]})
    blog.delete("b")

    look(blog, *posts("a", "b"))

    assert blog.sql("SELECT post || text FROM lines ORDER BY 1").rows == [("ay",), ("az",), ("cx",), ("cy",)]
    assert not parity(blog, "lines").outcomes["pending"]


def test_a_row_whose_key_does_not_name_its_object_is_written_but_left_to_a_full_run_to_delete(new_blog):
    blog = new_blog("CREATE TABLE tags (tag TEXT PRIMARY KEY)", toml=TAGS)
    blog.put("posts/a.json", {"tags": ["shared", "own"]})
    blog.put("posts/b.json", {"tags": ["shared"]})
    blog.backfill()
    blog.delete("a")
    blog.put("posts/c.json", {"tags": ["new", "shared"]})

    look(blog, *posts("a", "c"))
    assert (blog.column("tags", "tag"), parity(blog, "tags").outcomes["pending"]) == (["new", "own", "shared"], 1)

    blog.reconcile()
    assert (blog.column("tags", "tag"), parity(blog, "tags").outcomes["pending"]) == (["new", "shared"], 0)


@pytest.mark.parametrize("learn", ["reconcile", "by key"])
@pytest.mark.parametrize(
    ("column", "toml", "first", "second"),
    [
        ("TEXT COLLATE NOCASE", POSTS, "abc", "ABC"),
        ("INTEGER", POSTS.replace('"key.id"', '{ from = "key.id", type = "integer" }'), "7", "007"),
    ],
)
def test_a_row_that_two_spellings_make_goes_only_with_the_last(new_blog, learn, column, toml, first, second):
    blog = new_blog(f"CREATE TABLE posts (id {column} PRIMARY KEY, title TEXT)", toml=toml)
    blog.write(first, "1", title="Same")
    blog.backfill()
    blog.write(second, title="Same")
    blog.reconcile() if learn == "reconcile" else look(blog, *posts(second))
    blog.delete(first)

    look(blog, *posts(first))

    assert len(blog.titles()) == 2


def test_a_partial_comparison_shows_what_it_meets_and_never_turns_red_to_green(blog):
    blog.fill("a", "b").write("c")
    blog.run("check")
    blog.put("posts/b.json", "[")
    blog.sql("UPDATE posts SET title = 'By hand' WHERE id = 'a'")

    look(blog, *posts("a", "b", "c"))
    found = parity(blog)
    assert (found.outcomes["conflict"], found.outcomes["invalid"], found.holds) == (1, 1, False)
    assert found.examples(["invalid"])[0]["object"] == "posts/b.json"

    blog.write("b")
    look(blog, *posts("b"))
    assert (parity(blog).outcomes["conflict"], parity(blog).outcomes["invalid"]) == (1, 0)


def test_it_is_no_evidence_for_the_gate(new_blog):
    blog = new_blog(toml=POSTS + "shard.column = false\n").fill("a")
    blog.set_phase("dual-write")

    look(blog, *posts("a"))

    assert not blog.services.ops.execute(COMPARED_DAYS.select()).rows
    assert not gates(blog.services, [parity(blog)])[0].is_open


def test_the_brake_remembers_and_lets_other_edits_pass(blog):
    blog.fill(*range(40))
    for number in range(12):
        blog.delete(number)
        blog.write("last", title=f"Edit {number}")
        report = look(blog, *posts(number, "last"))

    assert "--confirm" in report.tables["posts"].objection
    assert (len(blog.titles()), blog.titles()["last"], parity(blog).outcomes["extra"]) == (31, "Edit 11", 2)


def test_in_dual_write_a_deleted_object_waits_for_the_apps_second_write(blog):
    blog.fill("a", "b").set_phase("dual-write")
    blog.delete("a")
    heard = {"posts/a.json": blog.clock()}

    look(blog, *heard, heard_at=heard)
    assert (set(blog.titles()), parity(blog).outcomes["pending"]) == ({"a", "b"}, 1)

    blog.clock.advance(61_000)
    look(blog, *heard, heard_at=heard)
    assert (set(blog.titles()), parity(blog).outcomes["pending"]) == ({"b"}, 0)


def test_parents_come_first_and_a_cascade_is_journalled(either_blog):
    blog = either_blog(POSTS_SQL, comments_sql(), toml=COMMENTS + POSTS).fill("other")
    blog.write("a")
    blog.put("comments/1.json", {"post": "a"})
    look(blog, "comments/1.json", *posts("a"))
    assert blog.column("comments", "id") == ["1"]

    blog.delete("a")
    look(blog, *posts("a"), run_id="the-delete")
    assert (blog.column("comments", "id"), "list" in blog.bucket.calls) == ([], False)
    blog.undo("the-delete")
    assert blog.column("comments", "id") == ["1"]


def test_rows_are_found_through_a_lookup(either_blog):
    toml = POSTS + LINES.replace(
        'post = "key.id"', 'post = { from = "key.id", lookup = { table = "posts", by = "id", take = "n" } }'
    )
    blog = either_blog(
        "CREATE TABLE posts (n INTEGER PRIMARY KEY, id TEXT UNIQUE, title TEXT)",
        "CREATE TABLE lines (post INTEGER REFERENCES posts (n), text TEXT, PRIMARY KEY (post, text))",
        toml=toml,
    )
    blog.put("posts/a.json", {"lines": ["x", "y"]})
    blog.backfill()
    blog.put("posts/a.json", {"lines": ["y"]})
    blog.put("posts/b.json", {"lines": ["z"]})

    look(blog, *posts("a", "b"))

    assert [tuple(row.values()) for row in blog.rows("lines")] == [("a", "y"), ("b", "z")]


def test_a_check_changes_no_row(blog):
    blog.fill("a").write("b")

    report = look(blog, *posts("b"), mode="check")

    assert [found.outcome for found in report.tables["posts"].comparison.findings] == ["missing"]
    assert set(blog.titles()) == {"a"}


def test_the_built_in_app_gets_the_rows_that_a_full_run_would_write(either_migration):
    app = either_migration
    app.put(f"{ADA}articles/old.json", article())
    app.put(f"{ADA}articles/old.tags", "x")
    app.put(f"{BEN}settings.json", {})
    app.backfill()
    objects = {
        f"{ADA}articles/new.json": article("New"),
        f"{ADA}VoiceDrop-new.m4a": b"audio",
        "community/p1.json": post("p1", articleKey=f"{ADA}articles/new.json"),
        "invites/ABC": {"owner": BEN, "ts": 1},
        "invites/GONE": {"owner": "users/anon-0/", "ts": 1},
    }
    for key, body in objects.items():
        app.put(key, body)
    app.remove(f"{ADA}articles/old.json")

    look(app, *objects, f"{ADA}articles/old.json")

    assert f"{ADA}VoiceDrop-new.m4a" not in app.bucket.fetched
    assert (app.column("invites", "code"), app.column("articles", "flag_tags")) == (["ABC"], [0, 1])
    assert not any(report.counts.total for report in app.reconcile().tables.values())


@pytest.mark.parametrize(
    ("pattern", "keys"),
    [
        (r"a/(?P<id>.+)(?<!\.asr)\.json", ["a/{x}.json"]),
        (
            r"a/(?P<id>[^/]+)\.(?:json|tx[tz])(\.gz)?",
            [f"a/{{x}}.{e}{z}" for e in ("json", "txt", "txz") for z in ("", ".gz")],
        ),
        (r"a/\d+/(?P<id>.+)", None),
        (r"a/(?P<id>.+)\.(?i:json)", None),
    ],
)
def test_a_source_gives_the_keys_that_a_unit_can_have(pattern, keys):
    assert Source("a/", pattern).keys_with({"id": "{x}"}) == keys


@pytest.mark.parametrize("post_column", ["TEXT", "TEXT COLLATE NOCASE", "lookup"])
def test_rows_are_found_through_an_index(new_blog, post_column):
    looked_up = '{ from = "key.id", lookup = { table = "posts", by = "id", take = "n" } }'
    lines = LINES.replace('"key.id"', looked_up) if post_column == "lookup" else LINES
    blog = new_blog(
        "CREATE TABLE posts (n INTEGER PRIMARY KEY, id TEXT UNIQUE, title TEXT)",
        f"CREATE TABLE lines (post {post_column.replace('lookup', 'INTEGER')}, text TEXT, UNIQUE (post, text))",
        toml=POSTS + lines,
    )
    blog.put("posts/a.json", {"lines": ["x"]})
    blog.backfill()

    look(blog, *posts("a"), mode="check")

    core = blog.databases["core"]
    explained = [Compiled(f"EXPLAIN QUERY PLAN {sql}", params) for sql, params in core.requests[-1]]
    steps = [row[-1] for plan in core.inner.send(explained) for row in plan.rows]
    assert {step.split()[0] for step in steps if step.split()[1].startswith(("lines", "posts"))} == {"SEARCH"}
