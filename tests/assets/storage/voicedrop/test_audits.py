import json
from contextlib import closing

import pytest

from assets.storage.audits.audits import D1_MAX_BYTES, audits_for, run_audit
from assets.storage.catalogue import Catalogue, Column, Schema, find_breaches, invariants
from assets.storage.voicedrop.audits.reco import HIDDEN_WHILE_REPORTED, RECO
from assets.storage.voicedrop.audits.usage import USAGE
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.database.sqlite import SqliteDatabase
from resources.database.statements import insert_rows
from resources.services import Services
from tests.assets.storage.voicedrop.money import EARLY, NAMED, OLD, TABLES, T, sound_books
from tests.support.migration import ADA, BEN
from tests.support.seams import WatchedDatabase

SIGNUP = f"user_sub = '{BEN}' AND reason = 'signup'"


def copy_of(condition):
    columns = "user_sub, ts, kind, amount_uy, reason, detail, balance_uy"
    return f"INSERT INTO ledger ({columns}) SELECT {columns} FROM ledger WHERE {condition}"


# The start of each invariant, and a change that breaks it.
USAGE_ERRORS = {
    "A ledger row is a grant": "UPDATE ledger SET kind = 'gift' WHERE id = 4",
    "A spend is above zero": "UPDATE ledger SET amount_uy = 0 WHERE id = 4",
    "A ledger row's detail": "UPDATE ledger SET detail = '{oops' WHERE reason IN ('asr', 'feed_author')",
    "No more remains": "UPDATE bucket SET remaining_uy = amount_uy + 1 WHERE id = 1",
    "An overdraft bucket": "UPDATE bucket SET expires_at = 1 WHERE source = 'overdraft'",
    "A user has at most one": copy_of(SIGNUP),
    "A reward or purchase is granted once": copy_of("reason = 'feed_curator'"),
    "A grant's reward or purchase exists": "DELETE FROM iap_txn WHERE transaction_id = '2000001'",
    "A reward is for": "UPDATE mint SET kind = 'lottery' WHERE id = 1",
    "Nobody rewards": "UPDATE mint SET actor_sub = beneficiary_sub WHERE id = 1",
    "A referral's subject": "UPDATE mint SET actor_sub = NULL WHERE id = 2",
    "A coin's price": "UPDATE mint SET price_uy = price_uy + 1 WHERE id = 1",
    "A transaction has a subscription": f"UPDATE iap_sub SET user_sub = '{OLD}' WHERE user_sub = '{ADA}'",
    "A subscription is active": "UPDATE iap_sub SET status = NULL",
}
USAGE_WARNINGS = {
    "An account's granted": "UPDATE account SET granted_uy = granted_uy + 1",
    "An account has a sign-up": f"UPDATE ledger SET reason = 'other' WHERE {SIGNUP}",
    "An account's spent": f"UPDATE account SET spent_uy = spent_uy - 1 WHERE user_sub = '{EARLY}'",
    "A user who was given credit": f"DELETE FROM account WHERE user_sub = '{BEN}'",
    "An account's balance": "UPDATE account SET balance_uy = balance_uy + 1",
    "What remains": f"UPDATE bucket SET remaining_uy = remaining_uy - 201 WHERE user_sub = '{BEN}' AND id = 2",
    "A grant has a bucket": "DELETE FROM bucket WHERE source = 'campaign:none'",
    "A bucket has a grant": "DELETE FROM ledger WHERE reason = 'campaign:none'",
    "A feed reward": "UPDATE mint SET beneficiary_uy = 31 WHERE id = 1",
    "A referral reward": "UPDATE mint SET beneficiary_uy = 40 WHERE id = 3",
    "A transaction's bucket": "UPDATE iap_txn SET expires_date = expires_date + 1",
    "A recording's transcription": f"UPDATE ledger SET ts = {T} WHERE user_sub = '{OLD}' AND reason = 'asr'",
}
RECO_BREAKS = {
    "An action is a view": ("actions_are_valid", "UPDATE engagement SET action = 'share' WHERE action = 'like'"),
    "An action's post id": ("actions_are_valid", "UPDATE engagement SET share_id = 'a b' WHERE action = 'like'"),
    "A post has a photo": ("posts_are_valid", "UPDATE community_posts SET has_photo = 1"),
    "A post counts": ("posts_are_valid", "UPDATE community_posts SET article_count = 0"),
    "A post is hidden or not": ("posts_are_valid", "UPDATE community_posts SET hidden = 2 WHERE hidden = 0"),
    "A post is an article": ("posts_are_valid", "UPDATE community_posts SET kind = 'book'"),
    "A post's article and cover": ("posts_are_valid", f"UPDATE community_posts SET owner = '{BEN}'"),
    "A prompt post has no article": ("posts_are_valid", "UPDATE community_posts SET article_key = owner || 'a'"),
    "A prompt post has no cover": (
        "posts_are_current",
        "UPDATE community_posts SET has_photo = 1, cover_photo_key = owner || 'photos/a.jpg'",
    ),
    "A post is hidden exactly": ("posts_are_current", "UPDATE community_posts SET hidden = 1 - hidden"),
}


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(invariants, "REREAD_SECONDS", 0)


