"""Children that find their parents' generated ids, and rows that several objects make."""

import pytest

from resources.errors import UsageError
from tests.support.blog import COMMENTS, POSTS

SCHEMA = (
    "CREATE TABLE posts (id INTEGER PRIMARY KEY AUTOINCREMENT, slug TEXT NOT NULL UNIQUE, title TEXT)",
    "CREATE TABLE tags (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE)",
    "CREATE TABLE post_tags (post_id INTEGER NOT NULL REFERENCES posts ON DELETE CASCADE, "
    "tag_id INTEGER NOT NULL REFERENCES tags, PRIMARY KEY (post_id, tag_id))",
)
TAGGED = """
[[table]]
name = "post_tags"
kind = "moved"
source = "posts/{slug}.json"
each = "body.tags"
key = ["post_id", "tag_id"]
columns.post_id = { from = "key.slug", lookup = "posts.slug" }
columns.tag_id = { from = "item", lookup = "tags.name" }
[[table]]
name = "tags"
kind = "moved"
source = "posts/{slug}.json"
each = "body.tags"
key = ["name"]
columns.name = "item"
[[table]]
name = "posts"
kind = "moved"
source = "posts/{slug}.json"
key = ["slug"]
columns.slug = "key.slug"
columns.title = { from = "body.title", optional = true }
"""
TABLES = ("posts", "tags", "post_tags")


def tagged(blog):
    joined = "post_tags JOIN posts ON posts.id = post_id JOIN tags ON tags.id = tag_id"
    return blog.sql(f"SELECT slug || ':' || lower(name) FROM {joined} ORDER BY 1").rows


def outcomes(report):
    return {name: dict(table.parity.outcomes) for name, table in report.tables.items()}


@pytest.fixture
def site(either_blog):
    blog = either_blog(*SCHEMA, toml=TAGGED)
    blog.put("posts/a.json", {"tags": ["red", "Blue", "red"]})
    blog.put("posts/b.json", {"tags": ["blue"]})
    blog.put("posts/c.json", {"tags": ["green", "blue"]})
    return blog


def test_a_join_table_is_filled_in_the_run_that_makes_its_parents(site):
    assert site.backfill(dry_run=True).tables["post_tags"].counts.inserted == 5
    assert outcomes(site.backfill()) == {"posts": {"same": 3}, "tags": {"same": 3}, "post_tags": {"same": 5}}
    assert tagged(site) == [("a:blue",), ("a:red",), ("b:blue",), ("c:blue",), ("c:green",)]
    site.reconcile()
    site.forget_calls()
    site.reconcile()
    assert (site.bucket.fetched, site.app_writes()) == ([], [])


def test_a_row_that_several_objects_make_goes_with_the_last_and_comes_back_with_its_id(site):
    site.backfill()
    before = site.dump(*TABLES)
    site.remove("posts/a.json")
    site.put("posts/c.json", {"tags": ["green", "new"]})
    report = site.reconcile(run_id="run")
    assert sorted(map(str.lower, site.column("tags", "name"))) == ["blue", "green", "new"]
    assert tagged(site) == [("b:blue",), ("c:green",), ("c:new",)]
    assert all(table.parity.holds and not table.counts.cascaded for table in report.tables.values())
    assert (site.undo("run").left, site.dump(*TABLES)) == (0, before)
    site.reconcile()
    assert tagged(site) == [("b:blue",), ("c:green",), ("c:new",)]


def test_after_cut_over_a_parent_that_the_app_deleted_leaves_no_invalid_child(site):
    site.backfill()
    site.set_phase("cut-over")
    site.sql("DELETE FROM posts WHERE slug = 'b'")
    assert outcomes(site.reconcile())["post_tags"] == {"same": 4, "expected": 1}


def test_objects_that_give_one_row_different_values_are_named(new_blog):
    blog = new_blog(toml=POSTS.replace('"key.id"', '"body.id"'))
    for name, title in (("a", "One"), ("b", "One"), ("c", "Two")):
        blog.put(f"posts/{name}.json", {"id": "same", "title": title})
    assert blog.sync().parity.outcomes["invalid"] == 1
    assert len(blog.titles()) == 1


