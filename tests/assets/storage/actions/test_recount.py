"""Settling or undoing a few rows reads those rows, and leaves the records as a whole comparison would."""

import random
from contextlib import contextmanager

import pytest

from assets.storage.actions.diff import differences
from assets.storage.actions.recent_runs import writing_runs
from assets.storage.actions.settle import Side, settle
from assets.storage.actions.undo import undo
from assets.storage.state.clean_days import COMPARED_DAYS
from assets.storage.state.differences import read_differences
from assets.storage.state.verdicts import UNRESOLVED, read_parities
from resources.clock import DAY, HOUR, MINUTE
from resources.errors import StoreError, UsageError
from tests.support.blog import COMMENTS, POSTS, POSTS_SQL, comments_sql
from tests.support.declared import declared
from tests.support.migration import ADA, BEN, article, once, sending
from tests.support.seams import Killed

MANY = 2000
LINES = """
[[table]]
name = "lines"
kind = "moved"
source = "posts/{id}.json"
each = "body.lines"
key = ["post", "number"]
columns.post = "key.id"
columns.number = { from = "index", type = "integer" }
columns.text = "item"
"""
LINES_SQL = "CREATE TABLE lines (post TEXT, number INTEGER, text TEXT, PRIMARY KEY (post, number))"
LINKS = POSTS.replace('source = "posts/{id}.json"', 'store = "links"\nsource = "post:{id}"')
UNSHARDED = POSTS + "shard.column = false\n"


def recorded(app, table):
    [parity] = read_parities(app.services, [app.catalogue.table(table)])
    listed = [(each.outcome, each.key, each.conflict) for each in read_differences(app.services, parity)]
    with_examples = {example["outcome"] for example in parity.examples(UNRESOLVED, 1000)}
    return dict(parity.outcomes), parity.source_count, parity.table_count, listed, with_examples


def assert_true_records(app, table="posts"):
    amended = recorded(app, table)
    app.run("check", table)
    assert amended == recorded(app, table)


@contextmanager
def reading_little(app, table="posts", rows=1, objects=1, listed=()):
    """Each row is read to compare it before and after, and to write it."""
    app.forget_calls()
    yield
    assert rows <= app.databases["core"].rows_read(table) <= 4 * rows
    assert app.databases["ops"].rows_read("agreements") <= 4 * rows
    if app.bucket:
        assert (set(app.bucket.listed), app.bucket.calls["children"]) == (set(listed), 0)
        assert len(set(app.bucket.fetched)) == objects
    assert_true_records(app, table)


def conflicts(app, table="posts"):
    """As `diff` shows them, by row."""
    _, rows = differences(app.services, app.catalogue, app.catalogue.table(table), expected=False, reveal=True)
    return {row["row"] or row["object"]: row["conflict"] for row in rows if row["conflict"]}


def settled(app, side, conflict, table="posts", run_id="settle"):
    done = settle(app.services, app.catalogue, app.catalogue.table(table), [conflict], Side(side), run_id)
    assert (done.settled, done.failure) == (1, None)


def undone(app, run_id):
    assert not undo(app.services, app.catalogue, run_id, f"undo-{run_id}").left


def test_one_row_of_thousands(blog):
    blog.fill(*range(MANY))
    blog.sql("UPDATE posts SET title = 'By hand' WHERE id IN ('7', '8')")
    blog.sql("INSERT INTO posts VALUES ('stray', 'By hand')")
    blog.put("posts/bad.json", "[")
    blog.write("new")
    blog.reconcile(run_id="one-insert")
    ids = conflicts(blog)

    for side, row in [("r2", "7"), ("d1", "8"), ("r2", "stray"), ("d1", "posts/bad.json")]:
        with reading_little(blog, rows=int(row != "posts/bad.json")):
            settled(blog, side, ids[row], run_id=f"settle-{row}")
    assert recorded(blog, "posts")[0] == {"same": MANY, "expected": 2}
    assert "settle-7" in [run.run_id for run in writing_runs(blog.services, blog.catalogue.table("posts"), 10)]

    for run_id in ["settle-7", "settle-stray", "one-insert"]:
        with reading_little(blog):
            undone(blog, run_id)
    assert recorded(blog, "posts")[0] == {"same": MANY - 2, "expected": 2, "conflict": 2, "missing": 1}


