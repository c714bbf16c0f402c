"""Undo gives back every byte that a run took, or says what it has left."""

import sqlite3
from contextlib import closing, suppress
from itertools import count

import pytest

from assets.storage.actions.expire import expire_storage
from resources.clock import DAY
from resources.errors import UsageError
from tests.support.blog import COMMENTS, POSTS, POSTS_SQL, comments_sql
from tests.support.migration import once, sending
from tests.support.seams import Killed

ANY = {"posts": 10**6, "comments": 10**6}
ODD_VALUES = [
    "x'00ff10'",
    "x''",
    "''",
    "CAST(x'61ff62c3' AS TEXT)",
    "'a' || char(0) || 'b' || char(1, 3)",
    "9223372036854775807",
    "-9223372036854775808",
    "9007199254740993",
    "0.1 + 0.2",
    "5.0",
    "1e300",
    "4.9e-324",
    "1.7976931348623157e308",
    """'{"blob":"00"}'""",
    "'007'",
    "NULL",
]


def kill():
    raise Killed


def assert_undone_whole(blog, *tables):
    """The run, its undo, and the undo of that."""
    before = blog.dump(*tables)
    blog.reconcile(run_id="run", confirm=ANY)
    after = blog.dump(*tables)
    assert after != before
    assert (blog.undo("run").left, blog.dump(*tables) == before) == (0, True)
    assert (blog.undo("undo", "redo").left, blog.dump(*tables) == after) == (0, True)


@pytest.mark.parametrize("options", ["", "WITHOUT ROWID", "STRICT"])
def test_values_that_only_d1_holds_survive_an_update_a_delete_and_their_undo(either_blog, options):
    own = "own ANY" if options == "STRICT" else "own"
    blog = either_blog(
        f"CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, {own}, size INT AS (length(id))) {options}"
    )
    blog.fill(*range(2 * len(ODD_VALUES)))
    for number, value in enumerate(ODD_VALUES * 2):
        blog.sql(f"UPDATE posts SET own = {value} WHERE id = '{number}'")
    blog.delete(*range(len(ODD_VALUES)))
    blog.write(*range(len(ODD_VALUES), 2 * len(ODD_VALUES)), title="Edited")
    own_values = {row[0]: row[2] for row in blog.dump("posts")["posts"]}
    assert_undone_whole(blog, "posts")
    assert list(blog.titles().values()) == ["Edited"] * len(ODD_VALUES)
    assert all(row[2] == own_values[row[0]] for row in blog.dump("posts")["posts"])


@pytest.mark.parametrize(
    "value",
    [
        "replace(hex(zeroblob(950000)), '0', '\"')",
        "replace(hex(zeroblob(950000)), '0', char(2))",
        "replace(hex(zeroblob(300000)), '0', '字')",
        "replace(hex(zeroblob(950000)), '0', char(0))",
        "randomblob(1900000)",
        "CAST(randomblob(1900000) AS TEXT)",
    ],
)
def test_a_row_near_the_limit_comes_back(either_blog, value):
    blog = either_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, own)").fill("a", "b", "c")
    blog.sql(f"UPDATE posts SET own = {value} WHERE id = 'a'")

    def read():
        query = "SELECT typeof(own), hex(substr(CAST(own AS BLOB), {}, 500000)) FROM posts ORDER BY id"
        return [blog.sql(query.format(start)).rows for start in range(1, 2_000_000, 500_000)]

    before = read()
    blog.delete("a", "b")
    assert blog.sync(run_id="run").counts.deleted == 2
    assert (blog.undo("run").left, read() == before) == (0, True)


def test_ninety_nine_columns_with_odd_names(either_blog):
    odd = ['"Order"', '"a b"', '"it\'s"', '"x:y"', '"100%"', '"Größe"', '"É"', '"(a)"', '"?"', '"value"']
    columns = [f"{name} DEFAULT {n}" for n, name in enumerate([*odd, *(f"c{n}" for n in range(87))])]
    blog = either_blog(f"CREATE TABLE Posts (ID TEXT PRIMARY KEY, Title TEXT, {', '.join(columns)})").fill(*"abc")
    blog.sql("""UPDATE posts SET "x:y" = 'own', "É" = 'own', c86 = 'own'""")
    blog.delete("a")
    blog.write("b", "d", title="Edited")
    assert_undone_whole(blog, "posts")


