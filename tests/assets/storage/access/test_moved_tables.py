from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from assets.storage.access.app import App
from resources.clock import HOUR
from resources.digest import digest
from resources.errors import DatabaseError, StoreError
from tests.assets.storage.access.faults import cost, d1_down, disagreements, lose_writes, r2_refusing_writes
from tests.support.migration import ADA, BEN, once

IP = "203.0.113.7"
MOVED = ["P1", "P3"]


def use_everything(app, scope=ADA):
    app.referrals.record_visit(IP, scope, "0A1B2C")
    invite = app.referrals.invite_code(scope, "Ada")
    app.accounts.sign_in(scope, "apple_sub", "0011.ab/c", email="a@example.com", name="Ada")
    app.accounts.save_push_token(scope, "00ff", "prod")
    app.community.report("post", scope, 'sp"am 😀')
    return invite


def read_everything(app, invite):
    return (
        app.referrals.attribute(IP)["owner"],
        app.referrals.invite(invite.lower())["name"],
        app.accounts.sign_in(BEN, "apple_sub", "0011.ab/c"),
        app.accounts.profile(ADA)["email"],
        app.accounts.push_token(ADA)["token"],
        [reporter["reason"] for reporter in app.community.reported("post")["reporters"]],
    )


EVERYTHING = (ADA, "Ada", ADA, "a@example.com", "00ff", ['sp"am 😀'])


def test_what_was_written_is_read_back_and_each_phase_writes_its_own_sides(app, phase, migration):
    assert read_everything(app, use_everything(app)) == EVERYTHING

    written = {listed.key.rpartition("/")[2] for listed in migration.bucket.listing("")} - {"CONFIG.json"}
    assert len(written) == 6 if phase != "cut-over" else written == {"push-token.json"}
    assert bool(migration.app_writes()) == (phase != "r2-only")


def test_a_dual_write_leaves_both_sides_as_the_catalogue_would(either_migration):
    either_migration.set_phase("dual-write")
    app = App(either_migration.services)
    use_everything(app)
    app.community.report("post", BEN, "x" * 199 + "😀")
    app.prompts.borrow(BEN, "p_2", code := app.prompts.share(ADA, "p_1", "Shorten", "Cut it."))
    app.prompts.count_import(code)
    either_migration.clock.advance(HOUR)

    report = either_migration.run("check", *MOVED)

    assert {name: set(table.parity.outcomes) for name, table in report.tables.items()} == {
        name: {"same"} for name in report.tables
    }


def test_rows_that_d1_lacks_are_read_from_r2_and_healed(app_in, migration):
    invite = use_everything(app_in("r2-only"))
    migration.insert("community_posts", share_id="post", owner=BEN, hidden=1)
    app = app_in("dual-write")

    assert read_everything(app, invite) == EVERYTHING
    assert disagreements(migration, *MOVED) == []


def test_with_d1_down_r2_stands_in_until_cut_over(app_in, migration):
    app = app_in("dual-write")
    migration.insert("community_posts", share_id="post", owner=BEN)
    with d1_down(migration):
        invite = use_everything(app)
        assert read_everything(app, invite) == EVERYTHING

    app = app_in("cut-over")
    with d1_down(migration), pytest.raises(DatabaseError):
        app.accounts.profile(ADA)
    with d1_down(migration), pytest.raises(DatabaseError):
        app.accounts.save_push_token(ADA, "new")
    assert (app.accounts.profile(ADA), app.referrals.invite(invite), app.referrals.attribute(IP)) == (None, None, None)
    assert not migration.bucket.calls


def test_a_dual_write_needs_one_side(app_in, migration):
    app = app_in("dual-write")
    with r2_refusing_writes(migration):
        assert read_everything(app, use_everything(app)) == EVERYTHING
        with d1_down(migration), pytest.raises(StoreError):
            app.accounts.save_push_token(ADA, "lost")


def test_what_a_deleted_account_left_behind_is_neither_served_nor_healed(app_in, migration):
    invite = use_everything(app_in("r2-only"))
    app = app_in("dual-write")
    migration.remove(*(listed.key for listed in migration.bucket.listing(ADA)))

    assert (app.referrals.invite(invite), app.referrals.attribute(IP)) == (None, None)
    assert migration.app_writes() == []
    assert app.accounts.sign_in(BEN, "apple_sub", "0011.ab/c") == BEN


def test_a_profile_that_a_client_uploaded_verifies_nobody(app_in, migration):
    app = app_in("dual-write")
    migration.put(f"{ADA}ACCOUNT.json", {"appleSub": "made-up"})

    assert app.accounts.profile(ADA) is None
    app.accounts.save_profile(ADA, name="Ada")
    assert migration.column("user_profiles", "apple_sub") == [None]


def test_attribution_is_one_select_where_r2_needs_a_listing_and_eighty_reads(app_in, migration, clock):
    app = app_in("dual-write")
    for visit in range(80):
        clock.advance(1)
        app.referrals.record_visit(IP, BEN if visit == 79 else ADA)
    migration.forget_calls()

    assert app.referrals.attribute(IP)["owner"] == BEN
    assert cost(migration) == {"SELECT": 1}
    assert app_in("r2-only").referrals.attribute(IP)["owner"] == BEN
    assert cost(migration) == {"list": 1, "get": 80}


