"""One account's whole life, on Cloudflare's own D1 and R2 engines."""

from contextlib import closing

import pytest

from assets.storage.access.app import App
from assets.storage.actions.phase import change_phase
from assets.storage.catalogue import Phase
from assets.storage.erasure.erase import erase
from resources.clock import DAY, HOUR
from tests.assets.storage.erasure.account import records, snapshot
from tests.support.migration import ADA, BEN, Migration, article

pytestmark = pytest.mark.real

STEM = "VoiceDrop-2026-07-01-晨跑 %41+&"


@pytest.fixture
def migration(real_settings, clock):
    with closing(Migration(real_settings, clock)) as opened:
        yield opened


def test_from_upload_through_cut_over_to_erasure(migration, clock):
    services, catalogue, app = migration.services, migration.catalogue, App(migration.services)

    def enter(phase):
        change = change_phase(services, catalogue, catalogue.tables, Phase(phase), force=False, run_id=phase)
        app.refresh_phases()
        return change

    app.articles.save(BEN, "old", article("From before"))
    app.accounts.sign_in(BEN, "apple_sub", "ben", email="ben@example.com")
    bens_code = app.prompts.share(BEN, "p_1", "Shorten", "Cut it.")
    assert migration.rows("articles") == []
    migration.backfill()
    bens = snapshot(migration)

    assert enter("dual-write").refusal is None
    app.recordings.save(ADA, f"{STEM}.m4a", b"audio")
    app.accounts.sign_in(ADA, "wechat_openid", "ada", name="Ada")
    app.referrals.invite_code(ADA, "Ada")
    app.prompts.borrow(ADA, "p_2", bens_code)
    code = app.prompts.share(ADA, "p_1", "Lengthen", "Pad it.")
    assert app.prompts.count_import(code) == 1
    app.articles.set_flag(ADA, STEM, "blocked", {"status": "blocked", "reason": "no-credit"})
    clock.advance(HOUR)
    migration.reconcile()
    assert [(item["stem"], item["mine_state"]) for item in app.mining_work()] == [(STEM, "blocked")]

    app.articles.clear_flag(ADA, STEM, "blocked")
    app.articles.save(ADA, STEM, article("Mined"))
    app.community.publish(ADA, STEM, "post", "Ada")
    app.community.report("post", BEN, "spam")
    migration.forget_calls()
    assert [row["entry"]["title"] for scope in (ADA, BEN) for row in app.articles.list(scope)] == [
        "Mined",
        "From before",
    ]
    assert [row["leaf"] for row in app.recordings.list(ADA)] == [f"{STEM}.m4a"]
    assert not migration.bucket.calls

    repaired = {name for name, table in migration.reconcile().tables.items() if table.counts.total}
    assert (repaired, app.mining_work(), app.lapses) == ({"mining_queue"}, [], {})
    assert "gate is closed" in enter("cut-over").refusal
    for _ in range(7):
        clock.advance(DAY)
        migration.run("check", "P1", "P3")
    assert enter("cut-over").refusal is None

    migration.forget_calls()
    assert app.prompts.count_import(code) == 2
    assert app.accounts.sign_in(BEN, "wechat_openid", "ada") == ADA
    assert migration.bucket.calls["put"] == 0

    assert erase(services, catalogue, ADA, "erase").problem is None
    assert snapshot(migration) == bens
    assert ADA not in records(migration)
    assert {(table.parity.holds, table.counts.total) for table in migration.reconcile().tables.values()} == {(True, 0)}
