"""Tables that R2 rules: drift is found and repaired, the live app wins, and an error is not an absence."""

import json

import pytest

from assets.storage.catalogue import Outcome
from assets.storage.changes import Counts
from assets.storage.voicedrop.articles import document_columns
from resources.errors import DatabaseError, StoreError, TransientDatabaseError
from tests.support.migration import ADA, BEN, article, once, post, sending
from tests.support.seams import Killed

APPLE = "users/001234.abc/"


def titles(migration):
    return {row["stem"]: row["entry"] and json.loads(row["entry"])["title"] for row in migration.rows("articles")}


def fail(error):
    def action(*_):
        raise error

    return action


@pytest.fixture
def m(either_migration):
    for user, stem in ((ADA, "a"), (ADA, "b"), (BEN, "c"), (APPLE, "d")):
        either_migration.put(f"{user}articles/{stem}.json", article(stem))
    either_migration.backfill()
    either_migration.forget_calls()
    return either_migration


def test_backfill_inserts_and_updates_and_reconcile_also_deletes(m):
    m.sql("DELETE FROM articles WHERE stem = 'a'")
    m.sql("UPDATE articles SET entry = '{\"title\":\"wrong\"}' WHERE stem = 'b'")  # Its fp is still right.
    m.remove(f"{BEN}articles/c.json")
    assert m.outcomes("articles") == {"same": 1, "missing": 1, "different": 1, "extra": 1}
    planned = m.reconcile(dry_run=True).tables["articles"].counts
    assert (planned, m.app_writes()) == (Counts(1, 1, 1), [])

    backfill = m.backfill().tables["articles"]
    assert (backfill.counts, backfill.parity.holds) == (Counts(1, 1, 0), False)
    reconcile = m.reconcile().tables["articles"]
    assert (reconcile.counts.deleted, reconcile.parity.source_count, reconcile.parity.table_count) == (1, 3, 3)
    assert titles(m) == {"a": "a", "b": "b", "d": "d"}


def test_a_shard_run_keeps_to_its_shard_and_cannot_turn_the_table_green(m):
    m.sql("DELETE FROM articles")
    assert m.outcomes("articles") == {"missing": 4}
    m.forget_calls()
    report = m.reconcile("articles", shards=["a"]).tables["articles"]
    assert (list(titles(m)), m.bucket.listed, report.parity.holds) == (["a", "b"], ["users/anon-a"], False)
    assert m.reconcile("articles", shards=["b", "other"]).tables["articles"].parity.holds


def test_a_run_lists_each_prefix_once(m):
    m.put(f"{ADA}articles/new.json", article())
    m.backfill()
    assert len(m.bucket.listed) == len(set(m.bucket.listed))
    assert m.bucket.fetched == [f"{ADA}articles/new.json"]


@pytest.mark.parametrize("verb", ["INSERT", "UPDATE", "DELETE"])
def test_a_write_of_the_app_between_our_read_and_our_write_wins(m, verb):
    m.set_phase("dual-write")
    key = f"{ADA}articles/{'new' if verb == 'INSERT' else 'a'}.json"
    stem = key.split("/")[-1][:-5]
    m.remove(key) if verb == "DELETE" else m.put(key, article("stale"))

    def app_saves():
        etag = m.put(key, article("live"), settled=False)
        m.sql(f"DELETE FROM articles WHERE stem = '{stem}'")
        m.insert("articles", user_sub=ADA, stem=stem, **document_columns(stem, m.bucket.inner.get(key).body, etag))

    m.databases["core"].before = once(app_saves, sending(verb))
    report = m.reconcile("articles").tables["articles"]
    assert (titles(m)[stem], report.counts.total) == ("live", 0)


def test_a_row_is_taken_back_if_its_source_went_while_we_wrote_it(m):
    m.set_phase("dual-write")
    m.put(f"{ADA}articles/new.json", article())
    m.databases["core"].before = once(lambda: m.remove(f"{ADA}articles/new.json"), sending("INSERT"))
    assert m.backfill("articles").tables["articles"].parity.holds
    assert "new" not in titles(m)


def test_nothing_is_deleted_without_a_fresh_look(m):
    m.remove(key := f"{ADA}articles/a.json")
    second_listing = lambda call, keys: call == "list" and m.bucket.listed  # noqa: E731
    m.bucket.before = once(lambda: m.put(key, article("a")), second_listing)
    m.reconcile("articles")
    assert (m.app_writes(), "a" in titles(m)) == ([], True)


def test_a_failed_read_stops_deletes_but_not_the_rest(m):
    m.remove(f"{BEN}articles/c.json")
    m.put(f"{ADA}articles/a.json", article("edited"))
    m.put(f"{ADA}articles/new.json", article("new"))
    m.bucket.broken[f"{ADA}articles/a.json"] = StoreError("InternalError")
    parity = m.reconcile("articles").tables["articles"].parity
    assert titles(m) == {"a": "a", "b": "b", "c": "c", "d": "d", "new": "new"}
    assert parity.outcomes == {"same": 3, "unreadable": 1, "extra": 1}


def test_a_failed_listing_writes_nothing(m):
    m.remove(f"{BEN}articles/c.json")
    m.bucket.before = fail(StoreError("ServiceUnavailable"))
    with pytest.raises(StoreError):
        m.reconcile()
    assert m.app_writes() == []


