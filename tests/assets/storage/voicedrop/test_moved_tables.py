"""Tables that D1 takes over: merging, conflicts, deleted accounts, and the known traps."""

import pytest

from assets.storage.actions.expire import expire_storage
from assets.storage.actions.settle import Side, settle
from assets.storage.catalogue import Outcome
from assets.storage.changes import Counts
from resources.clock import DAY, HOUR
from resources.errors import UsageError
from tests.support.migration import ADA, BEN, once, post, prompt, sending

REPORT = {"status": "pending", "firstAt": 1, "reporters": []}


@pytest.fixture
def m(migration):
    migration.put(f"{ADA}CONFIG.json")
    migration.put(f"{BEN}CONFIG.json")
    migration.set_phase("dual-write")
    return migration


def conflicts(m, table):
    return [found.conflict for found in m.run("check", table).tables[table].comparison.having(Outcome.CONFLICT)]


@pytest.mark.parametrize(
    ("table", "key", "body", "row", "after", "outcome"),
    [
        (
            "invites",
            "invites/A",
            {"owner": ADA, "name": "R2", "ts": 6},
            {"name": "D1", "ts": 5},
            {"name": "R2", "ts": 6},
            "same",
        ),
        ("invites", "invites/A", {"owner": ADA, "name": "R2", "ts": 4}, {"name": "D1", "ts": 5}, {}, "expected"),
        ("invites", "invites/A", {"owner": ADA, "name": "R2", "ts": 5}, {"name": "D1", "ts": 5}, {}, "conflict"),
        ("invites", "invites/A", {"owner": BEN, "ts": 6}, {"name": "", "ts": 5}, {}, "conflict"),
        ("share_stats", "shares/A", prompt(ADA, importCount=9), {"import_count": 3}, {"import_count": 9}, "same"),
        ("share_stats", "shares/A", prompt(ADA, importCount=0), {"import_count": 3}, {}, "expected"),
        ("identities", "links/apple-A.json", {"scope": BEN, "linkedAt": 9}, {"linked_at": 1}, {}, "conflict"),
        (
            "user_profiles",
            f"{ADA}ACCOUNT.json",
            {"name": "R2", "lastSeenAt": 9},
            {"email": "kept", "name": None, "last_seen_at": 5},
            {"name": "R2", "last_seen_at": 9},
            "expected",
        ),
        ("user_profiles", f"{ADA}ACCOUNT.json", {"name": "R2", "lastSeenAt": 9}, {"name": "D1"}, {}, "conflict"),
        (
            "push_tokens",
            f"{ADA}push-token.json",
            {"token": "R2", "updatedAt": 9},
            {"token": "D1", "env": "dev", "updated_at": 5},
            {"token": "R2", "env": None, "updated_at": 9},
            "same",
        ),
        ("push_tokens", f"{ADA}push-token.json", {"token": "R2"}, {"token": "D1", "updated_at": 5}, {}, "conflict"),
    ],
)
def test_merging_into_a_row_of_the_app(m, table, key, body, row, after, outcome):
    identity = {"code": "A", "owner": ADA, "user_sub": ADA, "provider": "apple", "external_id": "A"}
    m.put(key, body)
    m.insert(
        table, **{name: value for name, value in identity.items() if name in m.catalogue.table(table).names}, **row
    )
    assert m.reconcile(table).tables[table].parity.outcomes == {outcome: 1}
    assert (row | after).items() <= m.rows(table)[0].items()
    m.forget_calls()
    assert (m.outcomes(table), m.bucket.fetched) == ({outcome: 1}, [])


def test_a_row_that_is_still_ours_is_refreshed_but_its_counter_never_falls(m):
    m.put(f"{ADA}push-token.json", {"token": "first"})
    m.put("shares/1234", prompt(ADA, importCount=5))
    m.backfill()
    m.put(f"{ADA}push-token.json", {"token": "second"})
    m.put("shares/1234", prompt(ADA, importCount=0))
    m.reconcile()
    assert (m.column("push_tokens", "token"), m.column("share_stats", "import_count")) == (["second"], [5])


def test_only_unchanged_rows_go_with_their_objects_and_only_until_cut_over(m):
    for code in "ABCD":
        m.put(f"invites/{code}", {"owner": ADA, "ts": 1})
    m.insert("invites", code="A", owner=ADA, ts=1)
    m.backfill()
    m.sql("UPDATE invites SET ts = 2 WHERE code = 'B'")
    m.remove("invites/A", "invites/B", "invites/C")
    m.reconcile()
    assert m.column("invites", "code") == ["B", "D"]
    assert m.outcomes("invites") == {"same": 1, "conflict": 1}
    m.set_phase("cut-over")
    m.remove("invites/D")
    assert m.reconcile().tables["invites"].parity.outcomes == {"expected": 2}


