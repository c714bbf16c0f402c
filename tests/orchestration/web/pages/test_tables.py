import json
import re
from contextlib import closing

import pytest

from assets.storage.erasure.erase import erase
from assets.storage.state.differences import LISTED_PER_OUTCOME
from resources.clock import DAY
from tests.support.blog import POSTS, POSTS_SQL, Blog
from tests.support.fleet import Fleet
from tests.support.migration import ADA, article
from tests.support.pages import Pages, text_of, values_of

MARKUP = "<img src=x onerror=alert(1)>"
ADDRESS = "ada@example.com"


@pytest.fixture
def blog(settings, clock):
    with closing(Blog(settings, clock, POSTS_SQL)) as opened:
        yield opened


@pytest.fixture
def pages(blog, instance):
    return Pages(blog.services, instance)


def in_conflict(blog, *ids):
    blog.fill(*ids)
    blog.write(*ids, title="Object's secret")
    blog.sql(f"UPDATE posts SET title = 'Row secret {MARKUP}'")
    for _ in range(2):  # The second comparison takes the conflicts from the cache.
        blog.run("check")


def reveal(pages, table="posts"):
    listed = values_of(pages.html(f"tables/{table}"), "data-difference=")
    return pages.post(f"tables/{table}/reveal", difference=listed).text


def test_a_page_reads_only_ops_in_a_few_requests_and_writes_nothing(blog, pages):
    in_conflict(blog, "a", "b")
    paths = ["", "tables", "tables/posts", "tables/all/repair", "tables/posts/write-back"]
    paths += ["tables/posts/phase?phase=cut-over", "tables/posts/settle?side=r2&conflict=all", "tables/posts/undo?id=x"]
    pages.html("")
    for path in paths:
        blog.forget_calls()
        assert "secret" not in pages.html(path)
        assert (blog.bucket.calls, blog.databases["core"].requests, blog.databases["ops"].writes()) == ({}, [], [])
        assert 0 < len(blog.databases["ops"].requests) <= 8, path


def test_keys_and_values_are_masked_until_revealed_and_stay_text(blog, pages):
    in_conflict(blog, ADDRESS, MARKUP)
    blog.fill("untouched")
    masked = pages.html("tables/posts")
    assert "title •••••• ••••••" in text_of(masked)
    assert ADDRESS not in masked

    blog.forget_calls()
    revealed = reveal(pages)
    assert f"id {ADDRESS} {ADDRESS} title Object's secret Row secret {MARKUP}" in text_of(revealed)
    assert MARKUP not in masked + revealed
    assert (blog.bucket.listed, blog.databases["ops"].writes()) == ([], [])
    assert "posts/untouched.json" not in blog.bucket.fetched
    assert "secret" not in str(blog.sql("SELECT * FROM differences", "ops").rows)


def test_each_kind_of_difference_shows_the_sides_that_it_has(blog, pages):
    blog.fill("gone", "mended")
    blog.delete("gone")
    blog.write("new")
    blog.write("mended", title="Later")
    blog.put("posts/broken.json", "{")
    blog.run("check")
    assert "All 4 Missing 1 Different 1 Extra 1 Invalid 1" in pages.text("tables/posts")
    assert len(values_of(pages.html("tables/posts", outcome="extra"), "data-difference=")) == 1

    blog.write("mended")
    revealed = text_of(reveal(pages))
    assert "title no row Post gone" in revealed
    assert "title Post new no row" in revealed
    assert revealed.count("It has changed since") == 1

    blog.remove("posts/broken.json")
    blog.reconcile()
    assert "No differences" in pages.text("tables/posts")
    assert blog.sql("SELECT * FROM differences", "ops").rows == []


def test_a_long_list_is_cut_and_comes_a_page_at_a_time(blog, pages):
    blog.write(*(f"{number:03}" for number in range(LISTED_PER_OUTCOME + 1)))
    blog.run("check")
    second = pages.html("tables/posts", page=2)
    assert re.search(r"51 to 100 of (4\d\d) Previous Next \1 of 501 are listed", text_of(second))
    assert len(values_of(second, "data-difference=")) == 50
    assert "1 to 50 of" in pages.text("tables/posts", page="-x")


def test_conflicts_are_settled_and_the_settling_is_undone(blog, pages):
    in_conflict(blog, "a", "b")
    assert "posts 2 conflicts to settle. Review and settle" in pages.text("")
    first, _ = values_of(pages.html("tables/posts"), 'name="conflict" value=')
    assert "Settle 1" in pages.text("tables/posts/settle", side="r2", conflict=first)

    run = pages.press("settle", table="posts", side="r2", conflict=first)
    assert blog.titles() == {"a": "Object's secret", "b": f"Row secret {MARKUP}"}
    assert "Settle posts for the store: done" in pages.text("tables/posts", run=run)
    assert "posts update a" in pages.text("tables/posts/undo", id=run)

    pages.press("undo", id=run)
    assert blog.titles()["a"].startswith("Row")
    assert "Undone" in pages.text("tables/posts")


