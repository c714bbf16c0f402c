"""Tables and values at the edges of what SQLite allows."""

import pytest

from tests.support.blog import COMMENTS, POSTS, POSTS_SQL, comments_sql


def test_a_large_edit_of_a_large_row_is_undone(either_blog):
    blog = either_blog()
    old, new = '"\x02' * 450_000, "字\\" * 450_000
    blog.write("a", title=old)
    blog.backfill()
    blog.write("a", title=new)
    assert blog.sync(run_id="run").counts.updated == 1
    assert (blog.titles() == {"a": new}, blog.undo("run").left, blog.titles() == {"a": old}) == (True, 0, True)


def test_a_row_past_the_limit_stops_no_other(blog):
    blog.write("a", title="x" * 2_000_001)
    blog.write("b")
    assert blog.sync().parity.outcomes == {"same": 1, "invalid": 1}


@pytest.mark.parametrize("body", [[0] * 100_001, [[]] * 2_000_001], ids=["rows", "arrays"])
def test_an_object_past_a_limit_stops_no_other(new_blog, body):
    blog = new_blog(
        toml=POSTS.replace('"key.id"', "'join(`\"-\"`, [key.id, to_string(index)])'").replace("body.title", "key.id")
        + 'each = "body"'
    )
    blog.put("posts/large.json", body)
    blog.put("posts/small.json", [0])
    assert (blog.sync().parity.outcomes, blog.titles()) == ({"same": 1, "invalid": 1}, {"small-0": "small"})


@pytest.mark.parametrize(
    ("parent", "child", "value"),
    [
        ("TEXT", "", "1"),
        ("TEXT", "INTEGER", "1"),
        ("INTEGER", "", "'1'"),
        ("INTEGER", "TEXT", "'01'"),
        ("TEXT COLLATE NOCASE", "TEXT", "'1'"),
        ("TEXT COLLATE RTRIM", "TEXT", "'1 '"),
    ],
)
def test_a_child_that_matches_only_by_affinity_or_collation_is_journalled(either_blog, parent, child, value):
    toml = POSTS.replace('"key.id"', '{ from = "key.id", type = "integer" }') if parent == "INTEGER" else POSTS
    blog = either_blog(
        f"CREATE TABLE posts (id {parent} PRIMARY KEY, title TEXT)",
        f"CREATE TABLE votes (post {child} REFERENCES posts ON DELETE CASCADE)",
        toml=toml,
    ).fill(1, 2)
    blog.sql(f"INSERT INTO votes VALUES ({value})")
    before = blog.dump("votes")
    blog.delete(1)
    assert blog.sync(run_id="run").counts.deleted == 1
    assert (blog.undo("run").left, blog.dump("votes")) == (0, before)


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ("id TEXT PRIMARY KEY", "NULL"),
        ("id BLOB PRIMARY KEY", "x'00ff'"),
        ("rowid TEXT", "'same'"),
        ("id REAL PRIMARY KEY", "0.1 + 0.2"),
        ("id INTEGER PRIMARY KEY AUTOINCREMENT", "7"),
        ("score REAL", "9e999"),
    ],
)
def test_children_with_awkward_keys_are_never_lost(either_blog, columns, values):
    blog = either_blog(POSTS_SQL, f"CREATE TABLE votes ({columns}, post REFERENCES posts ON DELETE CASCADE, n)")
    blog.fill("a", "b", "c")
    for number in (1, 2):
        blog.sql(f"INSERT OR IGNORE INTO votes VALUES ({values}, 'a', {number})")
    before = blog.dump("posts", "votes")
    blog.delete("a", "b")
    counts = blog.sync(run_id="run").counts
    is_refused = values in ("NULL", "9e999")
    assert (counts.deleted, counts.cascaded) == ((1, 0) if is_refused else (2, len(before["votes"])))
    assert (blog.undo("run").left, blog.dump("posts", "votes")) == (0, before)


def test_an_update_that_cascades_is_undone(new_blog):
    blog = new_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT UNIQUE)",
        "CREATE TABLE links (title REFERENCES posts (title) ON UPDATE CASCADE)",
    ).fill("a")
    blog.sql("INSERT INTO links VALUES ('Post a')")
    blog.write("a", title="New")
    blog.reconcile(run_id="run")
    assert (blog.undo("run").left, blog.sql("SELECT * FROM links").rows) == (0, [("Post a",)])


