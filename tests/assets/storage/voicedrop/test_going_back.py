"""What the app did in cut-over is there for its R2 code after going back."""

import json

from assets.storage.actions.phase import change_phase
from assets.storage.catalogue import Kind, Phase
from assets.storage.erasure.erase import erase
from tests.support.migration import ADA, BEN, article, prompt


def go(migration, phase):
    return change_phase(
        migration.services, migration.catalogue, migration.catalogue.tables, phase, force=False, run_id=phase
    )


def body(migration, key):
    return (found := migration.bucket.get(key)) and json.loads(found.body)


def test_all_eight_moved_tables_are_written_back(either_migration, clock):
    app, now = either_migration, clock()
    for scope in (ADA, BEN):
        app.put(f"{scope}articles/a.json", article())
    app.put("shares/1111", prompt(ADA, importCount=1))
    items = {"p_1": {"code": "1111", "createdAt": "x"}, "p_2": {"code": "2222", "createdAt": "x"}}
    app.put(f"{ADA}prompt-shares.json", {"byItem": items, "mintLog": ["x"]})
    app.put(f"{ADA}ACCOUNT.json", {"appleSub": "uploaded by a client"})
    app.backfill()
    app.set_phase("cut-over", *(table.name for table in app.catalogue.tables if table.kind is Kind.MOVED))
    app.reconcile()
    app.insert("identities", provider="apple", external_id="ben.1", user_sub=BEN, linked_at=5)
    app.insert("user_profiles", user_sub=BEN, apple_sub="ben.1", name="Ben")
    app.insert("push_tokens", user_sub=BEN, token="00ff", env="prod", updated_at=5)
    app.insert("invites", code="ABC123", owner=BEN, name="Ben", ts=5)
    app.insert("refhits", fingerprint="visitor", ts=now, owner=BEN, token="ABC123")
    app.insert("community_reports", share_id="s", status="pending", first_at=5, reporters='[{"by":"admin"}]')
    app.insert("share_stats", code="9999", import_count=2, updated_at=5)  # Its sharing is switched off.
    app.sql("UPDATE share_stats SET import_count = 3 WHERE code = '1111'")
    app.sql("DELETE FROM prompt_shares WHERE item_id = 'p_2'")

    assert (go(app, Phase.DUAL_WRITE).refusal, go(app, Phase.R2_ONLY).refusal) == (None, None)
    assert body(app, "links/apple-ben.1.json") == {"scope": BEN, "linkedAt": 5}
    assert body(app, f"{BEN}ACCOUNT.json") == {"appleSub": "ben.1", "name": "Ben"}
    assert body(app, f"{ADA}ACCOUNT.json") == {"appleSub": "uploaded by a client"}
    assert body(app, f"{BEN}push-token.json") == {"token": "00ff", "env": "prod", "updatedAt": 5}
    assert body(app, "invites/ABC123") == {"owner": BEN, "name": "Ben", "ts": 5}
    assert body(app, f"refhits/visitor/{now}") == {"owner": BEN, "token": "ABC123", "ts": now}
    assert body(app, "community/reports/s.json")["reporters"] == [{"by": "admin"}]
    assert (body(app, "shares/1111"), body(app, "shares/9999")) == (prompt(ADA, importCount=3), None)
    assert body(app, f"{ADA}prompt-shares.json") == {"byItem": {"p_1": items["p_1"]}, "mintLog": ["x"]}
    assert all(table.parity.holds for table in app.reconcile().tables.values())

    assert erase(app.services, app.catalogue, ADA, "erase").erased
    kept = app.sql("SELECT object_key || text FROM journal_objects", "ops").rows
    assert kept
    assert not [text for (text,) in kept if ADA.split("/")[1] in text]
