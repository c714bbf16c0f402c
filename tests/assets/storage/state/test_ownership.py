"""Only the `ops` that knows a table writes it."""

import shutil
import sqlite3
from contextlib import closing, suppress
from itertools import count

import pytest

from assets.storage.actions.init import initialise
from assets.storage.apply.records import OwnershipError
from resources.clock import HOUR
from tests.support.blog import POSTS, POSTS_SQL
from tests.support.seams import Killed


def snapshot(blog, name):
    """Returns what restores it."""
    path, saved = blog.databases[name].inner.path, sqlite3.connect(":memory:")
    with closing(sqlite3.connect(path)) as live:
        live.backup(saved)

    def restore():
        with closing(sqlite3.connect(path)) as live, closing(saved):
            saved.backup(live)

    return restore


def take_over(blog):
    initialise(blog.services, blog.catalogue, take_over=True)


def cut_over_and_live_on(blog):
    """Returns the rows. Any run that takes the table to be in an earlier phase would change them."""
    blog.change_phase("cut-over", force=True)
    blog.sql("DELETE FROM posts WHERE id = 'a'")
    blog.sql("INSERT INTO posts VALUES ('new', 'D1')")
    blog.delete("b")
    return blog.titles()


def kill():
    raise Killed


@pytest.fixture
def elsewhere(open_blog, tmp_path):
    def reopen(blog, **changes):
        return open_blog(blog.settings.model_copy(update={"db": {"core": blog.databases["core"].identity}} | changes))

    return reopen


@pytest.mark.parametrize("mistake", ["second home", "copied home", "old backup", "moved bucket"])
def test_no_other_ops_undoes_a_cut_over(blog, elsewhere, tmp_path, mistake):
    blog.fill(*"abcd")
    restore = snapshot(blog, "ops")
    shutil.copytree(blog.settings.home, tmp_path / "copy")
    rows = cut_over_and_live_on(blog)
    shutil.copytree(blog.settings.folder / "bucket", tmp_path / "moved")
    restore()
    changes = {
        "second home": {"home": tmp_path / "second"},
        "copied home": {"home": tmp_path / "copy"},
        "moved bucket": {"bucket": str(tmp_path / "moved")},
    }
    other = elsewhere(blog, **changes.get(mistake, {}))
    for action in (other.reconcile, lambda: other.change_phase("r2-only", force=True), lambda: other.settle("r2")):
        with pytest.raises(OwnershipError, match="--take-over"):
            action()
    assert not other.sync(mode="check").parity.holds
    take_over(other)
    report = other.sync()
    assert (report.phase, other.titles()) == ("cut-over", rows)


def test_a_take_over_adopts_a_phase_that_a_restore_left_out(blog):
    blog.fill("a").set_phase("dual-write")
    blog.services.ops.execute("DELETE FROM phases")
    take_over(blog)
    assert blog.sync().phase == "dual-write"


def test_a_database_rewound_past_its_cut_over_is_held(blog):
    blog.fill(*"abcd")
    restore = snapshot(blog, "core")
    cut_over_and_live_on(blog)
    restore()
    with pytest.raises(OwnershipError, match="rewound"):
        blog.reconcile()
    take_over(blog)
    blog.write("e")
    assert (blog.sync().counts.total, sorted(blog.titles())) == (0, list("abcd"))


def test_rows_that_a_replaced_database_lacks_are_not_taken_for_the_apps_deletions(blog):
    blog.fill(*"abcd").change_phase("cut-over", force=True)
    blog.sql("DROP TABLE _edgekeeper")
    blog.sql("DELETE FROM posts WHERE id = 'a'")
    take_over(blog)
    report = blog.sync()
    assert (report.phase, report.parity.outcomes) == ("cut-over", {"same": 3, "stranded": 1})


