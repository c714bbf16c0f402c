"""The gate opens only on proof, and a phase change says what it leaves behind."""

from dataclasses import replace

import pytest

from resources.clock import DAY
from resources.errors import StoreError
from tests.support.blog import POSTS


def wait_a_week(blog):
    blog.change_phase("dual-write", force=True)
    for _ in range(8):
        blog.clock.advance(DAY)
        blog.reconcile()


@pytest.mark.parametrize(
    ("toml", "blocker"),
    [
        (POSTS.replace("posts/", "post/"), "matches no object"),
        (POSTS.replace("body.title", "body.titel"), "no object has a value for title"),
        (POSTS + 'where = "body.publik"', "none of its objects makes a row"),
        (POSTS.replace("key.id", "item.id") + 'each = "body.itmes"', "makes a row"),
    ],
    ids=["source", "from", "where", "each"],
)
def test_a_typo_closes_the_gate(new_blog, toml, blocker):
    blog = new_blog(toml=toml).fill("a")
    wait_a_week(blog)
    assert blocker in " ".join(blog.blockers())
    assert blog.change_phase("cut-over").refusal


def test_optional_and_ignore_open_it(blog, open_blog):
    blog.put("posts/a.json", {})
    blog.put("posts/drafts/b.json", {})
    wait_a_week(blog)
    assert len(blog.blockers()) == 2
    toml = 'ignore = ["posts/drafts/{name*}"]' + POSTS.replace('"body.title"', '{from = "body.title", optional = true}')
    assert open_blog(blog.settings, toml=toml).change_phase("cut-over").changed == ["posts"]


@pytest.mark.parametrize("kind", ["invalid", "unreadable", "refused"])
def test_a_settlement_opens_it_and_lasts_through_cut_over(new_blog, kind):
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT UNIQUE)").fill("a")
    blog.put("posts/b.json", "{" if kind == "invalid" else {"title": "Post a"})
    if kind == "unreadable":
        blog.bucket.broken["posts/b.json"] = StoreError("damaged")
    wait_a_week(blog)
    assert blog.blockers()
    assert blog.settle("d1", blog.findings()[0].conflict).settled == 1
    wait_a_week(blog)
    assert blog.change_phase("cut-over").changed == ["posts"]
    assert blog.sync(cached=False).parity.outcomes == {"same": 1, "expected": 1}
    blog.bucket.broken.clear()
    blog.write("b", title="Mended")
    assert blog.sync().parity.outcomes == {"same": 1, "stranded": 1}


def test_recording_a_phase_catches_up_and_a_repair_is_named(blog):
    blog.fill("a").write("b")
    assert blog.change_phase("dual-write").caught_up["posts"].inserted == 1
    wait_a_week(blog)
    assert not blog.blockers()
    blog.write("late")
    blog.reconcile()
    assert "repair of row `late`" in blog.blockers()[0]


def test_force_lists_what_it_leaves_behind_and_it_stays_red(blog):
    blog.fill("a").write(*range(30))
    blog.set_phase("dual-write")
    assert len(blog.change_phase("cut-over", force=True).left_behind["posts"]) == 30
    assert blog.sync().parity.outcomes == {"same": 1, "stranded": 30}


def test_a_table_emptied_after_cut_over_is_not_green(blog):
    blog.fill(*"abc").change_phase("cut-over", force=True)
    blog.sql("DELETE FROM posts")
    assert blog.sync().parity.outcomes == blog.sync().parity.outcomes == {"conflict": 3}


def test_a_derived_table_cannot_be_cut_over(new_blog):
    blog = new_blog(toml=POSTS.replace("moved", "derived")).fill("a")
    assert "Nothing can be cut over" in blog.change_phase("cut-over", force=True).refusal


@pytest.mark.parametrize("phase", ["r2-only", "dual-write", "cut-over"])
def test_traffic_at_any_moment_of_a_reconcile_is_no_drift(blog, phase):
    blog.fill(*range(60)).set_phase(phase)
    for request in range(1, 16):

        def traffic(edited=request, deleted=request + 20, added=request + 100):
            if phase != "cut-over":
                blog.put(f"posts/{edited}.json", {"title": "New"}, settled=False)
                blog.put(f"posts/{added}.json", {"title": "New"}, settled=False)
                blog.delete(deleted)
            if phase != "r2-only":
                blog.sql(f"REPLACE INTO posts VALUES ('{edited}', 'New'), ('{added}', 'New')")
                blog.sql(f"DELETE FROM posts WHERE id = '{deleted}'")

        blog.at_request(request, traffic)
        report = blog.sync(confirm={"posts": 99})
        assert set(report.parity.outcomes) <= {"same", "pending", "expected"}, request
        assert phase == "r2-only" or not report.counts.total, request


def test_a_crash_in_a_mapping_fails_parity_and_deletes_nothing(blog):
    blog.fill(*"abc").delete("c")
    (table,) = blog.catalogue.tables
    crashing = replace(table, derive=lambda unit: 1 / 0 if unit.parts["id"] == "a" else table.derive(unit))
    blog.catalogue = replace(blog.catalogue, tables=[crashing])
    report = blog.sync(cached=False)
    assert (report.parity.outcomes["unreadable"], report.parity.holds, len(blog.titles())) == (1, False, 3)