def test_one_element_of_an_object(new_blog):
    blog = new_blog(LINES_SQL, toml=LINES)
    for number in range(MANY // 10):
        blog.put(f"posts/{number}.json", {"lines": list("abcdefghij")})
    blog.backfill()
    blog.sql("UPDATE lines SET text = 'By hand' WHERE post = '7' AND number < 2")
    blog.put("posts/8.json", {"lines": list("abcdefghi")})
    blog.reconcile(run_id="one-delete")
    conflict = conflicts(blog, "lines")["7, 1"]

    with reading_little(blog, "lines", rows=10):
        settled(blog, "r2", conflict, "lines")
    with reading_little(blog, "lines", rows=10):
        undone(blog, "one-delete")
    assert recorded(blog, "lines")[0] == {"same": MANY - 2, "conflict": 1, "extra": 1}


def test_one_key_of_a_namespace(settings, clock, kv):
    for number in range(MANY):
        kv.put(f"post:{number:04}", {"title": "Title"}, expiration=(clock() + DAY) // 1000)
    with declared(settings.model_copy(update={"bucket": None, "kv": {"links": kv.url}}), clock, LINKS) as app:
        app.backfill()
        app.set_phase("dual-write")
        app.sql("UPDATE posts SET title = 'By hand' WHERE id = '0007'")
        kv.put("post:0007", {"title": "Edited"})
        for _ in range(2):  # It takes a second look.
            app.reconcile()
            clock.advance(5 * MINUTE)
        conflict = conflicts(app)["0007"]

        for action in (lambda: settled(app, "r2", conflict), lambda: undone(app, "settle")):
            with reading_little(app):
                kv.requests.clear()
                action()
                assert kv.requests == {"keys": 2, "bulk/get": 2}
        assert recorded(app, "posts")[0]["same"] == MANY - 1


def test_the_built_in_app(migration):
    app = migration
    for number in range(MANY // 4):
        app.put(f"{BEN}articles/{number}.json", article())
        app.put(f"invites/CODE{number}", {"owner": ADA, "name": "Ada", "ts": 1})
    app.put(f"{ADA}articles/7.json", article())
    app.backfill()
    app.put(f"{ADA}articles/7.json", article("Edited"))
    app.sql("UPDATE invites SET name = 'By hand' WHERE code = 'CODE7'")
    app.reconcile(run_id="one-update")
    [conflict] = conflicts(app, "invites").values()

    with reading_little(app, "articles", listed=[ADA]):  # To see that the account is still there.
        undone(app, "one-update")
    with reading_little(app, "invites", listed=[ADA]):
        settled(app, "r2", conflict, "invites")
    with reading_little(app, "invites", listed=[ADA]):
        undone(app, "settle")


@pytest.mark.parametrize(
    "by_the_app",
    ["UPDATE posts SET title = 'By hand' WHERE id = 'a'", "INSERT INTO posts VALUES ('stray', 'By hand')"],
)
def test_a_conflict_that_only_diff_has_seen_takes_no_other_with_it(new_blog, by_the_app):
    blog = new_blog(toml=UNSHARDED).fill(*"abc")
    blog.sql("UPDATE posts SET title = 'By hand' WHERE id = 'c'")
    blog.reconcile()
    blog.sql(by_the_app)
    [conflict] = [name for row, name in conflicts(blog).items() if row != "c"]

    with reading_little(blog):
        settled(blog, "r2", conflict)
    assert recorded(blog, "posts")[0] == {"same": 2, "conflict": 1}


def test_a_row_whose_key_is_in_the_body_is_settled_by_its_object_and_undone_with_its_table(new_blog):
    blog = new_blog(toml=POSTS.replace('"key.id"', '"body.id"'))
    for name in "abc":
        blog.put(f"posts/{name}.json", {"id": ord(name), "title": name})
    blog.backfill()
    blog.sql("UPDATE posts SET title = 'By hand' WHERE id = '97'")
    [found] = blog.sync().comparison.findings

    with reading_little(blog):
        settled(blog, "r2", found.conflict)
    undone(blog, "settle")
    assert_true_records(blog)


def test_rows_that_a_delete_took_along_are_counted_in_their_own_table(new_blog):
    blog = new_blog(POSTS_SQL, comments_sql(), toml=POSTS + COMMENTS)
    blog.put("comments/1.json", {"post": "a"})
    blog.fill("a", "b").delete("a")
    blog.reconcile("posts", run_id="the-delete")

    with reading_little(blog, "comments", objects=2):
        undone(blog, "the-delete")
    assert_true_records(blog)


def test_it_is_no_evidence_for_the_gate_and_makes_no_comparison_younger(new_blog):
    blog = new_blog(toml=UNSHARDED).fill("a", "b")
    blog.set_phase("dual-write")
    blog.sql("DELETE FROM posts WHERE id = 'a'")
    before = blog.sync()
    days = blog.services.ops.execute(COMPARED_DAYS.select()).rows
    blog.clock.advance(DAY)

    [after] = blog.settle("r2", before.comparison.findings[0].conflict).compared

    assert (after.parity.outcomes, after.parity.shards[""].compared_at) == ({"same": 2}, before.comparison.started_at)
    assert blog.services.ops.execute(COMPARED_DAYS.select()).rows == days


def test_conflicts_beyond_those_listed_are_still_counted(new_blog):
    blog = new_blog(toml=UNSHARDED).fill(*range(510))
    blog.sql("UPDATE posts SET title = 'By hand'")
    blog.reconcile()
    ids = conflicts(blog)
    listed = {conflict for *_, conflict in recorded(blog, "posts")[3]}

    for conflict, left in [(min(listed), 509), (min({*ids.values()} - listed), 508)]:
        settled(blog, "r2", conflict)
        assert recorded(blog, "posts")[0] == {"conflict": left, "same": 510 - left}


def test_a_killed_run_is_undone_with_its_shards(blog):
    def kill():
        raise Killed

    blog.fill("a").write("b")
    blog.databases["core"].after = once(kill, sending("INSERT"))
    with pytest.raises(Killed):
        blog.backfill(run_id="killed")
    blog.clock.advance(HOUR)

    undone(blog, "killed")

    assert_true_records(blog)


def test_an_unreadable_object_stops_no_undo_and_fails_parity(blog):
    blog.fill("a").write("b")
    blog.backfill(run_id="one-insert")
    blog.bucket.broken = {"posts/b.json": StoreError("InternalError")}

    undone(blog, "one-insert")

    assert (set(blog.titles()), recorded(blog, "posts")[:3]) == ({"a"}, ({"same": 1, "unreadable": 1}, 2, 1))


def test_an_id_whose_row_has_changed_again_is_refused(blog):
    blog.fill("a").sql("UPDATE posts SET title = 'By hand'")
    [found] = blog.sync().comparison.findings
    blog.sql("UPDATE posts SET title = 'Again'")

    with pytest.raises(UsageError, match="has no conflict"):
        blog.settle("r2", found.conflict)
    assert blog.titles() == {"a": "Again"}


@pytest.mark.parametrize("seed", range(4))
def test_the_records_stay_true_through_any_history(new_blog, seed):
    choices, phase = random.Random(seed), ["r2-only", "dual-write", "switching", "cut-over"][seed % 4]
    blog = new_blog(toml=UNSHARDED).fill(*"abcdefgh")
    blog.set_phase(phase)
    runs = []
    for step in range(6):
        for row in choices.sample("abcdxy", 3):
            choices.choice(
                [
                    lambda row, title: blog.write(row, title=title),
                    lambda row, _: blog.delete(row),
                    lambda row, _: blog.put(f"posts/{row}.json", "["),
                    lambda row, title: blog.sql(f"REPLACE INTO posts VALUES ('{row}', 'Row {title}')"),
                    lambda row, _: blog.sql(f"DELETE FROM posts WHERE id = '{row}'"),
                ]
            )(row, str(step))
        report = blog.sync(run_id=f"run-{step}", confirm={"posts": 100})
        runs += [f"run-{step}"] * bool(report.counts.total)
        if phase == "switching" and any(vars(blog.write_back(run_id=f"back-{step}").tables["posts"]).values()):
            runs.append(f"back-{step}")
        blog.run("check")
        if waiting := [found for found in blog.findings() if found.outcome in UNRESOLVED and found.conflict]:
            side = choices.choice(["r2", "d1"]) if (found := choices.choice(waiting)).outcome != "invalid" else "d1"
            settled(blog, side, found.conflict, run_id=f"settle-{step}")
            runs += [f"settle-{step}"] * (side == "r2")
            assert_true_records(blog)
        if runs:
            undo(blog.services, blog.catalogue, runs.pop(choices.randrange(len(runs))), f"undo-{step}")
            assert_true_records(blog)
