"""Tables as an app's own migrations make them: any type, defaults, and keys that are not the primary key."""

import pytest

from resources.errors import TransientDatabaseError, UsageError
from tests.support.blog import POSTS
from tests.support.migration import once, sending

DERIVED = POSTS.replace("moved", "derived")
TIMES = 'columns.made = { from = "body.made", type = "time", stored = "sqlite" }\n'


def reasons(blog, table="posts"):
    return {found.key and found.key[0]: found.reason for found in blog.findings(table)}


def is_settled(blog):
    """A further run writes nothing, with the cache or without."""
    blog.forget_calls()
    blog.reconcile()
    blog.reconcile(cached=False)
    return blog.app_writes() == []


@pytest.mark.parametrize(
    ("declared", "kind", "given", "stored"),
    [
        ("DATETIME", "text", "2027-01-02T17:30:00Z", "2027-01-02T17:30:00Z"),
        ("DECIMAL(10,2)", "text", "12.50", 12.5),
        ("STRING", "text", 42, 42),
        ("BOOLEAN", "boolean", True, 1),
        ("VARCHAR(20)", "integer", 7, "7"),
        ("TEXT", "real", 2.5, "2.5"),
        ("DOUBLE", "integer", 3, 3),
        ("INTEGER", "text", "9223372036854775807", 2**63 - 1),
        ("BIGINT", "integer", -(2**63), -(2**63)),
        ("REAL", "real", 1e20, 1e20),
        ("", "text", "007", "007"),
    ],
)
def test_a_value_is_stored_as_the_columns_type_has_it(either_blog, declared, kind, given, stored):
    toml = POSTS.replace('"body.title"', f'{{ from = "body.title", type = "{kind}" }}')
    blog = either_blog(f"CREATE TABLE posts (id TEXT PRIMARY KEY, title {declared})", toml=toml)
    blog.put("posts/a.json", {"title": given})
    assert blog.sync().parity.outcomes == {"same": 1}
    assert (blog.column("posts", "title"), is_settled(blog)) == ([stored], True)


@pytest.mark.parametrize("text", ["007", "+4420", "1e5", " 5", "12345678901234567890123"])
def test_text_that_a_column_of_numbers_would_change_is_invalid(new_blog, text):
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title STRING)")
    blog.write("a", title=text)
    blog.fill("b")
    assert blog.titles() == {"b": "Post b"}
    assert "type STRING" in reasons(blog)[None]


def test_64_bit_keys_and_values_are_exact(either_blog):
    toml = POSTS.replace('"key.id"', '{ from = "key.id", type = "integer" }')
    toml = toml.replace('"body.title"', '{ from = "body.title", type = "integer" }')
    blog = either_blog("CREATE TABLE posts (id INTEGER PRIMARY KEY, title INTEGER)", toml=toml)
    ids = [2**62 + 1, 2**62 + 2, 2**62 + 3]
    blog.write(*ids, title=2**53 + 1)
    blog.backfill()
    before = blog.dump("posts")
    blog.write(ids[0], title=2**53 + 2)
    blog.delete(ids[1])
    counts = blog.sync(run_id="run").counts
    assert (counts.updated, counts.deleted, is_settled(blog)) == (1, 1, True)
    assert blog.rows("posts") == [{"id": ids[0], "title": 2**53 + 2}, {"id": ids[2], "title": 2**53 + 1}]
    assert (blog.undo("run").left, blog.dump("posts")) == (0, before)


def test_a_missing_field_takes_the_columns_default_and_a_null_stays_null(either_blog):
    blog = either_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT DEFAULT 'It''s -- new', "
        "made DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP)",
        toml=POSTS + TIMES,
    )
    blog.put("posts/a.json", {})
    blog.put("posts/b.json", {"title": None, "made": None})
    blog.put("posts/c.json", {"title": "C", "made": "2020-01-02T03:04:05Z"})
    assert blog.sync(run_id="run").parity.outcomes == {"same": 3}
    assert blog.titles() == {"a": "It's -- new", "b": None, "c": "C"}
    assert [made > "2026" for made in blog.column("posts", "made")] == [True, True, False]
    assert is_settled(blog)
    blog.write("a")
    assert (blog.sync(run_id="edit").counts.updated, blog.titles()["a"]) == (1, "Post a")
    assert (blog.undo("edit").left, blog.undo("run", "again").left, blog.titles()) == (0, 0, {})


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TABLE posts (n INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, id TEXT NOT NULL UNIQUE, title TEXT)",
        "CREATE TABLE posts (n TEXT PRIMARY KEY DEFAULT (hex(randomblob(8))), id TEXT, title TEXT)",
        "CREATE TABLE posts (ID TEXT, Title TEXT, loud AS (upper(title)) NOT NULL)",
        "CREATE VIRTUAL TABLE posts USING fts5(id, title)",
    ],
    ids=["unique", "no index", "no key", "full text"],
)
def test_a_key_need_not_be_the_primary_key(either_blog, schema):
    blog = either_blog(schema).fill(*"abc")
    before = blog.sql("SELECT * FROM posts ORDER BY id").rows
    blog.write("a", title="New")
    blog.write("d")
    blog.delete("c")
    counts = blog.sync(run_id="run").counts
    assert (counts.inserted, counts.updated, counts.deleted, is_settled(blog)) == (1, 1, 1, True)
    assert blog.titles() == {"a": "New", "b": "Post b", "d": "Post d"}
    assert (blog.undo("run").left, blog.sql("SELECT * FROM posts ORDER BY id").rows) == (0, before)