def test_a_reply_looks_up_its_comment_and_an_orphan_is_named(either_blog):
    blog = either_blog(
        "CREATE TABLE comments (n INTEGER PRIMARY KEY, id TEXT UNIQUE, post INTEGER REFERENCES comments)",
        toml=COMMENTS.replace(
            '"body.post"', '{ from = "body.post", lookup = { table = "comments", by = "id", take = "n" } }'
        ),
    )
    for name, parent in (("a", "b"), ("b", "c"), ("c", None), ("x", "gone"), ("y", "x"), ("z", None)):
        blog.put(f"comments/{name}.json", {"post": parent})
    found = blog.sync("comments").comparison.findings
    assert {each.key: each.reason for each in found} == {
        (name,): "its post names no row of comments, by id" for name in "xy"
    }
    assert blog.column("comments", "post") == ["b", "c", None, None]
    before = blog.dump("comments")
    blog.remove(*(f"comments/{name}.json" for name in "abc"))
    assert blog.sync("comments", run_id="run").counts.deleted == 3
    assert (blog.undo("run").left, blog.dump("comments")) == (0, before)


def test_a_lookup_by_several_columns_in_a_table_that_only_the_app_fills(either_blog):
    lookup = '{ from = "[body.shop, body.number]", lookup = { table = "orders", by = ["shop", "number"] } }'
    blog = either_blog(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, shop TEXT COLLATE NOCASE, number INTEGER)",
        "CREATE TABLE comments (id TEXT PRIMARY KEY, post INTEGER)",
        "INSERT INTO orders VALUES (9007199254740993, 'Nörth \"1\"', 5), (2, 'south', 5), (3, 'south', 5)",
        toml=COMMENTS.replace('"body.post"', lookup).replace("moved", "derived"),
    )
    blog.put("comments/a.json", {"shop": 'nörth "1"', "number": "5"})
    blog.put("comments/b.json", {"shop": "south", "number": 5})
    blog.put("comments/c.json", {"shop": "south"})
    blog.backfill()
    assert "several rows of orders" in blog.findings("comments")[0].reason
    blog.sql("UPDATE comments SET post = 77 WHERE id = 'c'")
    assert blog.sync("comments").counts.updated == 1
    assert blog.sql("SELECT id, CAST(post AS TEXT) FROM comments").rows == [("a", "9007199254740993"), ("c", None)]


@pytest.mark.parametrize(
    ("lookup", "message"),
    [
        ('"post.slug"', "in post, which does not exist"),
        ('"posts.name"', "which has no column name"),
        ('{ table = "posts", by = "title", take = "slug" }', "refer to posts.id, but its lookup takes posts.slug"),
        ('"posts"', 'lookup = "users.email"'),
    ],
)
def test_a_wrong_lookup_is_refused_before_any_write(new_blog, lookup, message):
    with pytest.raises(UsageError, match=message):
        new_blog(*SCHEMA, toml=TAGGED.replace('"posts.slug"', lookup))


@pytest.mark.parametrize("order", [1, -1], ids=["parent first", "child first"])
def test_rows_that_name_each_other_are_written_deleted_and_put_back(either_blog, order):
    blog = either_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT REFERENCES comments)",
        "CREATE TABLE comments (id TEXT PRIMARY KEY, post TEXT NOT NULL REFERENCES posts)",
        toml="".join([POSTS, COMMENTS][::order]),
    )
    for post, comment in ("a1", "b2"):
        blog.write(post, title=comment)
        blog.put(f"comments/{comment}.json", {"post": post})
    assert outcomes(blog.backfill()) == {"posts": {"same": 2}, "comments": {"same": 2}}
    before = blog.dump("posts", "comments")
    blog.remove("posts/a.json", "comments/1.json")
    assert outcomes(blog.reconcile(run_id="run")) == {"posts": {"same": 1}, "comments": {"same": 1}}
    assert blog.titles() == {"b": "2"}
    assert (blog.undo("run").left, blog.dump("posts", "comments")) == (0, before)