def test_a_deferred_foreign_key_refuses_one_row_only(either_blog):
    blog = either_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT REFERENCES posts DEFERRABLE INITIALLY DEFERRED)"
    )
    blog.write("a", title="a")
    blog.write("b", title="nothing")
    assert blog.sync().parity.outcomes == {"same": 1, "invalid": 1}


def test_a_value_that_a_generated_column_cannot_take_refuses_one_row_only(either_blog):
    blog = either_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, n AS (json_extract(title, '$.n')) STORED)")
    blog.write("a", title="{}")
    blog.write("b", title="{")
    assert blog.sync().parity.outcomes == {"same": 1, "invalid": 1}


def test_rows_with_64_bit_keys_are_told_apart(either_blog):
    toml = POSTS.replace('"key.id"', '{ from = "key.id", type = "integer" }').replace("moved", "derived")
    blog = either_blog("CREATE TABLE posts (id INTEGER PRIMARY KEY, title TEXT)", toml=toml).fill(1, 2)
    blog.sql("INSERT INTO posts VALUES (9007199254740993, 'one'), (9007199254740995, 'one'), (9007199254740996, 'one')")
    before = blog.dump("posts")
    report = blog.sync(run_id="run")
    assert report.counts.deleted == 3 or report.parity.outcomes["invalid"]
    assert (blog.undo("run").left, blog.dump("posts")) == (0, before)


@pytest.mark.parametrize("value", ["9007199254740993", "x'00'", "9e999", "CAST(x'ff' AS TEXT)", "0.1 + 0.2"])
def test_an_odd_value_in_a_declared_column_stops_nothing_and_is_not_lost(either_blog, value):
    blog = either_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title)", toml=POSTS.replace("moved", "derived"))
    blog.fill(*"abcd").sql(f"UPDATE posts SET title = {value} WHERE id IN ('a', 'b')")
    before = blog.dump("posts")
    blog.delete("a", "c")
    assert blog.sync(run_id="run").counts.total == (1 if value == "9e999" else 3)
    assert (blog.undo("run").left, blog.dump("posts")) == (0, before)


def test_a_child_of_two_parents_that_go_in_one_run_comes_back(new_blog):
    blog = new_blog(
        POSTS_SQL,
        "CREATE TABLE comments (id TEXT PRIMARY KEY, post TEXT)",
        "CREATE TABLE links (post REFERENCES posts ON DELETE CASCADE, other REFERENCES posts ON DELETE SET NULL, "
        "comment REFERENCES comments ON DELETE SET NULL)",
        toml=POSTS + COMMENTS,
    )
    for comment in "xy":
        blog.put(f"comments/{comment}.json", {"post": "a"})
    blog.fill(*"abc").sql("INSERT INTO links VALUES ('a', 'b', 'x'), ('c', 'a', 'x'), ('c', 'c', 'y')")
    before = blog.dump("posts", "comments", "links")
    blog.delete("a", "b")
    blog.remove("comments/x.json")
    assert blog.sync(run_id="run").counts.deleted == 2
    assert (blog.undo("run").left, blog.dump("posts", "comments", "links")) == (0, before)


def test_a_link_with_two_columns_that_are_part_of_the_childs_key(either_blog):
    blog = either_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, UNIQUE (title, id))",
        "CREATE TABLE tags (post, title, tag, PRIMARY KEY (tag, post), "
        "FOREIGN KEY (title, post) REFERENCES posts (title, id) ON DELETE CASCADE) WITHOUT ROWID",
    ).fill("a", "b")
    blog.sql("INSERT INTO tags VALUES ('a', 'Post a', 1), ('a', 'Post a', 2), ('b', 'Post b', 1)")
    before = blog.dump("posts", "tags")
    blog.delete("a")
    assert blog.sync(run_id="run").counts.cascaded == 2
    assert (blog.undo("run").left, blog.dump("posts", "tags")) == (0, before)


@pytest.mark.parametrize("link", ["REFERENCES comments", "REFERENCES comments ON DELETE SET NULL"])
def test_a_parent_and_a_child_that_need_each_other_come_back(either_blog, link):
    blog = either_blog(f"CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, best {link})", comments_sql())
    blog.fill("a", "b").sql("INSERT INTO comments VALUES ('1', 'a')")
    blog.sql("UPDATE posts SET best = '1' WHERE id = 'a'")
    before = blog.dump("posts", "comments")
    blog.delete("a")
    assert blog.sync(run_id="run").counts.total == 2
    assert (blog.undo("run").left, blog.dump("posts", "comments")) == (0, before)