def test_a_rewound_database_is_filled_again_after_a_take_over(blog):
    blog.fill("a")
    restore = snapshot(blog, "core")
    blog.fill("b").set_phase("dual-write")
    restore()
    take_over(blog)
    assert blog.sync().parity.outcomes == {"same": 2}


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("action", ["first phase", "take-over", "cut-over"])
def test_what_was_killed_at_any_request_can_be_run_again(new_blog, open_blog, elsewhere, action, moment):
    blog = new_blog().fill(*"abcd")
    for request in count(1):
        if action == "cut-over":
            blog.set_phase("dual-write")
        else:
            if action == "first phase":
                blog.sql("DROP TABLE _edgekeeper")
            blog = elsewhere(blog, home=blog.settings.folder / f"home{request}")
        phase = "cut-over" if action == "cut-over" else "r2-only"

        def act(blog=blog, phase=phase):
            take_over(blog) if action == "take-over" else blog.change_phase(phase, force=True)

        acted = blog.at_request(request, kill, moment)
        with suppress(Killed):
            act()
        blog.stop_watching()
        blog.clock.advance(HOUR)
        act()
        report = blog.sync()
        assert (report.phase, report.parity.outcomes) == (phase, {"same": 4}), request
        if not acted:
            break


@pytest.mark.parametrize("phase", ["r2-only", "dual-write"])
def test_a_dropped_table_is_created_and_filled_again(blog, phase):
    blog.fill(*range(30)).set_phase(phase)
    blog.sql("DROP TABLE posts")
    initialise(blog.services, blog.catalogue, create_on_d1=True)
    assert blog.sync().counts.inserted == 30


def test_a_table_dropped_after_cut_over_is_not_green_or_filled_from_frozen_objects(blog):
    blog.fill(*"abc").change_phase("cut-over", force=True)
    blog.sql("DROP TABLE posts")
    initialise(blog.services, blog.catalogue, create_on_d1=True)
    assert (blog.sync().parity.outcomes, blog.titles()) == ({"conflict": 3}, {})


def test_a_row_still_follows_its_object_after_its_table_became_moved(new_blog, open_blog):
    blog = new_blog(POSTS_SQL, toml=POSTS.replace("moved", "derived")).fill(*"abc")
    blog.set_phase("dual-write")
    blog.delete("a")
    blog.write("b", title="Edited")
    moved = open_blog(blog.settings)
    assert moved.sync().parity.outcomes == {"same": 2}


def test_a_table_in_cut_over_that_is_declared_derived_keeps_its_rows(blog, open_blog):
    rows = cut_over_and_live_on(blog.fill(*"abcd"))
    derived = open_blog(blog.settings, toml=POSTS.replace("moved", "derived"))
    assert (derived.sync().counts.total, derived.titles()) == (0, rows)


def test_new_sharding_revives_no_row(blog, open_blog):
    blog.fill(*"abcd").set_phase("dual-write")
    blog.sql("DELETE FROM posts WHERE id = 'a'")
    sharded = open_blog(blog.settings, toml=POSTS + "shard = false")
    assert sharded.catalogue.tables[0].shards() != blog.catalogue.tables[0].shards()
    assert sharded.sync().parity.outcomes == {"same": 3, "conflict": 1}


def test_new_sharding_hides_no_stale_row(blog, open_blog):
    blog.fill(*"ab").set_phase("dual-write")
    blog.write("a", title="Edited")
    assert blog.sync(mode="check").parity.outcomes == {"same": 1, "different": 1}
    sharded = open_blog(blog.settings, toml=POSTS + "shard = false")
    assert sharded.sync().parity.outcomes == {"same": 1, "conflict": 1}


def test_a_row_that_was_refused_before_a_forced_cut_over_is_stranded_after_a_take_over(new_blog):
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT CHECK (title != 'Post b'))").fill(*"abc")
    blog.change_phase("cut-over", force=True)
    blog.services.ops.batch(["DELETE FROM tracked_tables", "DELETE FROM agreements"])
    take_over(blog)
    assert blog.sync().parity.outcomes == {"same": 2, "stranded": 1}


def test_a_new_key_revives_no_row(blog, open_blog):
    blog.fill(*"abcd").set_phase("dual-write")
    blog.sql("ALTER TABLE posts RENAME TO old")
    blog.sql("CREATE TABLE posts (id TEXT, title TEXT, PRIMARY KEY (id, title))")
    blog.sql("INSERT INTO posts SELECT * FROM old WHERE id != 'a'")
    rekeyed = open_blog(blog.settings, toml=POSTS.replace('["id"]', '["id", "title"]'))
    assert rekeyed.sync().parity.outcomes == {"same": 3, "conflict": 1}
