"""The brake counts harm for a whole table over a day, and leaves a busy app alone."""

import os

import pytest

from resources.clock import DAY, HOUR
from tests.support.blog import COMMENTS, POSTS, POSTS_SQL, comments_sql

DERIVED = POSTS.replace("moved", "derived")


def test_small_runs_add_up_for_a_day(blog):
    blog.fill(*range(40)).delete(*range(6))
    assert blog.sync().counts.deleted == 6
    blog.delete(*range(6, 12))
    assert "after 6 in the last 24 hours" in blog.sync().objection
    blog.clock.advance(DAY + HOUR)
    assert blog.sync().counts.deleted == 6


def test_shards_add_up(new_blog):
    blog = new_blog(toml=POSTS + 'shard = "id"')
    ids = [f"{digit:x}{number}" for digit in range(16) for number in range(4)]
    blog.fill(*ids).delete(*ids[::2])
    for shard in blog.catalogue.table("posts").shards():
        blog.reconcile(shards=[shard])
    assert 0 < len(ids) - len(blog.titles()) <= 10


def test_a_confirmation_covers_only_its_number(blog):
    blog.fill(*range(40)).delete(*range(20))
    assert "--confirm posts=20" in blog.sync(confirm={"posts": 19}).objection
    assert blog.sync(confirm={"posts": 20}).counts.deleted == 20
    blog.delete(20)
    assert blog.sync().counts.deleted == 1


@pytest.mark.parametrize(("limit", "allowed"), [("15", 15), ('"50%"', 20), ("0", 0)])
def test_a_table_sets_its_own_limit(new_blog, limit, allowed):
    blog = new_blog(toml=f"{POSTS}brake = {limit}").fill(*range(40))
    blog.delete(*range(allowed))
    assert not blog.sync(dry_run=True).objection
    blog.delete(allowed)
    assert blog.sync().objection
    assert len(blog.titles()) == 40


@pytest.mark.parametrize(
    ("toml", "phase", "harm"),
    [
        (POSTS, "r2-only", "DELETE FROM posts WHERE id + 0 < 20"),
        (DERIVED, "r2-only", "DELETE FROM posts WHERE id + 0 < 20"),
        (DERIVED, "r2-only", "UPDATE posts SET title = 'D1'"),
        (DERIVED, "dual-write", "UPDATE posts SET title = 'D1'"),
    ],
    ids=["moved, inserted again", "inserted again", "overwritten", "overwritten in dual-write"],
)
def test_reverting_many_of_the_apps_writes_waits(new_blog, toml, phase, harm):
    blog = new_blog(toml=toml).fill(*range(40))
    blog.set_phase(phase)
    blog.sql(harm)
    report = blog.sync()
    assert (bool(report.objection), report.counts.total) == (True, 0)


def test_many_repairs_in_dual_write_wait(blog):
    blog.fill(*range(40)).set_phase("dual-write")
    blog.write(*range(40, 60))
    assert blog.sync().objection


def test_cascades_count(new_blog):
    blog = new_blog(POSTS_SQL, comments_sql()).fill(*range(40))
    blog.sql("INSERT INTO comments SELECT id, '0' FROM posts")
    blog.delete(0)
    assert "take 40 rows of other tables along" in blog.sync().objection
    assert blog.sync(confirm={"posts": 41}).counts.cascaded == 40


def test_a_tables_own_rows_are_not_deleted_unasked(new_blog):
    blog = new_blog(POSTS_SQL, "INSERT INTO posts VALUES ('own', 'D1')", toml=DERIVED).fill(*range(40))
    assert "before Edgekeeper first wrote" in blog.sync().objection
    assert blog.sync(confirm={"posts": 1}).counts.deleted == 1


@pytest.mark.parametrize("has_old_times", [False, True])
@pytest.mark.parametrize("phase", ["r2-only", "dual-write"])
@pytest.mark.parametrize("toml", [POSTS, DERIVED], ids=["moved", "derived"])
def test_a_busy_app_does_not_trip_it(new_blog, toml, phase, has_old_times):
    blog = new_blog(toml=toml).fill(*range(40))
    blog.set_phase(phase)
    for turn in range(1, 4):
        ids, title = range(2 * turn, 40 + 20 * turn), "Edit" + "!" * turn
        blog.write(*ids, title=title)
        blog.delete(*range(2 * turn))
        for file in (blog.settings.folder / "bucket/posts").iterdir() if has_old_times else ():
            os.utime(file, (10**9, 10**9))
        if phase == "dual-write" and toml is POSTS:
            blog.sql("DELETE FROM posts")
            blog.sql("INSERT INTO posts VALUES " + ", ".join(f"('{post}', '{title}')" for post in ids))
        report = blog.sync()
        assert (report.objection, report.parity.outcomes) == (None, {"same": len(ids)})


@pytest.mark.parametrize("table", ["posts", "comments"])
def test_a_trigger_that_deletes_what_undo_cannot_restore_waits(new_blog, table):
    trigger = f"CREATE TRIGGER t AFTER DELETE ON {table} BEGIN DELETE FROM likes; END"
    blog = new_blog(POSTS_SQL, comments_sql(), "CREATE TABLE likes (id)", trigger).fill("a", "b")
    blog.sql("INSERT INTO comments VALUES ('1', 'a')")
    blog.delete("a")
    assert "deletes from likes" in blog.sync().objection


@pytest.mark.parametrize(("limit", "deleted"), [("", 0), ('brake = "50%"', 0), ("brake = 2", 2)])
def test_only_a_limit_in_rows_lets_a_table_be_emptied(new_blog, limit, deleted):
    blog = new_blog(toml=POSTS + limit).fill("a", "b")
    blog.delete("a", "b")
    assert blog.sync().counts.deleted == deleted


@pytest.mark.parametrize(("rows", "lost", "deleted"), [(30, 10, 10), (30, 11, 0), (240, 12, 12), (240, 13, 0)])
def test_it_stops_one_table_past_ten_rows_and_five_percent(new_blog, rows, lost, deleted):
    blog = new_blog(POSTS_SQL, comments_sql(), toml=POSTS + COMMENTS).fill(*range(rows))
    blog.delete(*range(lost))
    blog.put("comments/new.json", {"post": None})
    tables = blog.reconcile().tables
    assert (tables["posts"].counts.deleted, tables["comments"].counts.inserted) == (deleted, 1)