def test_cascades_at_every_depth_come_back(either_blog):
    blog = either_blog(
        POSTS_SQL,
        """CREATE TABLE "Re plies" (id INTEGER PRIMARY KEY, post REFERENCES Posts ON DELETE CASCADE,
           parent REFERENCES "Re plies" ON DELETE CASCADE)""",
        'CREATE TABLE votes (reply INT REFERENCES "Re plies" ON DELETE CASCADE, voter)',
        "CREATE TABLE pins (name PRIMARY KEY, post REFERENCES posts ON DELETE SET NULL) WITHOUT ROWID",
        "CREATE TABLE menus (name PRIMARY KEY, post DEFAULT 'b' REFERENCES posts ON DELETE SET DEFAULT)",
    ).fill("a", "b")
    blog.sql(
        """INSERT INTO "Re plies" VALUES (9007199254740993, 'a', NULL), (2, NULL, 9007199254740993), (1, 'b', 2)"""
    )
    blog.sql("INSERT INTO votes VALUES (1, 'x'), (1, 'x'), (9007199254740993, x'00')")
    blog.sql("INSERT INTO pins VALUES ('top', 'a'), ('side', 'b')")
    blog.sql("INSERT INTO menus VALUES ('main', 'a')")
    blog.delete("a")
    counts = blog.sync(dry_run=True).counts
    assert (counts.deleted, counts.cascaded) == (1, 8)
    assert_undone_whole(blog, "posts", "Re plies", "votes", "pins", "menus")


def test_a_child_whose_rowid_was_reused_comes_back_once(blog):
    blog.fill("a", "b").sql("CREATE TABLE votes (post REFERENCES posts ON DELETE CASCADE, voter)")
    blog.sql("INSERT INTO votes VALUES ('a', 'old')")
    blog.delete("a")
    blog.reconcile(run_id="run")
    blog.sql("INSERT INTO votes VALUES ('b', 'new')")
    assert (blog.undo("run").left, blog.undo("run", "again").left) == (0, 0)
    assert sorted(blog.sql("SELECT * FROM votes").rows) == [("a", "old"), ("b", "new")]


def test_a_child_added_just_before_the_delete_comes_back(new_blog):
    blog = new_blog(POSTS_SQL, comments_sql()).fill("a", "b")
    blog.delete("a")
    blog.databases["core"].before = once(lambda: blog.sql("INSERT INTO comments VALUES ('1', 'a')"), sending("DELETE"))
    assert blog.sync(run_id="run").counts.cascaded == 1
    assert (blog.undo("run").left, blog.sql("SELECT * FROM comments").rows) == (0, [("1", "a")])


def test_a_child_deleted_just_before_the_delete_stays_deleted(either_blog):
    blog = either_blog(POSTS_SQL, comments_sql()).fill("a", "b")
    blog.sql("INSERT INTO comments VALUES ('1', 'a'), ('2', 'a')")
    blog.delete("a")
    blog.databases["core"].before = once(lambda: blog.sql("DELETE FROM comments WHERE id = '1'"), sending("DELETE"))
    assert blog.sync(run_id="run").counts.cascaded == 1
    assert (blog.undo("run").left, blog.sql("SELECT * FROM comments").rows) == (0, [("2", "a")])


def test_undoing_an_insert_takes_no_child_of_the_app_along(new_blog):
    blog = new_blog(POSTS_SQL, comments_sql())
    blog.write("a", "b")
    blog.backfill(run_id="run")
    blog.sql("INSERT INTO comments VALUES ('1', 'a')")
    assert blog.undo("run").tables["posts"].left == [
        {"row": "a", "reason": "rows of comments refer to it (FOREIGN KEY)"}
    ]
    assert list(blog.titles()) == ["a"]


def test_undo_outlasts_a_new_column_and_a_new_mapping(blog, open_blog):
    blog.fill("a", "b").delete("a")
    blog.write("b", "c", title="Edited")
    blog.reconcile(run_id="run")
    blog.sql("ALTER TABLE posts ADD COLUMN lang TEXT NOT NULL DEFAULT 'en'")
    later = open_blog(blog.settings, toml=POSTS + 'columns.lang = "body.lang"')
    assert later.undo("run").left == 0
    assert sorted(later.sql("SELECT * FROM posts").rows) == [("a", "Post a", "en"), ("b", "Post b", "en")]


