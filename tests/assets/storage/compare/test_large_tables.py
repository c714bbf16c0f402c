"""What saves memory and time on a large table must give the results of a small one."""

import random

import pytest
import sqlalchemy as sa

from assets.storage.actions.diff import differences
from assets.storage.catalogue import SHARDS
from assets.storage.catalogue.sharding import ByHash
from resources.clock import HOUR
from resources.settings import StorageSettings
from tests.support.blog import COMMENTS, POSTS, POSTS_SQL, comments_sql


def with_large_tables(settings):
    return settings.model_copy(update={"storage": StorageSettings(large_table=10)})


@pytest.fixture
def large(settings, open_blog):
    blog = open_blog(with_large_tables(settings), POSTS_SQL)
    blog.write(*range(80))
    return blog


def test_it_is_filled_compared_and_undone_a_shard_at_a_time(large):
    large.put("posts/bad.json", "[")
    filled = large.sync(mode="backfill", run_id="fill")
    assert (filled.counts.inserted, filled.parity.outcomes) == (80, {"same": 80, "invalid": 1})
    assert len(large.databases["core"].statements("INSERT")) >= 6

    large.write(1, 80, title="New")
    large.delete(2, "bad")
    assert vars(large.sync().counts) == {"inserted": 1, "updated": 1, "deleted": 1, "cascaded": 0}
    assert large.titles() == {key[6:-5]: post["title"] for key, post in large.objects().items()}

    undone = large.undo("fill")
    assert (undone.left, large.titles()) == (1, {"1": "New", "80": "New"})


def test_a_few_objects_with_many_elements_are_a_large_table(settings, open_blog):
    toml = POSTS.replace('key = ["id"]', 'each = "body.all"\nkey = ["id", "title"]').replace("body.title", "item")
    schema = "CREATE TABLE posts (id TEXT, title TEXT, PRIMARY KEY (id, title))"
    blog = open_blog(settings.model_copy(update={"storage": StorageSettings(large_table=10)}), schema, toml=toml)
    for name in "abcd":
        blog.put(f"posts/{name}.json", {"all": [f"Title {number}" for number in range(100)]})

    assert blog.sync(mode="backfill").parity.outcomes == {"same": 400}
    assert len(blog.databases["core"].statements("INSERT OR IGNORE INTO posts")) == 4


def test_the_brake_holds_the_refill_of_a_table_that_the_app_has_emptied(large):
    large.backfill()
    large.sql("DELETE FROM posts")
    large.sync(mode="check")

    report = large.sync()

    assert (bool(report.objection), len(large.titles()) <= report.table.brake.rows) == (True, True)


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (lambda blog: blog.sql("UPDATE posts SET title = 'Other' WHERE id = '7'"), "conflict"),
        (lambda blog: blog.sql("DELETE FROM posts WHERE id = '7'"), "missing"),
        (lambda blog: blog.sql("INSERT INTO posts VALUES ('x', 'X')"), "conflict"),
        (lambda blog: blog.write(7, title="Post 8"), "different"),
        (lambda blog: blog.delete(7), "extra"),
    ],
)
def test_a_shard_that_is_remembered_whole_still_shows_any_change(large, change, outcome):
    large.backfill()
    large.forget_calls()
    assert (large.sync(mode="check").parity.outcomes, large.bucket.fetched) == ({"same": 80}, [])

    change(large)

    cached, afresh = (large.sync(mode="check", cached=cached, dry_run=True).parity.outcomes for cached in (True, False))
    assert (cached, cached[outcome]) == (afresh, 1)


def test_the_database_picks_every_row_of_a_shard(blog):
    choices, sharding = random.Random(1), ByHash("id")
    values = ["", "a" * 300, "nul\0l", 2**63 - 1, -5, 3.0, 2.5, *range(50)]
    values += ["".join(choices.choices("aZ9-_ é漢😀", k=choices.randrange(1, 9))) for _ in range(150)]
    values += [f"{choices.getrandbits(128):032x}" for _ in range(150)]
    table, database = sa.table("keys", sa.column("id")), blog.services.database("core")
    database.batch(["CREATE TABLE keys (id)", *(sa.insert(table).values(id=value) for value in values)])

    picked = {
        s: {key for (key,) in database.execute(sa.select(table).where(sharding.narrow(table.c.id, [s]))).rows}
        for s in SHARDS
    }

    assert [value for value in values if value not in picked[sharding.of(value)]] == []
    assert all(sum(value in keys for keys in picked.values()) == 1 for value in values[-150:])


def test_it_switches_is_written_back_and_its_gate_sees_the_apps_last_write(large):
    large.backfill()
    assert not large.change_phase("switching").refusal
    large.sql("UPDATE posts SET id = 'new' WHERE id = '7'")
    assert (large.write_back().failure, large.objects()["posts/new.json"]) == (None, {"title": "Post 7"})

    large.clock.advance(25 * HOUR)
    assert large.blockers() == []
    large.write(8)  # Changes no row.
    assert "the app writes no object" in " ".join(map(str, large.blockers()))


