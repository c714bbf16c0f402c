import gzip
import json

import pytest

from assets.storage.catalogue import account_digest
from assets.storage.erasure.erase import erase, preview
from assets.storage.erasure.scope import scope_named

NOTES = """
[[table]]
name = "notes"
kind = "moved"
source = "notes/{id}.json"
where = "!(body.draft)"
key = ["id"]
owner = "author"
columns.id = "key.id"
columns.author = { from = "body.author", type = "integer" }

[[table]]
name = "note_tags"
kind = "derived"
source = "notes/{id}.json"
each = "body.tags"
key = ["note", "tag"]
columns.note = "key.id"
columns.tag = "item"
"""
VOTES = """
[[table]]
name = "votes"
kind = "moved"
source = "votes/{file}"
each = "body"
key = ["id"]
owner = "voter"
columns.id = "item.id"
columns.voter = "item.voter"
"""
PROFILES = """
[[table]]
name = "profiles"
kind = "moved"
source = "users/{user}/profile.json"
key = ["user"]
owner = "user"
columns.user = "key.user"
"""


def erased(app, account):
    return erase(app.services, app.catalogue, scope_named(app.services, app.catalogue, account), "erasure")


def keys(app):
    return sorted(listed.key for listed in app.bucket.listing(""))


def test_rows_and_objects_go_by_the_owner_and_a_returning_user_is_moved_again(declare):
    app = declare(NOTES)
    notes = {"a": {"author": 1, "tags": ["x"]}, "b": {"author": "1", "draft": True}, "c": {"author": 11, "tags": ["x"]}}
    for name, note in (notes | {"d": '{"author": 2'}).items():
        app.put(f"notes/{name}.json", note)
    app.backfill()
    app.insert("notes", id="only in D1", author=1)
    assert preview(app.services, app.catalogue, "1").rows == {"notes": 2, "note_tags": 1}
    assert erased(app, account_digest("1")).erased
    assert keys(app) == ["notes/c.json", "notes/d.json"]
    assert (app.column("notes", "id"), app.column("note_tags", "note")) == (["c"], ["c"])
    assert (
        app.sql("SELECT count(*) FROM journal_rows", "ops").scalar() == 2
    )  # The other user's rows can still be undone.
    app.put("notes/e.json", {"author": 1})
    app.reconcile()
    assert app.column("notes", "id") == ["c", "e"]


def test_the_last_search_reads_another_users_object_only_if_it_has_changed(declare):
    app = declare(NOTES)
    for name, author in {"mine": 1, "theirs": 2, "handed-over": 2}.items():
        app.put(f"notes/{name}.json", {"author": author})

    def hand_over(call, keys):
        if call == "delete" and "notes/mine.json" in keys:
            app.put("notes/handed-over.json", {"author": 1})

    app.bucket.before = hand_over
    assert erased(app, "1").erased
    assert (keys(app), app.bucket.fetched.count("notes/theirs.json")) == (["notes/theirs.json"], 1)


def test_a_shared_object_loses_only_the_accounts_elements(declare):
    app = declare(VOTES)
    app.put("votes/a.json", [{"id": "1", "voter": "ann"}, {"id": "2", "voter": "bo"}, {"id": "3", "voter": "ann"}])
    app.put("votes/b.csv", 'id;voter;why\r\n4;ann;"two\nlines"\r\n5;bo;é\r\n'.encode("cp1252"))
    app.put("votes/c.jsonl.gz", gzip.compress(b'{"id": "6", "voter": "bo"}\n{"id": "7", "voter": "ann"}\n{broken'))
    app.backfill()
    assert erased(app, "ann").mentions == {"votes/": 3}
    app.reconcile()
    assert app.column("votes", "id") == ["2", "5", "6"]
    a, b, c = (app.bucket.get(key).body for key in keys(app))
    assert (json.loads(a), b) == ([{"id": "2", "voter": "bo"}], b"id;voter;why\r\n5;bo;\xe9\r\n")
    assert gzip.decompress(c) == b'{"id": "6", "voter": "bo"}\n{broken'


@pytest.mark.parametrize(("key", "body"), [("a.json", '[{"voter": "ann"'), ("a.jsonl", '{"voter": "ann"')])
def test_what_is_broken_and_names_the_account_keeps_the_erasure_unfinished(declare, key, body):
    app = declare(VOTES)
    app.put(f"votes/{key}", body)
    assert "not valid JSON" in erased(app, "ann").problem


@pytest.mark.parametrize("account", ["a" * 24, f"users/{'a' * 24}/"])
def test_a_folder_that_is_named_after_the_owner_goes_whole(declare, account):
    app = declare(PROFILES)
    for key in (f"users/{'a' * 24}/profile.json", f"users/{'a' * 24}/face.png", "users/b/profile.json"):
        app.put(key, {})
    app.backfill()
    assert erased(app, account).erased
    assert (keys(app), app.column("profiles", "user")) == (["users/b/profile.json"], ["b"])
