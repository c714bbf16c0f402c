"""Undo across tables whose rows belong to accounts."""

from assets.storage.actions.undo import undo
from assets.storage.changes import Counts
from tests.support.migration import ADA, BEN, article, once, sending


def drift_and_reconcile(m):
    for stem in "bcde":
        m.put(f"{ADA}articles/{stem}.json", article())
    m.put(f"{BEN}articles/f.json", article())
    m.backfill()
    before = m.rows("articles"), m.rows("invites")
    m.put(f"{ADA}articles/b.json", article("edited"))
    m.put(f"{ADA}articles/new.json", article())
    m.put("invites/A", {"owner": ADA, "ts": 2})
    m.remove(f"{ADA}articles/c.json")
    return before


def test_undo_restores_the_rows_and_can_itself_be_undone(either_migration):
    m = either_migration
    m.put("invites/A", {"owner": ADA, "ts": 1})
    before = drift_and_reconcile(m)
    m.reconcile(run_id="run")
    after = m.rows("articles"), m.rows("invites")
    assert undo(m.services, m.catalogue, "run", "undo").tables["articles"].counts == Counts(1, 1, 1)
    assert (m.rows("articles"), m.rows("invites")) == before != after
    again = undo(m.services, m.catalogue, "run", "again")
    assert (again.left, again.tables["articles"].counts) == (0, Counts())
    undo(m.services, m.catalogue, "undo", "redo")
    assert (m.rows("articles"), m.rows("invites")) == after
    m.remove("invites/A")
    assert m.outcomes("invites") == {"extra": 1}  # Still ours.


def test_undo_leaves_what_the_app_has_changed_or_deleted_since(migration):
    m = migration
    m.put(f"{ADA}articles/a.json", article())
    m.put("invites/A", {"owner": ADA, "ts": 1})
    drift_and_reconcile(m)
    m.remove(f"{BEN}articles/f.json")
    m.reconcile(run_id="run")
    m.sql("UPDATE articles SET flag_tags = 1 WHERE stem = 'b'")
    touch = lambda: m.sql("UPDATE articles SET flag_tags = 1 WHERE stem = 'new'")  # noqa: E731
    m.databases["core"].before = once(touch, sending("DELETE"))
    left = undo(m.services, m.catalogue, "run", "undo").tables["articles"].left
    assert {row["row"].split(", ")[1]: row["reason"] for row in left} == {
        "b": "the row has changed since",
        "new": "the row has changed since",
        "f": "its account has gone",
    }
    assert m.column("articles", "stem") == ["a", "b", "c", "d", "e", "new"]