def test_after_cut_over_no_object_changes_a_moved_table(m):
    m.insert("invites", code="A", owner=ADA, ts=1)
    m.set_phase("cut-over", "invites")
    m.put("invites/A", {"owner": ADA, "ts": 9})
    m.put("invites/B", {"owner": ADA, "ts": 9})
    m.put(f"{ADA}VoiceDrop-a.m4a")
    report = m.reconcile()
    assert (report.tables["invites"].parity.outcomes, m.column("invites", "ts")) == ({"stranded": 2}, [1])
    assert report.tables["recordings"].counts.inserted == 1


def test_what_a_deleted_account_leaves_behind_makes_no_row(m):
    signed_in = "users/anon-cc/"  # No object, but a row that the app wrote.
    m.insert("user_profiles", user_sub=signed_in)
    for code, owner in (("A", ADA), ("B", BEN), ("C", signed_in), ("D", "users/anon-dd/")):
        m.put(f"invites/{code}", {"owner": owner, "ts": 1})
    m.put("links/apple-ben.json", {"scope": BEN, "linkedAt": 1})
    m.backfill()
    assert m.column("invites", "code") == ["A", "B", "C"]
    m.remove(f"{BEN}CONFIG.json")
    m.insert("identities", provider="apple", external_id="ada", user_sub=ADA, linked_at=1)
    m.reconcile()
    assert (m.column("invites", "code"), m.column("identities", "external_id")) == (["A", "C"], ["ada"])
    assert m.outcomes("invites") == {"same": 2, "expected": 1, "conflict": 1}  # D's owner may be new.


def test_an_account_deleted_during_a_backfill_stays_deleted(m):
    m.put("invites/A", {"owner": ADA, "ts": 1})
    m.databases["core"].before = once(lambda: m.remove(f"{ADA}CONFIG.json"), sending("INSERT"))
    assert m.backfill().tables["invites"].parity.holds
    assert m.rows("invites") == []


def test_a_report_without_a_row_may_have_been_resolved(m):
    for share_id, hidden in (("P1", 0), ("P2", 1)):
        m.put(f"community/{share_id}.json", post(share_id))
        m.put(f"community/reports/{share_id}.json", REPORT)
        m.insert("community_posts", share_id=share_id, owner=ADA, hidden=hidden)
    assert m.reconcile().tables["community_reports"].parity.outcomes == {"same": 1, "conflict": 1}
    assert (m.column("community_reports", "share_id"), m.column("community_posts", "hidden")) == (["P2"], [0, 1])


def test_a_post_stays_hidden_while_reports_are_out_of_parity(migration):
    m = migration
    m.put(f"{ADA}CONFIG.json")
    m.put("community/P1.json", post("P1"))
    m.put("community/reports/P9.json", REPORT)
    m.insert("community_posts", share_id="P1", owner=ADA, hidden=1)
    assert m.outcomes("community_reports") == {"missing": 1}
    m.reconcile("community_posts")
    assert [(row["title"], row["hidden"]) for row in m.rows("community_posts")] == [("Run", 1)]
    m.reconcile()
    assert m.column("community_posts", "hidden") == [0]


def test_a_dry_run_sees_the_reports_that_it_would_insert(migration):
    migration.put(f"{ADA}CONFIG.json")
    migration.put("community/P1.json", post("P1"))
    migration.backfill()
    migration.put("community/reports/P1.json", REPORT)
    planned = migration.backfill(dry_run=True).tables["community_posts"].counts
    assert planned == migration.backfill().tables["community_posts"].counts == Counts(0, 1, 0)


@pytest.mark.parametrize("shards", [["a", "b"], ["a"]])
@pytest.mark.parametrize(
    ("sharer", "claimants", "holders", "outcome"),
    [(BEN, [ADA, BEN], [BEN], "expected"), (None, [ADA], [ADA], "same"), (None, [ADA, BEN], [], "conflict")],
)
def test_a_reissued_code_goes_to_its_true_holder(m, sharer, claimants, holders, outcome, shards):
    if sharer:
        m.put("shares/4821", prompt(sharer))
    for user in claimants:
        m.put(f"{user}prompt-shares.json", {"byItem": {"p_1": {"code": "4821", "createdAt": "then"}}})
    parity = m.backfill("prompt_shares", shards=shards).tables["prompt_shares"].parity
    assert parity.shards["a"].outcomes == {outcome: 1}
    assert m.column("prompt_shares", "user_sub") == [user for user in holders if user[11] in shards]
    m.forget_calls()
    assert (m.outcomes("prompt_shares", shards=shards), m.bucket.fetched) == (parity.outcomes, [])


