"""Carrying D1's changes to the store, and going back from cut-over."""

import pytest

from assets.storage.actions.carrying import Written
from resources.clock import MINUTE
from resources.stores.metadata import Metadata
from tests.support.blog import POSTS, POSTS_SQL
from tests.support.migration import once
from tests.support.seams import Killed


def edited_after_cut_over(blog):
    blog.fill(*"bcd").put("posts/a.json", {"title": "Post a", "views": 7})
    blog.backfill()
    blog.set_phase("cut-over")
    blog.sql("UPDATE posts SET title = 'New' WHERE id = 'a'")
    blog.sql("DELETE FROM posts WHERE id = 'b'")
    blog.sql("INSERT INTO posts VALUES ('e', 'Born in D1')")
    return blog


WRITTEN = {
    "posts/a.json": {"title": "New", "views": 7},
    "posts/c.json": {"title": "Post c"},
    "posts/d.json": {"title": "Post d"},
    "posts/e.json": {"title": "Born in D1"},
}


@pytest.mark.parametrize("is_compared_first", [False, True])
def test_inserts_updates_and_deletes_reach_the_store_and_do_not_come_back(either_blog, is_compared_first):
    blog = edited_after_cut_over(either_blog())
    for _ in range(2 * is_compared_first):
        blog.reconcile()
    before = blog.objects()
    assert (blog.write_back(dry_run=True).tables, blog.objects()) == ({"posts": Written(2, 1)}, before)
    report = blog.write_back()
    assert (report.tables, report.failure, blog.objects()) == ({"posts": Written(2, 1)}, None, WRITTEN)
    assert (blog.sync().parity.outcomes, blog.write_back().tables) == ({"same": 4}, {"posts": Written()})


def test_metadata_is_kept_and_an_undo_puts_every_object_back(either_blog):
    blog, metadata = either_blog(), Metadata({"by": "Zoë"}, {"content_type": "application/json"})
    for post in "abc":
        blog.bucket.inner.put(f"posts/{post}.json", b'{ "title": "Old", "price": 1.10 }', metadata)
    blog.backfill()
    blog.set_phase("cut-over")
    blog.sql("UPDATE posts SET id = replace(id, 'b', 'e'), title = 'New' WHERE id < 'c'")
    before = {each.key: blog.bucket.get(each.key)[:4:3] for each in blog.bucket.listing("")}
    blog.write_back()
    assert blog.bucket.get("posts/a.json")[:4:3] == (b'{"title":"New","price":1.10}', metadata)
    undone = blog.undo("back")
    assert (undone.left, undone.tables["posts"].objects) == (0, 3)
    assert {each.key: blog.bucket.get(each.key)[:4:3] for each in blog.bucket.listing("")} == before
    assert blog.sync().parity.holds
    assert (blog.undo("undo", "again").left, blog.objects()["posts/e.json"]) == (0, {"title": "New"})


def test_an_undo_leaves_an_object_that_has_changed_since(blog):
    edited_after_cut_over(blog).write_back()
    blog.write("a", title="The app's")
    assert blog.undo("back").tables["posts"].left == [{"row": "posts/a.json", "reason": "the object has changed since"}]
    assert set(blog.objects()) == {f"posts/{post}.json" for post in "abcd"}


@pytest.mark.parametrize("post", "abe")
def test_the_app_wins_if_it_writes_the_object_at_the_last_moment(either_blog, post):
    blog = edited_after_cut_over(either_blog())
    blog.bucket.before = once(
        lambda: blog.write(post, title="The app's"),
        lambda call, keys: call in ("put", "delete") and f"posts/{post}.json" in keys,
    )
    report = blog.write_back()
    assert blog.objects() == WRITTEN | {f"posts/{post}.json": {"title": "The app's"}}
    assert [row["row"] for row in report.left["posts"]] == [post]


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_killed_write_back_is_finished_by_the_next_and_can_be_undone(blog, writes):
    before, done = edited_after_cut_over(blog).objects(), []

    def kill(key):
        done.append(key)
        if len(done) > writes:
            raise Killed

    blog.bucket.after_write = kill
    with pytest.raises(Killed):
        blog.write_back(run_id="killed")
    blog.bucket.after_write = lambda key: None
    assert blog.sync().parity.holds
    assert (blog.write_back().failure, blog.objects()) == (None, WRITTEN)
    assert not any(blog.undo(run).left for run in ["back"] * (writes < 2) + ["killed"])
    assert blog.objects() == before


