"""What a history once found, told without a seed, which any change to the histories would redeal."""

import pytest

from assets.storage.access.app import App
from tests.support.migration import ADA, BEN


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
