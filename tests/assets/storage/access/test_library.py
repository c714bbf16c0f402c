import json

import pytest

from assets.storage.access.app import App
from resources.clock import MINUTE
from resources.errors import StoreError, UsageError
from tests.assets.storage.access.faults import cost, d1_down, disagreements, r2_refusing_writes
from tests.support.migration import ADA, BEN


def article(title, created=1):
    return {"articles": [{"title": title, "body": "Text"}], "createdAt": created}


def titles(app, scope=ADA):
    return [row["entry"] and row["entry"]["title"] for row in app.articles.list(scope)]


def test_articles_are_listed_newest_first_in_every_phase(app):
    app.articles.save(ADA, "old", article("Old", "2026-07-01T00:00:00Z"))
    app.articles.save(ADA, "new", article("晨跑", "2026-07-02T00:00:00Z"))
    app.articles.save(ADA, "gone", article("Gone"))
    app.articles.save(BEN, "other", article("Other"))
    app.articles.delete(ADA, "gone")

    assert titles(app) == ["晨跑", "Old"]
    assert app.articles.get(ADA, "old") == article("Old", "2026-07-01T00:00:00Z")
    assert app.articles.get(ADA, "gone") is None


def test_recordings_are_listed_latest_first_in_every_phase(app, clock):
    for leaf in ("VoiceDrop-b.m4a", "VoiceDrop-a.m4a", "VoiceDrop-c.m4a"):
        app.recordings.save(ADA, leaf, b"audio")
        clock.advance(1)
    app.recordings.delete(ADA, "VoiceDrop-c.m4a")

    assert [row["leaf"] for row in app.recordings.list(ADA)] == ["VoiceDrop-a.m4a", "VoiceDrop-b.m4a"]


def test_a_flag_and_a_document_leave_each_other_alone(app):
    app.articles.set_flag(ADA, "x", "tags", ["travel"])
    assert titles(app) == [None]
    app.articles.save(ADA, "x", article("Run"))
    app.articles.set_flag(ADA, "x", "blocked")
    app.articles.clear_flag(ADA, "x", "tags")
    [row] = app.articles.list(ADA)
    assert (row["entry"]["title"], row["flag_tags"], row["flag_blocked"], row["flag_empty"]) == ("Run", 0, 1, 0)

    app.articles.delete(ADA, "x")
    assert titles(app) == [None]
    app.articles.clear_flag(ADA, "x", "blocked")
    assert titles(app) == []


@pytest.mark.parametrize("phase", ["dual-write", "cut-over"])
def test_saving_is_one_put_and_one_upsert_and_a_list_is_one_select(app, migration):
    for number in range(30):
        app.articles.save(ADA, f"s{number}", article("Run"))
        assert cost(migration) == {"put": 1, "INSERT": 1}
    app.recordings.save(ADA, "VoiceDrop-a.m4a", b"audio")
    assert cost(migration) == {"put": 1, "list": 1, "INSERT": 1}

    assert len(app.articles.list(ADA)) == 30
    assert cost(migration) == {"SELECT": 1}
    assert len(app.recordings.list(ADA)) == 1
    assert cost(migration) == {"SELECT": 1}
    assert disagreements(migration, "articles", "recordings") == []


def test_in_r2_only_d1_is_never_asked(app_in, migration):
    app = app_in("r2-only")
    app.articles.save(ADA, "x", article("Run"))
    app.articles.set_flag(ADA, "x", "tags")
    app.articles.list(ADA)

    assert cost(migration) == {"put": 2, "list": 1, "get": 1}


def test_a_list_with_no_rows_is_served_from_r2_and_healed_in_one_statement(app_in, migration):
    app = app_in("dual-write")
    for key, body in {
        "a.json": article("A", 2),
        "b.json": "{",
        "c.json": "null",
        "a.asr.json": {},
        "d.empty": "",
    }.items():
        migration.put(f"{ADA}articles/{key}", body)
    migration.put(f"{ADA}VoiceDrop-a.m4a")
    migration.put(f"{ADA}VoiceDrop-mine-a.txt")

    served = app.articles.list(ADA), app.recordings.list(ADA)

    assert [row["stem"] for row in served[0]] == ["a", "b", "d"]
    assert len(migration.app_writes()) == 2
    migration.forget_calls()
    assert (app.articles.list(ADA), app.recordings.list(ADA)) == served
    assert cost(migration) == {"SELECT": 2}


def test_reading_a_document_heals_its_row_even_under_the_right_fingerprint(app_in, migration):
    app = app_in("dual-write")
    app.articles.save(ADA, "x", article("Right"))
    migration.sql("""UPDATE articles SET entry = '{"title":"Wrong"}'""")

    app.articles.get(ADA, "x")

    assert json.loads(migration.column("articles", "entry")[0])["title"] == "Right"


def test_an_unreadable_document_fails_the_list_and_heals_no_part_of_it(app_in, migration):
    app = app_in("dual-write")
    for stem in "ab":
        migration.put(f"{ADA}articles/{stem}.json", article(stem))
    migration.bucket.broken[f"{ADA}articles/b.json"] = StoreError("InternalError")

    with pytest.raises(StoreError):
        app.articles.list(ADA)
    assert migration.rows("articles") == []


@pytest.mark.parametrize("phase", ["dual-write", "cut-over"])
def test_r2_stands_in_for_d1_but_not_the_other_way(app, migration):
    with d1_down(migration):
        app.articles.save(ADA, "x", article("Run"))
        assert titles(app) == ["Run"]
    assert app.lapses == {("articles", "d1"): 2}

    with r2_refusing_writes(migration), pytest.raises(StoreError):
        app.articles.save(ADA, "y", article("Lost"))
    assert migration.rows("articles") == []


def test_a_change_of_phase_is_followed_within_a_minute_and_outlasts_an_outage_of_ops(app_in, migration, clock):
    app = app_in("r2-only")
    migration.set_phase("dual-write")
    clock.advance(MINUTE)
    app.articles.save(ADA, "a", article("A"))
    clock.advance(MINUTE)
    with d1_down(migration, "ops"):
        app.articles.save(ADA, "b", article("B"))

    assert migration.column("articles", "stem") == ["a", "b"]


def test_without_a_phase_nothing_is_guessed(migration):
    migration.sql("DELETE FROM phases", "ops")

    with pytest.raises(UsageError, match="no phase"):
        App(migration.services).accounts.save_push_token(ADA, "00ff")
    assert migration.bucket.listing("") == []


@pytest.mark.parametrize(
    "call",
    [
        lambda app: app.articles.save(ADA[:-1], "x", {}),
        lambda app: app.articles.save(ADA, "x.asr", {}),
        lambda app: app.articles.set_flag(ADA, "a/b", "tags"),
        lambda app: app.articles.set_flag(ADA, "x", "json"),
        lambda app: app.articles.list("users/"),
        lambda app: app.recordings.save(ADA, "WECHAT.json", b""),
        lambda app: app.recordings.delete(ADA, "upload/VoiceDrop-a.m4a"),
        lambda app: app.accounts.sign_in(ADA, "apple_sub", "1", colour="red"),
        lambda app: app.accounts.sign_in(ADA, "google", "1"),
        lambda app: app.community.report("a/b", BEN),
    ],
)
def test_a_name_that_the_catalogue_would_not_read_back_is_refused(app_in, migration, call):
    with pytest.raises(UsageError):
        call(app_in("dual-write"))
    assert cost(migration) == {}