def test_old_visits_other_addresses_and_test_users_attribute_nothing(app, clock):
    app.referrals.record_visit(IP, ADA)
    clock.advance(48 * HOUR)
    app.referrals.record_visit(IP + "0", ADA)
    app.referrals.record_visit(IP, "users/test-1/")

    assert app.referrals.attribute(IP) is None


def test_an_invite_is_refreshed_and_never_taken_over(app, migration, clock):
    short = digest(ADA).upper()[:6]
    migration.put(f"invites/{short}", {"owner": BEN, "name": "Ben", "ts": 1})
    migration.insert("invites", code=short, owner=BEN, name="Ben", ts=1)

    code = app.referrals.invite_code(ADA, "Ada")
    clock.advance(1)

    assert (len(code), app.referrals.invite_code(ADA, "Ada L")) == (10, code)
    assert (app.referrals.invite(short)["owner"], app.referrals.invite(code)["name"]) == (BEN, "Ada L")


@pytest.mark.parametrize("phase", ["dual-write", "cut-over"])
def test_a_sign_in_that_loses_the_race_gets_the_winners_account(app, migration):
    def rival(statements):
        if statements[0].sql.startswith("INSERT INTO identities"):
            migration.insert("identities", provider="wechat", external_id="openid-1", user_sub=BEN, linked_at=1)

    migration.databases["core"].before = rival

    assert app.accounts.sign_in(ADA, "wechat_openid", "1") == BEN
    assert migration.column("user_profiles", "user_sub") == [BEN]
    assert disagreements(migration, *MOVED) == []


def test_a_profile_merges_by_column(app, clock):
    app.accounts.sign_in(ADA, "apple_sub", "1", email="a@example.com", name="Ada")
    first = clock()
    clock.advance(5)
    app.accounts.sign_in(ADA, "apple_sub", "1", email=None, name="Other", avatar="new.png")

    profile = app.accounts.profile(ADA)
    assert (profile["email"], profile["name"], profile["avatar"]) == ("a@example.com", "Ada", "new.png")
    assert (profile["linked_at"], profile["last_seen_at"]) == (first, first + 5)


@pytest.mark.parametrize("fault", [d1_down, r2_refusing_writes])
def test_the_next_profile_write_makes_up_for_a_missed_half(app_in, migration, clock, fault):
    app = app_in("dual-write")
    app.accounts.sign_in(ADA, "apple_sub", "1", email="old@example.com")
    clock.advance(1)
    with fault(migration):
        app.accounts.save_profile(ADA, email="new@example.com", name="First")
    clock.advance(1)
    app.accounts.save_profile(ADA, name="Second")

    assert (app.accounts.profile(ADA)["email"], app.accounts.profile(ADA)["name"]) == ("new@example.com", "First")
    assert disagreements(migration, *MOVED) == []


def test_a_dropped_token_and_a_resolved_report_stay_gone(app, migration):
    use_everything(app)
    app.accounts.drop_push_token(ADA)
    app.community.resolve("post")

    assert (app.accounts.push_token(ADA), app.community.reported("post")) == (None, None)
    assert migration.bucket.listing("community/", f"{ADA}push") == []


def test_each_reporter_is_kept_once_even_in_a_race_or_a_repeat(app, migration):
    lose_writes(migration.databases["core"], "after", times=3)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: app.community.report("post", f"users/anon-{n % 10}/", "first"), range(20)))
    app.community.report("post", "users/anon-0/", "second")

    assert [reporter["reason"] for reporter in app.community.reported("post")["reporters"]] == ["first"] * 10


def test_simultaneous_reports_from_two_processes_leave_both_sides_the_same(app_in, migration, clock):
    app, other = app_in("dual-write"), App(migration.services)

    def overtake():
        clock.advance(1)
        other.community.report("post", BEN)

    migration.bucket.before = once(overtake, lambda call, keys: call == "put")
    app.community.report("post", ADA)

    assert [reporter["by"] for reporter in app.community.reported("post")["reporters"]] == [ADA, BEN]
    assert migration.outcomes("community_reports") == {"same": 1}


def test_a_sign_in_that_only_r2_knows_of_keeps_its_account_in_dual_write(app_in):
    app_in("r2-only").accounts.sign_in(ADA, "apple_sub", "ada")

    assert app_in("dual-write").accounts.sign_in(BEN, "apple_sub", "ada") == ADA


@pytest.mark.parametrize("fault", [d1_down, r2_refusing_writes])
@pytest.mark.parametrize("missed", [0, 1])
def test_the_next_report_makes_up_for_a_missed_half(app_in, migration, fault, missed):
    app = app_in("dual-write")
    for number, by in enumerate([ADA, BEN, "admin"]):
        with fault(migration) if number == missed else nullcontext():
            app.community.report("post", by)

    assert {reporter["by"] for reporter in app.community.reported("post")["reporters"]} == {ADA, BEN, "admin"}
    assert disagreements(migration, "community_reports") == []


@pytest.mark.parametrize("phase", ["dual-write", "cut-over"])
def test_a_report_hides_the_post_until_it_is_resolved(app, migration):
    app.articles.save(ADA, "x", {"title": "Run", "body": "# Text"})
    app.community.publish(ADA, "x", "post", "Ada")
    app.community.report("post", BEN)
    assert [(row["preview"], row["hidden"]) for row in migration.rows("community_posts")] == [("Text", 1)]
    assert disagreements(migration, "community_reports", "community_posts") == []

    app.community.resolve("post")
    assert migration.column("community_posts", "hidden") == [0]