@pytest.fixture
def usage(tmp_path):
    with closing(SqliteDatabase("usage", tmp_path / "usage.sqlite")) as database:
        database.create()
        database.execute("PRAGMA synchronous = OFF")
        database.batch(sql for table in TABLES.values() if table.database == "usage" for sql in table.ddl())
        sound_books().save(database)
        yield database


def fill(migration):
    sound_books().save(migration.databases["usage"].inner)
    # Engagement on a post that has gone, a reply to one, and a report that has outlived its post.
    actions = [{"share_id": "gone_-1", "action": action} for action in ("view", "finish", "like", "report")]
    migration.sql(insert_rows(TABLES["engagement"].sql, actions, user_sub=ADA, created_at=T), "reco")
    article = {"article_key": f"{ADA}articles/a.json", "cover_photo_key": f"{ADA}photos/a.jpg", "has_photo": 1}
    migration.insert("community_posts", share_id="article", owner=ADA, reply_to="gone", **article)
    migration.insert("community_posts", share_id="prompt", owner=ADA, kind="prompt", hidden=1)
    for share_id in ("prompt", "unshared"):
        migration.insert("community_reports", share_id=share_id, first_at=T)
    migration.insert("refhits", fingerprint="AbCd-fGh_jKlMn0p", ts=T, owner=ADA)


def findings(services, catalogue=VOICEDROP):
    return {
        f"{audit.database}/{check.name}": finding
        for audit in audits_for(services.settings, catalogue)
        for check, finding in zip(audit.checks, run_audit(services, audit), strict=True)
    }


def failed(services):
    return {name: finding for name, finding in findings(services).items() if not finding.passed}


def test_every_invariant_has_a_case():
    stated = [name for scan in (*USAGE, *RECO) for name in scan.invariants] + [HIDDEN_WHILE_REPORTED]
    cases = [*USAGE_ERRORS, *USAGE_WARNINGS, *RECO_BREAKS]
    assert [sum(name.startswith(case) for case in cases) for name in stated] == [1] * len(cases)


def test_the_apps_own_oddities_pass_in_a_few_reads(either_migration):
    fill(either_migration)
    either_migration.forget_calls()
    assert failed(either_migration.services) == {}
    assert either_migration.app_writes() == []
    assert [len(either_migration.databases[name].requests) for name in ("usage", "reco", "core")] == [2, 3, 2]


@pytest.mark.parametrize(("invariant", "change"), (USAGE_ERRORS | USAGE_WARNINGS).items(), ids=lambda text: text[:24])
def test_a_broken_usage_invariant_is_found(usage, invariant, change):
    usage.execute(change)
    [breach] = [breach for breach in find_breaches(usage, USAGE) if breach.invariant.startswith(invariant)]
    assert breach.is_error == (invariant in USAGE_ERRORS)


def test_a_refund_explains_no_more_than_its_bucket(usage):
    usage.execute(f"UPDATE bucket SET remaining_uy = remaining_uy - 200 WHERE user_sub = '{BEN}' AND id = 2")
    assert find_breaches(usage, USAGE) == []


def test_a_broken_reco_invariant_fails_its_own_check(either_migration):
    fill(either_migration)
    tables = {name: TABLES[name].sql for name in ("engagement", "community_posts")}
    saved = {name: either_migration.sql(f"SELECT * FROM {name}", "reco").dicts() for name in tables}
    for invariant, (check, change) in RECO_BREAKS.items():
        either_migration.sql(change, "reco")
        found = failed(either_migration.services)
        assert list(found) == [f"reco/{check}"]
        assert invariant in found[f"reco/{check}"].description
        for name, table in tables.items():
            either_migration.databases["reco"].inner.batch([f"DELETE FROM {name}", insert_rows(table, saved[name])])