def test_a_renamed_prompt_keeps_its_code(migration):
    migration.put(f"{ADA}push-token.json", {"token": "t"})
    for items in ({"p_1": "1", "p_9": "9"}, {"p_2": "1", "p_9": "9"}):
        migration.put(f"{ADA}prompt-shares.json", {"byItem": {item: {"code": code} for item, code in items.items()}})
        assert migration.reconcile().tables["prompt_shares"].parity.outcomes == {"same": 2}
    assert migration.column("prompt_shares", "item_id") == ["p_2", "p_9"]


@pytest.mark.parametrize(("side", "owner", "outcome"), [(Side.R2, BEN, "same"), (Side.D1, ADA, "expected")])
def test_settling_a_conflict(m, side, owner, outcome):
    for name in "xy":
        m.put(f"links/apple-{name}.json", {"scope": BEN, "linkedAt": 1})
        m.insert("identities", provider="apple", external_id=name, user_sub=ADA, linked_at=1)
    table = m.catalogue.table("identities")
    assert settle(m.services, m.catalogue, table, conflicts(m, "identities")[:1], side, "settle").settled == 1
    assert (m.column("identities", "user_sub"), m.outcomes("identities")) == ([owner, ADA], {outcome: 1, "conflict": 1})
    m.put("links/apple-x.json", {"scope": BEN, "linkedAt": 2})
    assert m.outcomes("identities") == {"conflict": 2}
    with pytest.raises(UsageError, match="no conflict nope"):
        settle(m.services, m.catalogue, table, ["nope"], side, "settle")


def test_r2s_side_is_refused_while_another_row_holds_the_code(m):
    m.put(f"{ADA}prompt-shares.json", {"byItem": {"p_1": {"code": "4821"}}})
    m.insert("prompt_shares", user_sub=BEN, item_id="p_1", code="4821", created_at="then")
    settlement = settle(m.services, m.catalogue, m.catalogue.table("prompt_shares"), ["all"], Side.R2, "settle")
    assert (settlement.settled, "UNIQUE constraint failed: prompt_shares.code" in settlement.failure) == (0, True)
    assert m.column("prompt_shares", "user_sub") == [BEN]


def test_expiring_hits_are_no_drift_and_housekeeping_removes_them(m):
    old, recent = m.clock() - 40 * HOUR, m.clock() - HOUR
    for time in (old, recent):
        m.put(f"refhits/203.0.113.9/{time}", {"owner": ADA})
    m.backfill()
    m.clock.advance(9 * HOUR)
    m.remove(f"refhits/203.0.113.9/{old}")
    assert m.outcomes("refhits") == {"same": 1, "expected": 1}
    assert expire_storage(m.services, m.catalogue, "tidy")[0]["refhits"] == 1
    assert m.column("refhits", "ts") == [recent]
    for run_id in ("expires the other row", "notes the time", "expires its journal entry"):
        m.clock.advance(8 * DAY)
        expire_storage(m.services, m.catalogue, run_id)
    assert "203.0.113.9" not in str(
        [m.sql(f"SELECT * FROM {t}", "ops").rows for t in ("journal_rows", "verdicts", "repairs")]
    )


def test_going_back_from_cut_over_does_not_bring_back_what_the_app_deleted(m):
    m.put("invites/OLD", {"owner": ADA, "ts": 1})
    m.backfill()
    m.set_phase("cut-over")
    m.sql("DELETE FROM invites")
    m.set_phase("dual-write")
    m.put("invites/NEW", {"owner": ADA, "ts": 2})
    assert m.reconcile().tables["invites"].parity.outcomes == {"same": 1, "conflict": 1}
    assert m.column("invites", "code") == ["NEW"]
    m.set_phase("r2-only")
    m.reconcile()
    assert m.column("invites", "code") == ["NEW", "OLD"]


def test_a_code_freed_in_one_shard_is_inserted_in_another_by_the_same_run(migration):
    for user, code in ((ADA, "1"), ("users/anon-c/", "2")):
        migration.put(f"{user}prompt-shares.json", {"byItem": {"p_1": {"code": code}}})
    migration.backfill()
    migration.remove(f"{ADA}prompt-shares.json")
    migration.put(f"{BEN}prompt-shares.json", {"byItem": {"p_1": {"code": "1"}}})
    assert migration.reconcile().tables["prompt_shares"].parity.outcomes == {"same": 2}
