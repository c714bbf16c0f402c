"""Writes into tables with constraints and triggers, and to a database that is slow or was taken over."""

from contextlib import suppress
from itertools import count

import pytest

from assets.storage.actions.init import initialise
from resources.database.base import TooMuchWorkError
from resources.errors import EdgekeeperError
from tests.support.blog import COMMENTS, POSTS, POSTS_SQL, comments_sql
from tests.support.migration import once, sending

REFUSE = "CREATE TRIGGER t BEFORE INSERT ON posts WHEN new.title = 'bad' BEGIN SELECT RAISE({}); END"


def reasons(blog, table="posts"):
    return {found.key[0]: (found.outcome.value, found.reason) for found in blog.findings(table)}


@pytest.mark.parametrize("toml", [POSTS + COMMENTS, COMMENTS + POSTS], ids=["parent first", "child first"])
def test_foreign_keys_decide_the_order_and_an_orphan_is_named(either_blog, toml):
    blog = either_blog(POSTS_SQL, comments_sql("RESTRICT"), toml=toml)
    for post in "abz":
        blog.put(f"comments/{post}.json", {"post": post})
    blog.fill("a", "b", "c")
    assert reasons(blog, "comments") == {"z": ("invalid", "its post names no row of posts (FOREIGN KEY)")}
    blog.remove("comments/a.json")
    blog.delete("a", "b")
    blog.write("z")
    blog.reconcile()
    assert (sorted(blog.titles()), blog.column("comments", "id")) == (["b", "c", "z"], ["b", "z"])
    assert reasons(blog) == {"b": ("invalid", "rows of comments refer to it (FOREIGN KEY)")}


def test_a_table_that_refers_to_itself(new_blog):
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT REFERENCES posts)")
    for post, parent in {"a": "b", "b": "c", "c": None, "d": "nothing", "e": "f", "f": "e", "g": "d"}.items():
        blog.put(f"posts/{post}.json", {"title": parent})
    blog.backfill()
    assert reasons(blog) == dict.fromkeys("dg", ("invalid", "its title names no row of posts (FOREIGN KEY)"))
    blog.delete(*"abc")
    assert blog.sync().counts.deleted == 3


@pytest.mark.parametrize(
    ("schema", "title", "cause"),
    [
        (["CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT UNIQUE)"], "Post 1", "UNIQUE"),
        (["CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT UNIQUE ON CONFLICT REPLACE)"], "Post 1", "UNIQUE"),
        (["CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT CHECK (title != 'bad'))"], "bad", "CHECK"),
        (["CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT NOT NULL)"], None, "NOT NULL"),
        ([POSTS_SQL, REFUSE.format("ABORT, 'no bad titles'")], "bad", "no bad titles"),
        ([POSTS_SQL, REFUSE.format("FAIL, 'no bad titles'")], "bad", "no bad titles"),
        ([POSTS_SQL, REFUSE.format("IGNORE")], "bad", "a trigger"),
    ],
)
def test_a_refused_row_is_named_with_its_cause_and_stops_no_other(either_blog, schema, title, cause):
    blog = either_blog(*schema).fill(1)
    blog.put("posts/5x.json", {"title": title})
    blog.write(*range(2, 10))
    report = blog.sync(run_id="run")
    assert (report.counts.inserted, report.parity.outcomes) == (8, {"same": 9, "invalid": 1})
    assert cause in reasons(blog)["5x"][1]
    assert (blog.undo("run").left, list(blog.titles())) == (0, ["1"])


def test_keys_that_differ_only_in_case_are_named_if_the_table_ignores_it(new_blog):
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY COLLATE NOCASE, title TEXT)").fill("a", "A", "b")
    assert blog.sync().parity.outcomes == {"same": 2, "invalid": 1}
    assert "NOCASE" in blog.findings()[0].reason
    kept = min(blog.titles())
    blog.delete(kept)
    assert blog.sync().parity.outcomes == {"same": 2}
    assert blog.titles()[kept] == f"Post {kept.swapcase()}"