def test_a_lost_reply_inserts_nothing_twice_where_no_index_prevents_it(new_blog):
    def lose():
        raise TransientDatabaseError("The reply was lost.")

    blog = new_blog("CREATE TABLE posts (id TEXT, title TEXT)")
    blog.databases["core"].after = once(lose, sending("INSERT"))
    assert blog.fill("a", "b").column("posts", "id") == ["a", "b"]


def test_rows_that_share_a_key_are_named_and_left_alone(new_blog):
    blog = new_blog("CREATE TABLE posts (id TEXT, title TEXT)", toml=DERIVED).fill("a", "b", "c")
    blog.sql("INSERT INTO posts VALUES ('a', 'Other'), ('z', '1'), ('z', '2')")
    before = blog.dump("posts")
    assert blog.sync().parity.outcomes == {"same": 2, "invalid": 2}
    assert reasons(blog) == dict.fromkeys("az", "the table has 2 rows with this key")
    assert blog.dump("posts") == before


@pytest.mark.parametrize(
    "schema",
    [
        ["CREATE TABLE posts (id TEXT PRIMARY KEY COLLATE NOCASE, title TEXT)"],
        ["CREATE TABLE posts (id TEXT, title TEXT)", "CREATE UNIQUE INDEX ids ON posts (id COLLATE NOCASE)"],
        ["CREATE TABLE posts (id VARCHAR(9) CHECK (id NOT IN ('x', 'y')) COLLATE NOCASE, title TEXT)"],
    ],
    ids=["column", "index", "no index"],
)
def test_a_key_that_ignores_case_finds_its_row_in_any_spelling(either_blog, schema):
    blog = either_blog(*schema)
    blog.set_phase("dual-write")
    blog.sql("INSERT INTO posts VALUES ('ann', 'Post Ann'), ('BEN', 'Post Ben')")
    blog.write("Ann", "Ben")
    assert blog.sync().parity.outcomes == {"same": 2}
    blog.write("Ann", title="New")
    blog.sql("DELETE FROM posts WHERE id = 'BEN'")
    assert blog.sync().parity.outcomes == {"same": 1, "conflict": 1}
    assert blog.titles() == {"ann": "New"}


def test_hundreds_of_refused_rows_are_each_named_and_stop_no_other(either_blog):
    blog = either_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT NOT NULL UNIQUE COLLATE NOCASE CHECK (title > ''))",
        "CREATE VIRTUAL TABLE search USING fts5(title, content=posts)",
        "CREATE TRIGGER added AFTER INSERT ON posts BEGIN INSERT INTO search (rowid, title) "
        "VALUES (new.rowid, new.title); END",
        toml=POSTS.replace("posts/{id}", "{all}").replace("key.id", "item.id").replace("body.", "item.")
        + 'each = "body"',
    )
    blog.sql("INSERT INTO posts VALUES ('old', 'taken')")
    titles = [None, "", "TAKEN"]
    blog.put("all.json", [{"id": n, "title": titles[n % 4] if n % 4 < 3 else f"Good {n}"} for n in range(800)])
    blog.forget_calls()
    report = blog.sync(mode="backfill")
    causes = [found.reason for found in report.comparison.findings if found.outcome == "invalid"]
    assert {cause.removeprefix("the database refuses it: "): causes.count(cause) for cause in causes} == {
        "NOT NULL constraint failed: posts.title": 200,
        "CHECK constraint failed: title > ''": 200,
        "UNIQUE constraint failed: posts.title": 200,
    }
    assert blog.sql("SELECT count(*) FROM search WHERE search MATCH 'good'").scalar() == 200
    assert len(blog.databases["core"].requests) < 50


@pytest.mark.parametrize("declared", ["TEXT", "DATETIME DEFAULT CURRENT_TIMESTAMP", "DEFAULT (datetime('now'))"])
def test_milliseconds_do_not_go_among_dates_unasked(new_blog, declared):
    schema = f"CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, made {declared})"
    with pytest.raises(UsageError, match='stored = "sqlite"'):
        new_blog(schema, toml=POSTS + TIMES.replace(', stored = "sqlite"', ""))
    blog = new_blog(schema, toml=POSTS + TIMES.replace("sqlite", "ms"))
    blog.put("posts/a.json", {"made": "2020-01-01"})
    assert (blog.sync().counts.inserted, int(blog.column("posts", "made")[0])) == (1, 1577836800000)
