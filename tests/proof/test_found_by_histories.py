"""What a history once found, told without a seed, which any change to the histories would redeal."""

import pytest

from assets.storage.access.app import App
from assets.storage.actions.init import initialise
from assets.storage.actions.phase import change_phase
from assets.storage.actions.settle import Side, settle
from assets.storage.actions.undo import undo
from assets.storage.catalogue import Phase
from resources.clock import HOUR
from tests.support.declared import declared
from tests.support.migration import ADA, BEN, once, sending
from tests.support.seams import Killed

NOTES = """
[[table]]
name = "notes"
kind = "moved"
source = "notes/{id}.json"
key = ["id"]
columns.id = "key.id"
columns.text = "body.text"
columns.views = { from = "body.views", type = "integer", merge = "counter", optional = true }
"""


@pytest.fixture
def notes(settings, clock):
    with declared(settings, clock, NOTES) as migration:
        migration.put("notes/a.json", {"text": "first"})
        yield migration


def delete_objects(migration, *prefixes):
    migration.remove(*(listed.key for listed in migration.bucket.listing(*prefixes)))


def test_a_deleted_accounts_row_gives_way_when_another_account_takes_its_sign_in_id(migration):
    app = App(migration.services)
    app.accounts.sign_in(ADA, "apple_sub", "1")
    migration.backfill("identities")
    delete_objects(migration, ADA, "links/")
    app.accounts.sign_in(BEN, "apple_sub", "1")
    migration.clock.advance(120_000)
    migration.set_phase("dual-write")

    migration.reconcile("identities", confirm={"identities": 1})

    assert migration.column("identities", "user_sub") == [BEN]


@pytest.mark.parametrize("has_a_row", [False, True])
def test_one_reconcile_moves_a_code_from_a_deleted_account_to_its_holder_in_another_shard(migration, has_a_row):
    app = App(migration.services, new_code=lambda: "1002")
    if has_a_row:
        app.prompts.borrow(BEN, "p_1", "9999")
    app.prompts.share(ADA, "p_1", "Shorten", "Cut it.")
    migration.backfill("prompt_shares")
    delete_objects(migration, ADA, "shares/")
    app.prompts.share(BEN, "p_1", "Lengthen", "Pad it.")

    report = migration.reconcile("prompt_shares", confirm={"prompt_shares": 2})

    assert [(row["user_sub"], row["code"]) for row in migration.rows("prompt_shares")] == [(BEN, "1002")]
    assert report.tables["prompt_shares"].parity.outcomes == {"same": 1}


@pytest.mark.parametrize("left_behind", ["a late object", "a conflict"])
def test_what_a_forced_cut_over_left_behind_is_still_stranded_after_a_take_over(notes, left_behind):
    notes.backfill()
    notes.set_phase("dual-write")
    if left_behind == "a conflict":
        notes.sql("UPDATE notes SET text = 'in D1'")
        notes.put("notes/a.json", {"text": "in R2"})
    else:

        def write_late():
            notes.put("notes/b.json", {"text": "late"}, settled=False)
            notes.clock.advance(1)

        notes.databases["ops"].after = once(write_late, lambda sent: "INTO compared_days" in str(sent))
    change_phase(notes.services, notes.catalogue, notes.catalogue.tables, Phase.CUT_OVER, force=True, run_id="force")
    notes.sql("DELETE FROM tracked_tables", "ops")
    notes.sql("DELETE FROM agreements", "ops")

    initialise(notes.services, notes.catalogue, take_over=True)

    assert notes.outcomes("notes").get("stranded") == 1


@pytest.mark.parametrize("default", ["", "DEFAULT 'white'", "DEFAULT 0"])
def test_undoing_a_killed_insert_keeps_the_row_whose_undeclared_column_the_app_has_set(notes, default):
    def kill():
        raise Killed

    notes.put("notes/b.json", {"text": "second"})
    notes.sql(f"ALTER TABLE notes ADD COLUMN colour {default}")
    notes.databases["core"].after = once(kill, sending("INSERT"))
    with pytest.raises(Killed):
        notes.backfill(run_id="killed")
    notes.clock.advance(HOUR)
    notes.sql("UPDATE notes SET colour = 'red' WHERE id = 'a'")

    report = undo(notes.services, notes.catalogue, "killed", "undo")

    assert (notes.column("notes", "id"), report.left) == (["a"], 1)


def test_keeping_d1s_value_in_one_column_does_not_hide_a_later_change_of_another(notes):
    notes.backfill()
    notes.set_phase("dual-write")
    notes.sql("UPDATE notes SET text = 'in D1', views = 1")
    notes.put("notes/a.json", {"text": "in R2", "views": 1})
    settle(notes.services, notes.catalogue, notes.catalogue.table("notes"), ["all"], Side.D1, "settle")
    notes.put("notes/a.json", {"text": "in R2", "views": 2})

    assert notes.outcomes("notes") == {"different": 1}
    notes.reconcile()
    assert notes.rows("notes") == [{"id": "a", "text": "in D1", "views": 2}]
    assert notes.outcomes("notes") == {"expected": 1}


def test_a_killed_undo_of_a_killed_run_leaves_its_row_known_as_ours(notes):
    def kill():
        raise Killed

    notes.put("notes/b.json", {"text": "second"})
    notes.databases["core"].after = once(kill, sending("INSERT"))
    with pytest.raises(Killed):
        notes.backfill(run_id="killed")
    notes.clock.advance(HOUR)
    notes.databases["core"].before = once(kill, sending("DELETE"))
    with pytest.raises(Killed):
        undo(notes.services, notes.catalogue, "killed", "undo")
    notes.clock.advance(HOUR)

    notes.remove("notes/b.json")

    assert notes.outcomes("notes") == {"same": 1, "extra": 1}


def test_the_first_share_after_going_back_keeps_the_users_other_codes(migration):
    codes = iter(["1001", "1002"])
    app = App(migration.services, new_code=lambda: next(codes))
    app.prompts.share(ADA, "p_1", "Shorten", "Cut it.")
    migration.backfill("prompt_shares")
    for phase in ("cut-over", "dual-write"):
        migration.clock.advance(HOUR)
        migration.set_phase(phase, "prompt_shares")
    app.refresh_phases()

    app.prompts.share(ADA, "p_2", "Lengthen", "Pad it.")

    migration.clock.advance(HOUR)
    assert migration.reconcile("prompt_shares").tables["prompt_shares"].parity.outcomes == {"same": 2}


def test_a_change_of_phase_that_was_killed_after_its_record_reaches_ops(notes):
    def kill():
        raise Killed

    def cut_over():
        change_phase(notes.services, notes.catalogue, notes.catalogue.tables, Phase.CUT_OVER, force=True, run_id="p")

    notes.databases["core"].after = once(kill, lambda sent: "SET phase" in sent[0].sql)
    with pytest.raises(Killed):
        cut_over()
    cut_over()

    assert notes.sql("SELECT phase FROM phases", "ops").rows == [("cut-over",)]


def test_undo_does_not_restore_a_row_that_came_back_and_was_deleted_again(notes):
    notes.put("notes/b.json", {"text": "second"})
    notes.backfill()
    notes.set_phase("dual-write")
    notes.remove("notes/b.json")
    notes.reconcile(run_id="deletes")
    notes.sql("INSERT INTO notes (id, text) VALUES ('b', 'second')")
    notes.outcomes("notes")
    notes.sql("DELETE FROM notes WHERE id = 'b'")

    report = undo(notes.services, notes.catalogue, "deletes", "undo")

    assert (notes.column("notes", "id"), report.left) == (["a"], 1)
