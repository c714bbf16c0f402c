"""The phase in which an old version writes objects, a new one writes rows, and each change is carried across."""

import pytest

from resources.clock import DAY, HOUR
from resources.errors import StoreError, TransientDatabaseError
from tests.support.blog import POSTS
from tests.support.migration import once, sending
from tests.support.seams import Killed


@pytest.fixture
def switching(blog):
    assert blog.fill(*"abcd").change_phase("switching").changed == ["posts"]
    return blog


def titles(blog):
    return {key[6:-5]: body["title"] for key, body in blog.objects("posts/").items()}


def raising(error):
    def hook(*_):
        raise error

    return hook


def test_each_sides_changes_reach_the_other(switching):
    blog = switching
    blog.put("posts/a.json", {"title": "Old version"}, settled=False)
    blog.delete("b")
    blog.sql("UPDATE posts SET id = 'e', title = 'New version' WHERE id = 'c'")
    blog.reconcile()
    assert blog.write_back().failure is None
    assert titles(blog) == blog.titles() == {"a": "Old version", "d": "Post d", "e": "New version"}
    assert blog.sync().parity.outcomes == {"same": 3}


@pytest.mark.parametrize(("side", "kept"), [("d1", "Row"), ("r2", "Object")])
def test_a_change_on_both_sides_keeps_both_values_until_it_is_settled(switching, side, kept):
    blog = switching
    blog.write("a", title="Object")
    blog.sql("UPDATE posts SET title = 'Row' WHERE id = 'a'")
    assert blog.sync().parity.outcomes["conflict"] == 1
    assert (bool(blog.write_back().failure), titles(blog)["a"], blog.titles()["a"]) == (True, "Object", "Row")
    blog.settle(side)
    assert (blog.write_back().failure, titles(blog)["a"], blog.titles()["a"]) == (None, kept, kept)


def test_what_the_merge_rules_allow_ends_on_both_sides(new_blog):
    toml = POSTS + 'columns.note = { from = "body.note", optional = true }'
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, note TEXT)", toml=toml)
    blog.put("posts/a.json", {})
    blog.put("posts/b.json", {"title": "B"})
    blog.backfill()
    blog.change_phase("switching")
    blog.write("a", title="Title")
    blog.put("posts/b.json", {})  # A value that was cleared must not be filled again.
    blog.sql("UPDATE posts SET note = 'Note'")
    assert blog.sync().parity.outcomes == {"expected": 1, "conflict": 1}
    blog.write_back()
    assert blog.objects() == {"posts/a.json": {"title": "Title", "note": "Note"}, "posts/b.json": {}}


@pytest.mark.parametrize("error", [Killed, StoreError("The reply was lost.")], ids=["kill", "lost reply"])
def test_an_object_that_may_have_been_made_and_deleted_is_not_made_again(switching, error):
    blog = switching
    blog.sql("INSERT INTO posts VALUES ('e', 'New')")
    blog.bucket.after_write = lambda key: (blog.delete("e"), raising(error)())
    try:
        blog.write_back()
    except Killed:
        blog.reconcile()
    blog.bucket.after_write = lambda key: None
    assert [row["outcome"] for row in blog.write_back().left["posts"]] == ["conflict"]
    assert "e" not in titles(blog)


@pytest.mark.parametrize("error", [Killed, TransientDatabaseError("The reply was lost.")], ids=["kill", "lost reply"])
def test_a_row_that_may_have_been_inserted_and_deleted_is_not_inserted_again(switching, error):
    blog = switching
    blog.write("e")
    hook = once(lambda: (blog.sql("DELETE FROM posts WHERE id = 'e'"), raising(error)()), sending("INSERT"))
    blog.databases["core"].after = hook
    try:
        blog.reconcile()
    except Killed:
        blog.stop_watching()
    assert (blog.sync().parity.outcomes, "e" in blog.titles()) == ({"same": 4, "conflict": 1}, False)


def test_cut_over_needs_a_day_in_which_the_app_wrote_no_object(switching, clock):
    blog = switching
    clock.advance(23 * HOUR)
    assert "24 hours of switching" in blog.blockers()[0]
    blog.put("posts/a.json", {"title": "Post a", "unmapped": 1})
    clock.advance(23 * HOUR)
    assert "it last wrote at" in blog.blockers()[0]
    blog.delete("b")
    blog.reconcile()
    clock.advance(23 * HOUR)
    assert blog.change_phase("cut-over").refusal
    clock.advance(DAY)
    blog.sql("UPDATE posts SET title = 'Our own write is not the app''s'")
    blog.write_back()
    assert blog.change_phase("cut-over").changed == ["posts"]


@pytest.mark.parametrize(
    ("toml", "key", "said"),
    [
        (POSTS.replace('"body.title"', '"upper(body.title)"'), "a", "its column title"),
        (POSTS + 'where = "body.live"', "a", "would not give the row back"),
        (POSTS.replace('"key.id"', '{ from = "key.id", type = "integer" }'), "007", "not the key of its object"),
    ],
    ids=["computed", "filtered by an unmapped field", "padded key"],
)
def test_switching_needs_a_way_back_for_every_row(new_blog, toml, key, said):
    blog = new_blog(toml=toml)
    blog.put(f"posts/{key}.json", {"title": "A", "live": True})
    assert said in blog.change_phase("switching").refusal