def test_bad_objects_are_named_and_stop_nothing(m):
    m.put(f"{APPLE}articles/d.json", "null")
    m.put(f"{ADA}articles/huge.json", article("x" * 2_100_000))
    m.put(f"{ADA}articles/large.json", article("y" * 1_900_000))
    m.put(f"{ADA}articles/mail-ada@example.com.json", '{"tags":' + "[" * 900 + "]" * 900 + "}")
    parity = m.reconcile("articles").tables["articles"].parity
    assert list(titles(m)) == ["d", "a", "b", "large", "c"]
    assert sorted((found["object"], found["reason"]) for found in parity.examples([Outcome.INVALID])) == [
        ("users/***/articles/d.json", "the document is `null`"),
        (f"{ADA}articles/***", "it is nested too deeply"),
        (f"{ADA}articles/huge.json", "the row is over D1's limit of 2 MB"),
    ]
    assert parity.holds


def test_rows_that_do_not_survive_reading_are_still_repaired(m):
    m.put("community/P1.json", post("P1", body="x" * 59 + "😀"))
    m.backfill()
    half = f"'{'x' * 59}' || CAST(x'eda0bd' AS TEXT)"
    m.sql(f"UPDATE community_posts SET preview = {half}", "reco")
    assert m.outcomes("community_posts") == {"same": 1}
    m.sql("UPDATE community_posts SET author = x'00ff', updated_at = 9007199254740993", "reco")
    assert m.reconcile().tables["community_posts"].counts.updated == 1
    assert m.column("community_posts", "author") == [""]


def test_one_users_inserts_are_one_statement(migration):
    for user, count in ((ADA, 1200), (BEN, 300), (APPLE, 800)):
        for number in range(count):
            migration.put(f"{user}VoiceDrop-{number}.m4a", settled=False)
    migration.backfill("recordings")
    inserts = [params for request in migration.databases["core"].requests for sql, params in request if "INSERT" in sql]
    assert sorted(len(json.loads(rows)) for rows, *_ in inserts) == [300, 800, 1200]


def test_more_rows_than_a_page_are_all_read(migration):
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20001)"
    migration.sql(f"{rows} INSERT INTO recordings SELECT '{ADA}', i, '' FROM n")
    assert migration.outcomes("recordings") == {"extra": 20_001}


def test_a_lost_reply_is_counted_once_and_settled_by_its_row(m):
    m.put(f"{ADA}articles/new.json", article())
    m.databases["core"].after = once(fail(TransientDatabaseError("lost")), sending("INSERT"))
    assert m.backfill("articles", run_id="lossy").tables["articles"].counts.inserted == 1
    assert m.sql("SELECT state FROM journal_requests WHERE run_id = 'lossy'", "ops").rows == [("applied",)]


@pytest.mark.parametrize("error", [Killed(), DatabaseError("database or disk is full")], ids=["killed", "full disk"])
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_run_stopped_at_any_request_is_finished_by_the_next(migration, moment, error):
    m = migration
    m.put(f"{ADA}articles/kept.json", article("kept"))
    for stop_at in range(1, 100):
        m.remove(f"{ADA}articles/{stop_at - 1}.json")
        m.put(f"{ADA}articles/{stop_at}.json", article("new"))
        m.put("invites/AAAAAA", {"owner": ADA, "ts": stop_at})
        requests = []

        def stop(statements, requests=requests, stop_at=stop_at):
            requests.append(statements)
            if len(requests) >= stop_at:  # From then on, so that not even the lease is given back.
                raise error

        for database in m.databases.values():
            setattr(database, moment, stop)
        try:
            m.reconcile("articles", "invites", confirm={"articles": 1})
        except type(error):
            m.clock.advance(10 * 60_000)
        else:
            break
        finally:
            for database in m.databases.values():
                setattr(database, moment, lambda statements: None)
        m.reconcile("articles", "invites", confirm={"articles": 1})
        assert (titles(m), m.column("invites", "ts")) == ({"kept": "kept", str(stop_at): "new"}, [stop_at])
    assert 10 < stop_at < 99


def test_a_recent_object_is_pending_only_in_dual_write(migration):
    migration.put(f"{ADA}articles/new.json", article(), settled=False)
    assert migration.outcomes("articles") == {"missing": 1}
    migration.set_phase("dual-write")
    assert migration.backfill().tables["articles"].parity.outcomes == {"pending": 1}
    migration.clock.advance(61_000)
    assert migration.backfill().tables["articles"].counts.inserted == 1


def test_a_damaged_cache_costs_only_reads(m):
    for file in (m.services.settings.home / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert m.outcomes("articles") == {"same": 4}
    assert len(m.bucket.fetched) == 4


def test_the_cache_follows_every_input_of_a_post(m):
    m.put("community/P1.json", post("P1", articleKey=f"{ADA}articles/a.json"))
    m.backfill()
    m.put(f"{ADA}articles/a.json", article("edited"))
    m.backfill()
    m.set_phase("dual-write")
    m.insert("community_reports", share_id="P1", first_at=1)
    m.backfill()
    assert [(row["title"], row["hidden"]) for row in m.rows("community_posts")] == [("edited", 1)]