def test_many_refused_rows_cost_few_requests_and_each_run_gets_further(new_blog):
    blog = new_blog(POSTS_SQL, REFUSE.format("ABORT, 'no'"))
    blog.write(*range(0, 200, 2), title="bad")
    blog.write(*range(1, 200, 2))
    for _ in range(3):
        blog.forget_calls()
        outcomes = blog.backfill().tables["posts"].parity.outcomes
        assert sum(len(database.requests) for database in blog.databases.values()) < 1000
        assert outcomes["invalid"] <= 100
        assert outcomes["same"] == 100 or outcomes["missing"]
    assert len(blog.titles()) == 100


def test_two_rows_can_pass_a_unique_value_on(new_blog):
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT UNIQUE)").fill("a", "b")
    blog.write("a", title="Post b")
    blog.write("b", title="New")
    blog.write("c", title="Post a")
    assert blog.sync().parity.outcomes == {"same": 3}


def test_a_trigger_that_stamps_our_write_hides_no_later_edit(either_blog):
    blog = either_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, edited TEXT)",
        "CREATE TRIGGER t AFTER UPDATE ON posts BEGIN UPDATE posts SET edited = datetime('now') WHERE id = new.id; END",
        toml=POSTS + 'timestamp = "edited"\ncolumns.edited = { from = "body.edited", type = "time", stored = "iso" }',
    )
    for year in range(2001, 2005):
        blog.put("posts/a.json", {"title": str(year), "edited": f"{year}-01-01T00:00:00Z"})
        assert (blog.sync().parity.holds, blog.titles()) == (True, {"a": str(year)})


@pytest.mark.parametrize("moment", ["before", "after"])
def test_writes_shrink_when_d1_runs_out_of_time(blog, moment):
    def time_out(statements):
        if sending("INSERT")(statements) and max(len("".join(params)) for _, params in statements) > 200:
            raise TooMuchWorkError("504")

    blog.write(*range(40))
    setattr(blog.databases["core"], moment, time_out)
    assert (blog.sync(run_id="run").counts.inserted, len(blog.titles())) == (40, 40)
    blog.stop_watching()
    assert (blog.undo("run").left, blog.titles()) == (0, {})


def test_a_run_that_loses_its_lease_at_any_moment_sends_no_new_write(blog):
    def everything():
        tables = blog.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'leases'", "ops").rows
        return {name: blog.sql(f"SELECT * FROM {name}", "ops").rows for (name,) in tables}

    def lose():
        if blog.sql("DELETE FROM leases RETURNING 1", "ops").rows:
            seen.append(everything())
            blog.forget_calls()

    blog.fill("kept")
    for request in count(1):
        blog.write(request)
        blog.delete(request - 1)
        seen, acted = [], blog.at_request(request, lose)
        with suppress(EdgekeeperError):
            blog.reconcile(confirm={"posts": 99})
        blog.stop_watching()
        if seen:
            assert everything() == seen[0], request
            assert len(blog.app_writes()) <= 1, request  # One may be on its way.
        if not acted:
            break
    assert request > 10


def test_a_write_that_arrives_after_a_take_over_does_nothing(blog, open_blog, tmp_path):
    other = open_blog(blog.settings.model_copy(update={"home": tmp_path / "other", "db": {"core": core_of(blog)}}))
    blog.fill("a", "b").delete("a")
    take_over = once(lambda: initialise(other.services, other.catalogue, take_over=True), sending("DELETE"))
    blog.databases["core"].before = take_over
    with pytest.raises(EdgekeeperError, match="taken over"):
        blog.reconcile()
    assert list(blog.titles()) == ["a", "b"]


def core_of(blog):
    return blog.databases["core"].identity


def test_a_bookmark_is_recorded_before_the_first_write(blog):
    blog.write("a")
    core, recorded = blog.databases["core"], []
    core.bookmark = lambda: "0000-mark"
    core.before = once(
        lambda: recorded.extend(blog.sql("SELECT run_id, bookmark FROM bookmarks", "ops").rows), sending("INSERT")
    )
    assert blog.backfill(run_id="run").bookmarks == {"core": "0000-mark"}
    assert recorded == [("run", "0000-mark")]