def test_a_spend_between_its_two_transactions_is_not_reported(usage):
    """Someone is always in between, but never the same user twice."""
    watched, turns = WatchedDatabase(usage), iter([(3, 1), (1, 3)])

    def spend(statements):
        if "json_each" in statements[0].sql:
            started, finished = next(turns)
            usage.execute(f"UPDATE bucket SET remaining_uy = remaining_uy - 1 WHERE id = {started}")
            usage.execute(f"UPDATE bucket SET remaining_uy = remaining_uy + {finished == 3} WHERE id = {finished}")

    watched.before = spend
    assert find_breaches(watched, USAGE) == []
    assert next(turns, None) is None
    assert [breach.subjects for breach in find_breaches(usage, USAGE)] == [[ADA]]


def test_many_breaches_are_counted_and_few_are_fetched(usage):
    rows = [{"user_sub": f"u{n}", "remaining_uy": 2} for n in range(3000)]
    usage.execute(insert_rows(TABLES["bucket"].sql, rows, amount_uy=1, source="migrated", created_at=T))
    [breach] = [breach for breach in find_breaches(usage, USAGE) if breach.is_error]
    assert (breach.count, len(breach.subjects)) == (3000, invariants.SAMPLE)


def test_accounts_are_masked(either_migration):
    fill(either_migration)
    for user in ("ada@example.com", "Ada Lovelace"):
        either_migration.sql(f"INSERT INTO account VALUES ('{user}', 0, 0, 0, 0, 0)", "usage")
    either_migration.sql(f"UPDATE account SET granted_uy = 1 WHERE user_sub IN ('{ADA}', '{NAMED}')", "usage")
    [finding] = failed(either_migration.services).values()
    assert [(row["broken"], row["examples"]) for row in finding.examples] == [
        (2, f"users/***/, {ADA}"),
        (2, "***, ***"),
    ]
    assert not any(word in finding.description for word in ("apple", "example", "Lovelace"))


def test_plain_addresses_are_a_count_and_a_warning(migration, edgekeeper):
    for ts, address in enumerate(["203.0.113.9", "203.0.113.9", "2001:db8::7", "AbCd-fGh_jKlMn0p"]):
        migration.insert("refhits", fingerprint=address, ts=ts, owner=ADA)
    assert failed(migration.services)["core/no_plain_addresses"].figures == {"rows": 3, "addresses": 2}

    edgekeeper.environment |= migration.services.settings.handed_down()
    checks = edgekeeper.json("check")["checks"]
    assert [check["passed"] for check in checks if check["name"] == "no_plain_addresses"] == [False]
    records = b"".join(file.read_bytes() for file in (edgekeeper.folder / "home/dagster").rglob("*.db*"))
    assert b"Plain IP addresses: 2." in records
    assert b"203.0.113" not in records + json.dumps(checks).encode()


@pytest.mark.parametrize(
    ("share", "passed", "is_error"), [(0.79, True, False), (0.8, False, False), (0.95, False, True)]
)
def test_a_database_near_the_limit(migration, share, passed, is_error):
    migration.databases["usage"].size = lambda: int(share * D1_MAX_BYTES)
    finding = findings(migration.services)["usage/database_has_room"]
    assert (finding.passed, finding.severity == "error") == (passed, is_error)


def test_a_database_that_cannot_be_read_fails_only_its_own_checks(migration):
    migration.sql("DROP TABLE mint", "usage")
    found = failed(migration.services)
    assert list(found) == ["usage/usage_is_valid", "usage/usage_adds_up"]
    assert "no such table: mint" in found["usage/usage_is_valid"].description


def test_an_unnamed_usage_database_has_no_checks_to_pass(migration):
    named = {name: migration.databases[name].identity for name in ("core", "reco")}
    with Services(migration.services.settings.model_copy(update={"bucket": "s3://app", "db": named})) as services:
        found = findings(services)
    assert all(finding.passed for finding in found.values())
    assert {name.partition("/")[0] for name in found} == {"ops", "core", "reco"}


def test_another_app_gets_only_the_size_audits(migration):
    ledger = Schema(name="ledger", columns=[Column("id")], key=["id"])
    assert list(findings(migration.services, None)) == ["ops/database_has_room"]
    assert list(findings(migration.services, Catalogue(tables=[], observed=[ledger]))) == [
        "ops/database_has_room",
        "core/database_has_room",
    ]