def test_a_refusal_is_shown_with_its_cause_and_force_passes_it(blog, pages):
    blog.fill("a")
    assert "Its gate is closed" in pages.text("tables/posts/phase", phase="cut-over")
    run = pages.press("set_phase", table="posts", phase="cut-over")
    assert "Put posts in cut-over: failed The gate is closed" in pages.text("tables/posts", run=run)
    pages.press("set_phase", table="all", phase="cut-over", force="on")
    assert "posts cut-over" in pages.text("tables")

    blog.sql("UPDATE posts SET title = 'Newer'")
    run = pages.press("write_back", table="posts")
    assert b"Newer" in (blog.settings.folder / "bucket/posts/a.json").read_bytes()
    assert re.search(rf"{run[:8]} \S+ \S+ Wrote objects Undo", pages.text("tables/posts"))
    assert "objects to put back posts/a.json" in pages.text("tables/posts/undo", id=run)


def test_the_overview_leads_from_an_empty_table_to_its_open_gate(blog, pages):
    assert "Not every shard has been compared yet. Fill" in pages.text("")
    blog.write("a")
    blog.run("check")
    assert "Out of parity: 1 missing. Repair" in pages.text("")
    pages.press("repair", table="posts", delete="on")
    assert "1 thing needs you The daemon It is not running" in pages.text("")

    blog.change_phase("dual-write")
    assert "In 7 days" in pages.text("tables")
    for _ in range(8):
        blog.clock.advance(DAY)
        blog.run("check")
    assert "posts Its gate to cut-over is open. Cut over" in pages.text("")


def test_a_mistake_is_named_and_launches_nothing(pages):
    assert "Did you mean posts?" in pages.text("tables/post", 404)
    assert "Check the address." in pages.text("nowhere", 404)
    assert "Choose a phase" in pages.text("tables/posts/phase?phase=none", 400)
    assert "Nothing is selected" in pages.text("tables/posts/settle?side=r2", 400)
    assert "That cannot be done" in pages.text("actions/repair?table=posts", 405)
    assert "That cannot be done" in pages.text("tables/posts/reveal", 405)
    assert "whole number" in pages.post("actions/repair", 400, table="posts", confirm="-1").json()["error"]
    assert "no table" in pages.post("actions/repair", 400).json()["error"]
    assert pages.client.post("actions/repair", json={"table": "posts"}).status_code == 400
    assert pages.client.post("actions/repair", data={"table": "posts"}).status_code == 415
    assert pages.launcher.launched == []


@pytest.mark.real
def test_the_queries_of_every_page_run_on_d1(real_settings, clock, instance):
    with closing(Blog(real_settings, clock, POSTS_SQL)) as blog:
        in_conflict(blog, "a")
        fleet, pages = Fleet(real_settings, clock), Pages(blog.services, instance)
        [url] = fleet.add_many(1)
        fleet.round()
        assert "1 conflict to settle" in pages.text("")
        assert "title Object's secret Row secret" in text_of(reveal(pages))
        [undo] = [link for link in values_of(pages.html("tables/posts"), "href=") if "/undo" in link]
        assert "posts insert a" in pages.text(f"http://127.0.0.1{undo}")
        assert f"{url} Up" in pages.text("servers", q="S0")
        assert "Signed envelope" in pages.text("server", url=url)


def test_a_key_of_kv_is_revealed_by_comparing_its_shard(settings, clock, instance):
    (settings.folder / "pairs.json").write_text(json.dumps([{"key": "posts/a.json", "value": '{"title": "From KV"}'}]))
    toml = f'kv.posts = "pairs.json"\n{POSTS}store = "posts"'
    with closing(Blog(settings, clock, POSTS_SQL, toml=toml)) as blog:
        blog.run("check")
        assert "title From KV no row" in text_of(reveal(Pages(blog.services, instance)))


def test_erasing_an_account_removes_its_keys_from_the_listed_differences(migration):
    migration.put(f"{ADA}articles/walk.json", article())
    migration.run("check", "articles")
    assert ADA in str(migration.sql("SELECT listed FROM differences", "ops").rows)
    erase(migration.services, migration.catalogue, ADA, "run")
    assert migration.sql("SELECT listed FROM differences", "ops").rows == []