def test_undo_works_beside_triggers(either_blog):
    blog = either_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, edits INT DEFAULT 0)",
        "CREATE VIRTUAL TABLE search USING fts5(id, title)",
        "CREATE TRIGGER i AFTER INSERT ON posts BEGIN INSERT INTO search VALUES (new.id, new.title); END",
        "CREATE TRIGGER d AFTER DELETE ON posts BEGIN DELETE FROM search WHERE id = old.id; END",
        """CREATE TRIGGER u AFTER UPDATE OF title ON posts BEGIN UPDATE search SET title = new.title WHERE id = old.id;
           UPDATE posts SET edits = edits + 1 WHERE id = new.id; END""",
    ).fill("a", "b")
    blog.delete("a")
    blog.write("b", "c", title="Edited")
    assert blog.sync(run_id="run").counts.total == 3
    assert blog.undo("run").left == 0
    assert dict(blog.sql("SELECT * FROM search").rows) == blog.titles() == {"a": "Post a", "b": "Post b"}


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("killed", ["run", "undo"])
def test_a_kill_at_any_request_leaves_nothing_that_undo_cannot_take_back(new_blog, killed, moment):
    blog = new_blog(POSTS_SQL, comments_sql()).fill("a", "b")
    blog.sql("INSERT INTO comments VALUES ('1', 'a')")
    before = blog.dump("posts", "comments")
    blog.delete("a")
    blog.write("b", "c", title="Edited")
    for request in count(1):
        run = f"run {request}."
        if killed == "undo":
            assert blog.sync(run_id=run, confirm=ANY).counts.total == 4
        acted = blog.at_request(request, kill, moment)
        with suppress(Killed):
            blog.undo(run, f"killed {request}") if killed == "undo" else blog.reconcile(run_id=run, confirm=ANY)
        blog.stop_watching()
        blog.clock.advance(DAY // 100)
        if blog.dump("posts", "comments") != before:
            assert blog.undo(run, f"undo {request}").left == 0, request
        assert blog.dump("posts", "comments") == before, request
        if not acted:
            break
    assert request > 10


def test_a_short_id_must_name_one_run(blog):
    for post in "ab":
        blog.write(post)
        blog.backfill(run_id=f"12345678-{post}")
    with pytest.raises(UsageError, match="Several runs"):
        blog.undo("12345678")
    blog.write("c")
    blog.backfill(run_id="87654321-c")
    assert (blog.undo("87654321").left, list(blog.titles())) == (0, ["a", "b"])


def test_parents_and_children_of_one_run_are_undone_together(new_blog):
    blog = new_blog(POSTS_SQL, comments_sql("RESTRICT"), toml=COMMENTS + POSTS)
    for post in "ab":
        blog.put(f"comments/{post}.json", {"post": post})
    blog.fill("a", "b").delete("a")
    blog.write("c")
    blog.put("comments/a.json", {"post": "c"})
    assert_undone_whole(blog, "posts", "comments")
    assert list(blog.titles()) == ["b", "c"]


def test_one_housekeeping_with_the_clock_far_ahead_keeps_the_journal(blog):
    blog.write("a")
    blog.backfill(run_id="run")
    for days in (0, 400, -400, 1):
        blog.clock.advance(days * DAY)
        expire_storage(blog.services, blog.catalogue, "housekeeping")
    assert (blog.undo("run").left, blog.titles()) == (0, {})


def test_triggers_neither_stamp_a_restored_row_nor_count_its_children_twice(either_blog):
    blog = either_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, n INT DEFAULT 0, made)",
        comments_sql(),
        "CREATE TRIGGER m AFTER INSERT ON posts BEGIN UPDATE posts SET made = random() WHERE id = new.id; END",
        "CREATE TRIGGER c AFTER INSERT ON comments BEGIN UPDATE posts SET n = n + 1 WHERE id = new.post; END",
    ).fill("a", "b")
    blog.sql("INSERT INTO comments VALUES ('1', 'a'), ('2', 'a')")
    before = blog.dump("posts", "comments")
    blog.delete("a")
    assert blog.sync(run_id="run").counts.total == 3
    assert (blog.undo("run").left, blog.dump("posts", "comments")) == (0, before)


def test_thousands_of_children_come_back(either_blog):
    blog = either_blog(POSTS_SQL, comments_sql()).fill("a", "b")
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 11000)"
    blog.sql(f"INSERT INTO comments {numbers} SELECT i, 'a' FROM n")
    blog.delete("a")
    assert blog.sync(run_id="run", confirm=ANY).counts.cascaded == 11000
    assert (blog.undo("run").left, blog.sql("SELECT count(*) FROM comments").scalar()) == (0, 11000)


def test_the_command_takes_a_short_id_and_exits_1_if_it_leaves_anything(edgekeeper, tmp_path):
    (tmp_path / "edgekeeper.toml").write_text('bucket = "bucket"\ndb.core = "sqlite:///app.sqlite"' + POSTS)
    (tmp_path / "bucket/posts").mkdir(parents=True)
    for post in "ab":
        (tmp_path / f"bucket/posts/{post}.json").write_text('{"title": "R2"}')
    edgekeeper("init")
    run = edgekeeper.json("backfill")["run_id"]
    with closing(sqlite3.connect(tmp_path / "app.sqlite")) as app, app:
        app.execute("UPDATE posts SET title = 'D1' WHERE id = 'a'")
    undone = edgekeeper.json("undo", run[:8], status=1)["tables"]["posts"]
    assert (undone["deleted"], [left["row"] for left in undone["left"]]) == (1, ["a"])


@pytest.mark.parametrize(
    ("then", "reason"),
    [
        (lambda blog: blog.clock.advance(7 * DAY + 1), "seven days"),
        (lambda blog: blog.set_phase("dual-write"), "phase has changed"),
    ],
)
def test_undo_holds_for_seven_days_and_one_phase(blog, then, reason):
    blog.write("a")
    blog.backfill(run_id="run")
    then(blog)
    assert reason in blog.undo("run").tables["posts"].left[0]["reason"]
    assert list(blog.titles()) == ["a"]
    with pytest.raises(UsageError, match="no change by run nope"):
        blog.undo("nope")