def test_an_undo_counts_the_missing_rows_that_it_does_not_keep(settings, open_blog):
    toml = POSTS + 'shard = { column = "id", hex_after = "p" }'
    blog = open_blog(with_large_tables(settings), POSTS_SQL, toml=toml)
    blog.write(*(f"p0{number}" for number in range(520)))
    blog.sync(mode="backfill", run_id="fill")

    [compared] = blog.undo("fill").compared

    assert (len(compared.comparison.findings), compared.parity.source_count) == (500, 520)
    assert (compared.parity.outcomes, blog.sync().counts.inserted) == ({"missing": 520}, 520)


def test_findings_that_wait_packed_are_counted_listed_and_left_behind(settings, open_blog):
    blog = open_blog(with_large_tables(settings), POSTS_SQL, toml=POSTS + 'shard = { column = "id", hex_after = "p" }')
    blog.fill("p0stray", "p1").set_phase("dual-write")
    blog.delete("p0stray")  # An extra row in dual-write has its shard compared a second time.
    blog.write(*(ids := [f"p0{number:03}" for number in range(520)]))
    for post in ids:
        blog.put(f"posts/{post}x.json", "[", settled=False)
    whole = blog.sync(mode="check")

    packed = blog.sync(mode="check", is_summary=True)
    _, rows = differences(blog.services, blog.catalogue, whole.table, expected=False, reveal=False)

    assert (len(packed.comparison.findings), packed.parity.source_count) == (1001, 1041)
    assert packed.parity.outcomes == whole.parity.outcomes == {"same": 1, "extra": 1, "missing": 520, "invalid": 520}
    assert packed.comparison.agreed_until == whole.comparison.agreed_until
    assert [row["row"] or row["object"] for row in rows] == ["p0stray", *(f"posts/{post}x.json" for post in ids), *ids]
    left = blog.change_phase("cut-over", force=True).left_behind["posts"]
    assert (len(left), len({row["object"] for row in left})) == (1040, 1040)


def test_a_dry_run_into_an_empty_table_counts_all_shards(large):
    report = large.sync(mode="backfill", dry_run=True, is_summary=True)

    assert (report.counts.inserted, report.parity.outcomes, large.titles()) == (80, {"missing": 80}, {})


@pytest.mark.parametrize("dry_run", [True, False])
def test_the_brake_asks_about_the_whole_refill_at_once(large, dry_run):
    large.backfill()
    large.sql("DELETE FROM posts")
    large.sync(mode="check")

    assert "--confirm posts=80`" in large.sync(dry_run=dry_run).objection
    assert (large.sync(confirm={"posts": 80}).objection, len(large.titles())) == (None, 80)


LINES = """
[[table]]
name = "lines"
kind = "moved"
source = "posts/{id}.json"
key = ["post"]
columns.post = "key.id"
"""


@pytest.mark.parametrize(
    ("child", "toml", "sql", "objects"),
    [
        ("comments", COMMENTS, comments_sql("RESTRICT"), 160),
        ("lines", LINES, "CREATE TABLE lines (post TEXT PRIMARY KEY REFERENCES posts)", 80),
    ],
    ids=["of other objects", "of the same objects"],
)
def test_tables_that_a_foreign_key_ties_are_filled_and_undone_in_parts(settings, open_blog, child, toml, sql, objects):
    blog = open_blog(with_large_tables(settings), POSTS_SQL, sql, toml=toml + POSTS)
    blog.write(*range(80))
    for number in range(objects - 80):
        blog.put(f"comments/{number}.json", {"post": str(number * 7 % 80)})
    core = blog.databases["core"]

    filled = blog.reconcile(run_id="fill").tables

    assert [(each.counts.inserted, each.parity.outcomes) for each in filled.values()] == [(80, {"same": 80})] * 2
    assert (len(blog.bucket.fetched), len([sql for sql in core.writes() if f"INTO {child}" in sql]) > 4) == (
        objects,
        True,
    )
    assert (blog.undo("fill").left, blog.titles(), blog.rows(child)) == (0, {}, [])


def test_a_new_phase_or_settlement_reads_only_the_objects_that_differ(large):
    large.backfill()
    large.sql("UPDATE posts SET title = 'Other' WHERE id IN ('7', '8')")
    [first, _] = large.sync().comparison.findings
    large.forget_calls()

    large.settle("d1", first.conflict)
    assert large.sync().parity.outcomes == {"same": 78, "expected": 1, "conflict": 1}
    large.change_phase("dual-write")
    assert large.sync().parity.outcomes == {"same": 78, "expected": 2}

    assert set(large.bucket.fetched) == {"posts/7.json", "posts/8.json"}


def test_a_table_whose_objects_have_gone_is_checked_in_parts(large):
    large.backfill()
    large.set_phase("cut-over")
    large.delete(*range(80))

    assert large.sync(mode="check", is_summary=True).parity.outcomes == {"expected": 80}
