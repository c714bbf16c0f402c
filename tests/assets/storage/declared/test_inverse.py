"""What write-back makes of the rows of declared tables."""

import gzip
import json

import pytest

from assets.storage.actions.carrying import Written
from assets.storage.catalogue import NoInverse
from assets.storage.declared.tables import catalogue_of
from resources.stores.metadata import Metadata
from tests.assets.storage.apply.test_lookups import SCHEMA, TAGGED
from tests.support.blog import POSTS

ITEMS_SQL = "CREATE TABLE items (id TEXT PRIMARY KEY, n INTEGER)"
ITEMS = """
[[table]]
name = "items"
kind = "moved"
source = "{source}"
each = "{each}"
key = ["id"]
columns.id = "{id}"
columns.n = {{ from = "item.n", type = "integer" }}
"""


def written_back(blog, *statements):
    blog.backfill()
    blog.set_phase("cut-over")
    for statement in statements:
        blog.sql(statement)
    report = blog.write_back()
    assert (report.failure, blog.change_phase("r2-only").refusal) == (None, None)
    blog.forget_calls()
    assert all(table.parity.holds for table in blog.reconcile().tables.values())
    assert blog.app_writes() == []
    return report


@pytest.mark.parametrize(
    ("declared", "old", "stored", "new"),
    [
        ('type = "time"', "2020-01-01T00:00:00.000Z", "1609459200000", "2021-01-01T00:00:00.000Z"),
        ('type = "time"', 1577836800, "1609459200000", 1609459200),
        ('type = "time", stored = "sqlite"', 1577836800000, "'2021-01-01 00:00:00'", 1609459200000),
        ('type = "time", stored = "iso"', "2020-01-01T00:00:00Z", "'2021-01-01 00:00:00'", "2021-01-01T00:00:00Z"),
        ('type = "time", stored = "s", format = "%d/%m/%Y"', "01/02/2020", "1609459200", "01/01/2021"),
        ('type = "boolean"', False, "1", True),
        ('type = "boolean"', 0, "1", 1),
        ('type = "integer"', "5", "9007199254740993", "9007199254740993"),
        ('type = "real"', 1.5, "2.0", 2),
        ('type = "text"', 5, "'6'", 6),
        ('type = "text"', "5", "'6'", "6"),
        ('type = "json"', [1], """'{"b": [1, 2]}'""", {"b": [1, 2]}),
    ],
)
def test_a_value_is_written_as_the_app_writes_that_field(new_blog, declared, old, stored, new):
    toml = POSTS.replace('"body.title"', f'{{ from = "body.deep.title", {declared} }}')
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title)", toml=toml)
    blog.put("posts/a.json", {"deep": {"title": old, "other": 1}})
    written_back(blog, f"UPDATE posts SET title = {stored}", f"INSERT INTO posts VALUES ('b', {stored})")
    expected = {"posts/a.json": {"deep": {"title": new, "other": 1}}, "posts/b.json": {"deep": {"title": new}}}
    assert json.dumps(blog.objects(), sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize(("default", "new"), [("", {}), ("DEFAULT 'Untitled'", {"title": None})])
def test_a_null_comes_back_as_null(new_blog, default, new):
    blog = new_blog(f"CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT {default})").fill("a")
    written_back(blog, "UPDATE posts SET title = NULL", "INSERT INTO posts VALUES ('b', NULL)")
    assert blog.objects() == {"posts/a.json": {"title": None}, "posts/b.json": new}


@pytest.mark.parametrize(
    ("source", "each", "by", "old", "new"),
    [
        (
            "all.json",
            "body.items",
            "item.id",
            '{"v":1e2,"items":[{"id":"a","n":1,"x":0.10},{"id":"b"},{"id":"c"}]}',
            '{"v":1e2,"items":[{"id":"a","n":2,"x":0.10},{"id":"c"},{"id":"d","n":4}]}',
        ),
        ("all.json", "body", "index", '{"a":{"n":1,"x":0},"b":{},"c":{}}', '{"a":{"n":2,"x":0},"c":{},"d":{"n":4}}'),
        (
            "all.jsonl.gz",
            "body",
            "item.id",
            '{"id":"a","n":1}\n{"id":"b"}\n{ "id": "c" }',
            '{"id":"a","n":2}\n{ "id": "c" }\n{"id":"d","n":4}\n',
        ),
        (
            "all.csv",
            "body",
            "item.id",
            '\ufeffID;Note;N\r\na;"x;\ny";1\r\nb;;\r\n"c";;\r\n',
            '\ufeffID;Note;N\r\na;"x;\ny";2\r\n"c";;\r\nd;;4\r\n',
        ),
    ],
    ids=["array", "map", "jsonl", "csv"],
)
def test_elements_are_edited_in_place_and_the_rest_stays(new_blog, source, each, by, old, new):
    pack, unpack = (gzip.compress, gzip.decompress) if source.endswith(".gz") else (bytes, bytes)
    blog = new_blog(ITEMS_SQL, toml=ITEMS.format(source=source, each=each, id=by))
    blog.put(source, pack(old.encode()))
    edits = (
        "UPDATE items SET n = 2 WHERE id = 'a'",
        "DELETE FROM items WHERE id = 'b'",
        "INSERT INTO items VALUES ('d', 4)",
    )
    assert written_back(blog, *edits).tables == {"items": Written(2, 1)}
    assert unpack(blog.bucket.get(source).body).decode() == new


def test_an_element_that_cannot_be_written_stops_no_other(new_blog):
    blog = new_blog(ITEMS_SQL, toml=ITEMS.format(source="all.json", each="body", id="item.id"))
    blog.put("all.json", [{"id": "a", "n": 1}])
    blog.backfill()
    blog.set_phase("cut-over")
    blog.sql("INSERT INTO items VALUES ('b', 'no number'), ('c', 3), ('d', 1.5)")
    assert [row["row"] for row in blog.write_back().left["items"]] == ["b", "d"]
    assert blog.objects() == {"all.json": [{"id": "a", "n": 1}, {"id": "c", "n": 3}]}


def test_tables_that_share_an_object_are_written_together(either_blog):
    blog = either_blog(*SCHEMA, toml=TAGGED)
    for slug, tags in (("a", ["red", "blue"]), ("b", ["blue"]), ("c", ["green"])):
        blog.put(f"posts/{slug}.json", {"title": slug, "tags": tags, "kept": True})
    written_back(
        blog,
        "DELETE FROM posts WHERE slug = 'b'",
        "DELETE FROM post_tags WHERE tag_id = (SELECT id FROM tags WHERE name = 'red')",
        "DELETE FROM tags WHERE name = 'red'",
        "INSERT INTO posts VALUES (50, 'd', 'New')",
        "INSERT INTO tags VALUES (60, 'Fresh')",
        "INSERT INTO post_tags VALUES (50, 60)",
    )
    assert blog.objects() == {
        "posts/a.json": {"title": "a", "tags": ["blue"], "kept": True},
        "posts/c.json": {"title": "c", "tags": ["green"], "kept": True},
        "posts/d.json": {"title": "New", "tags": ["Fresh"]},
    }


def test_a_tag_that_write_back_leaves_unused_is_not_deleted(new_blog):
    blog = new_blog(*SCHEMA, toml=TAGGED)
    blog.put("posts/a.json", {"tags": ["red", "blue"]})
    assert blog.change_phase("switching").refusal is None
    blog.sql("DELETE FROM post_tags WHERE tag_id = (SELECT id FROM tags WHERE name = 'red')")
    for _ in range(2):
        assert (blog.write_back().failure, blog.sync("tags").parity.outcomes) == (None, {"same": 1, "expected": 1})
    blog.sql("INSERT INTO tags VALUES (9, 'alone')")
    assert "no object can hold it" in blog.write_back().failure


def test_an_object_is_not_deleted_while_another_table_still_has_rows_from_it(new_blog):
    items = ITEMS.format(source="posts/{post}.json", each="body.items", id="item.id") + 'columns.post = "key.post"'
    blog = new_blog(
        "CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT)",
        "CREATE TABLE items (id TEXT PRIMARY KEY, n INTEGER, post TEXT)",
        toml=POSTS + items,
    )
    blog.put("posts/a.json", {"title": "A", "items": [{"id": "x", "n": 1}]})
    blog.fill("b").set_phase("cut-over")
    blog.sql("DELETE FROM posts WHERE id = 'a'")
    assert "would also change or remove a row of items" in blog.write_back().failure
    assert "posts/a.json" in blog.objects()


def test_text_and_metadata_are_written(either_blog):
    toml = POSTS.replace('"body.title"', '"body"') + 'format = "text"\ncolumns.by = "metadata.writtenBy"'
    blog = either_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, by TEXT)", toml=toml)
    blog.bucket.put("posts/a.json", b"  old\n", Metadata({"writtenby": "ann", "other": "1"}, {"content_type": "a/b"}))
    written_back(blog, "UPDATE posts SET by = 'ben'", "INSERT INTO posts VALUES ('b', ' new ', 'cy')")
    assert [blog.bucket.get(f"posts/{post}.json")[:4:3] for post in "ab"] == [
        (b"  old\n", Metadata({"writtenby": "ben", "other": "1"}, {"content_type": "a/b"})),
        (b" new ", Metadata({"writtenby": "cy"}, {"content_type": "a/b"})),
    ]


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ({"columns": {"id": "key.id", "at": "uploaded"}}, "its column at comes from `uploaded`"),
        ({"columns": {"id": "body.id"}}, "no column is just `key.id`"),
        ({"each": "body.a[*].b", "columns": {"id": "item"}}, "`each` is `body.a[*].b`"),
    ],
)
def test_a_table_without_an_inverse_says_why(written, reason):
    entry = {"name": "t", "kind": "moved", "source": "t/{id}", "key": "id"}
    inverse = catalogue_of([entry | written]).tables[0].inverse
    assert isinstance(inverse, NoInverse)
    assert reason in inverse.reason
