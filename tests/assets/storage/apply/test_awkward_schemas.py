"""Tables and values at the edges of what SQLite allows."""

import pytest

from tests.support.blog import POSTS, POSTS_SQL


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