def test_the_brake_holds_many_deletes_until_they_are_confirmed(blog):
    blog.fill(*range(40)).set_phase("cut-over")
    blog.sql("DELETE FROM posts WHERE CAST(id AS INTEGER) < 6")
    assert blog.write_back().failure is None
    blog.sql("DELETE FROM posts WHERE CAST(id AS INTEGER) < 12")
    assert "`edgekeeper write-back` with `--confirm posts=6`" in blog.write_back().failure
    assert len(blog.objects()) == 34
    assert (blog.write_back(confirm={"posts": 6}).failure, len(blog.objects())) == (None, 28)


def test_a_row_that_no_key_can_hold_is_named_until_it_is_accepted(blog):
    edited_after_cut_over(blog).sql("INSERT INTO posts VALUES ('x/y', 'Slash')")
    assert "its values make no key" in blog.write_back().failure
    assert (blog.objects(), blog.sync().parity.outcomes) == (WRITTEN, {"same": 4, "invalid": 1})
    assert blog.change_phase("dual-write").refusal
    assert (blog.settle("d1").settled, blog.change_phase("dual-write").refusal) == (1, None)


def test_going_back_writes_back_first_and_needs_no_force(blog):
    edited_after_cut_over(blog)
    assert "write-back" in blog.change_phase("r2-only").refusal
    change = blog.change_phase("dual-write")
    assert (change.refusal, change.written_back, blog.objects()) == (None, {"posts": Written(2, 1)}, WRITTEN)
    blog.sql("UPDATE posts SET title = 'Before the deployment' WHERE id = 'c'")
    assert "posts: 1" in blog.change_phase("r2-only").refusal
    assert (blog.write_back().failure, blog.change_phase("r2-only").refusal) == (None, None)
    assert blog.sync().parity.outcomes == {"same": 4}


def test_a_table_with_a_computed_column_is_refused_by_name_and_column(new_blog):
    blog = new_blog(toml=POSTS.replace('"body.title"', '"lower(body.title)"'))
    before = edited_after_cut_over(blog).objects()
    said = "Table posts cannot be written back: its column title comes from `lower(body.title)`"
    assert said in blog.write_back().failure
    change = blog.change_phase("dual-write")
    assert (said in change.refusal, change.only_in_d1, blog.objects()) == (True, {"posts": ["e"]}, before)
    assert blog.change_phase("dual-write", force=True).changed == ["posts"]


def test_no_object_is_made_from_its_elements_alone(new_blog):
    tags = POSTS.replace('"posts"', '"tags"').replace('key = ["id"]', 'each = "body.tags"\nkey = ["id", "title"]')
    toml = POSTS.replace('"body.title"', '"lower(body.title)"') + tags.replace("body.title", "item")
    blog = new_blog(POSTS_SQL, "CREATE TABLE tags (id TEXT, title TEXT, PRIMARY KEY (id, title))", toml=toml)
    blog.put("posts/a.json", {"title": "A", "tags": []})
    blog.backfill()
    blog.set_phase("cut-over")
    blog.sql("INSERT INTO posts VALUES ('b', 'b')")
    blog.sql("INSERT INTO tags VALUES ('a', 'x'), ('b', 'y')")

    [left] = blog.write_back().left["tags"]

    assert blog.objects() == {"posts/a.json": {"title": "A", "tags": ["x"]}}
    assert "would lack the fields of posts" in left["reason"]


def test_kv_is_written_back_only_in_cut_over_and_keeps_expiry_and_metadata(settings, open_blog, kv, clock):
    ends = clock() // 1000 + 86_400
    for post in "abc":
        kv.put(f"posts/{post}.json", {"title": "Old", "n": 1}, metadata={"v": [1]}, expiration=ends)
    blog = open_blog(settings.model_copy(update={"kv": {"app": kv.url}}), POSTS_SQL, toml=POSTS + 'store = "app"')
    blog.backfill()
    blog.set_phase("dual-write")
    blog.sql("UPDATE posts SET title = 'New' WHERE id = 'a'")
    assert "only in cut-over" in blog.write_back().failure
    assert "KV takes no conditional writes" in blog.change_phase("switching", force=True).refusal
    blog.set_phase("cut-over")
    blog.sql("DELETE FROM posts WHERE id = 'b'")
    kv.pairs.lag = MINUTE
    clock.advance(2 * MINUTE)
    assert blog.change_phase("dual-write").refusal is None
    for _ in range(3):  # At first, reads still show the old values.
        blog.reconcile()
        assert blog.titles() == {"a": "New", "c": "Old"}
        clock.advance(MINUTE)
    written = {"value": b'{"title":"New","n":1}', "metadata": {"v": [1]}, "expiration": ends}
    assert (kv.pairs.read("posts/a.json"), kv.pairs.read("posts/b.json")) == (written, None)
