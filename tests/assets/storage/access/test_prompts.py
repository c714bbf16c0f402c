from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from assets.storage.access.app import App
from assets.storage.access.prompts import DailyLimitReached
from resources.clock import DAY
from tests.assets.storage.access.faults import cost, d1_down, disagreements, lose_writes
from tests.support.migration import ADA, BEN


def share(app, item="p_1", scope=ADA):
    return app.prompts.share(scope, item, "Shorten", "Cut it.")


def test_a_thousand_concurrent_imports_count_a_thousand(app, phase, migration):
    code = share(app)
    # Instances share no lock, as processes would not. R2 alone has nothing to count atomically with.
    apps = [app] if phase == "r2-only" else [App(migration.services) for _ in range(8)]

    with ThreadPoolExecutor(16) as pool:
        counts = list(pool.map(lambda n: apps[n % len(apps)].prompts.count_import(code), range(1000)))

    assert sorted(counts) == list(range(1, 1001))
    assert app.prompts.import_count(code) == 1000


def test_after_cut_over_an_import_is_one_statement(app_in, migration):
    app = app_in("cut-over")
    code = share(app)
    migration.forget_calls()

    assert app.prompts.count_import(code) == 1
    assert cost(migration) == {"get": 1, "INSERT": 1}


@pytest.mark.parametrize("phase", ["dual-write", "cut-over"])
@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("earlier", [0, 2])
def test_an_import_counts_once_whether_its_request_or_its_reply_is_lost(app, migration, clock, moment, earlier):
    code = share(app)
    for _ in range(earlier):
        app.prompts.count_import(code)
    clock.advance(1)
    lose_writes(migration.databases["core"], moment, times=3)

    assert app.prompts.count_import(code) == app.prompts.import_count(code) == earlier + 1


def test_an_import_between_a_lost_reply_and_its_retry_does_not_double_it(app_in, migration, clock):
    app, core = app_in("cut-over"), migration.databases["core"]
    code = share(app)
    lose_writes(core, "after")
    lose = core.after

    def overtake(statements):
        core.after = lambda statements: None
        clock.advance(1)
        app.prompts.count_import(code)
        lose(statements)

    core.after = overtake

    assert app.prompts.count_import(code) == 2


def test_the_count_carries_over_from_r2_and_through_an_outage(app_in, migration):
    app = app_in("r2-only")
    code = share(app)
    assert [app.prompts.count_import(code) for _ in range(2)] == [1, 2]
    app = app_in("dual-write")
    assert app.prompts.count_import(code) == 3
    with d1_down(migration):
        assert app.prompts.count_import(code) == 4
    assert app.prompts.count_import(code) == 5
    assert share(app) == code
    assert disagreements(migration, "P1") == []


def test_only_a_shared_prompt_can_be_imported(app, migration):
    migration.put("shares/AbCdEfGhIj", f"{ADA}articles/x.json")
    code = share(app)
    app.prompts.stop_sharing(ADA, "p_1")

    assert [app.prompts.count_import(code) for code in (code, "AbCdEfGhIj", "9999")] == [None] * 3


def test_the_daily_limit_counts_new_codes_only(app_in, phase, clock):
    app = app_in(phase, daily_codes=2)
    clock.advance(DAY - clock() % DAY)
    first = share(app)
    app.prompts.borrow(ADA, "p_borrowed", share(app, scope=BEN))
    share(app, "p_2")
    with pytest.raises(DailyLimitReached):
        share(app, "p_3")
    app.prompts.stop_sharing(ADA, "p_1")
    assert share(app) == first

    clock.advance(DAY)
    share(app, "p_3")
    assert [row["item_id"] for row in app.prompts.codes(ADA)] == ["p_1", "p_2", "p_3", "p_borrowed"]


def test_racing_requests_cannot_pass_the_limit_together(app_in, migration):
    app_in("cut-over")
    lose_writes(migration.databases["core"], "after", times=3)

    def mint(number):
        with suppress(DailyLimitReached):
            return share(App(migration.services, daily_codes=5), f"p_{number}")

    with ThreadPoolExecutor(8) as pool:
        codes = set(pool.map(mint, range(24))) - {None}

    assert len(codes) == 5
    assert set(migration.column("prompt_shares", "code")) == codes


def test_a_code_in_use_is_not_given_out_again(app_in, phase):
    app = app_in(phase, new_code=iter(["1111", "1111", "2222"]).__next__)

    assert (share(app), share(app, scope=BEN)) == ("1111", "2222")


def test_a_code_that_was_reissued_stays_with_its_new_holder(app_in, migration):
    app = app_in("r2-only", new_code=iter(["1111", "1111", "2222"]).__next__)
    share(app)
    app.prompts.stop_sharing(ADA, "p_1")
    assert share(app, scope=BEN) == "1111"

    app.prompts.stop_sharing(ADA, "p_1")
    assert share(app) == "2222"
    assert app.prompts.count_import("1111") == 1


def test_giving_up_a_borrowed_code_leaves_its_owner_alone(app):
    code = share(app)
    app.prompts.borrow(BEN, "p_9", code)
    assert [(row["code"], row["borrowed"]) for row in app.prompts.codes(BEN)] == [(code, 1)]

    app.prompts.stop_sharing(BEN, "p_9")

    assert (app.prompts.codes(BEN), app.prompts.count_import(code)) == ([], 1)


def test_going_back_from_cut_over_does_not_revive_a_withdrawn_code(app_in, migration):
    app = app_in("dual-write")
    app.prompts.borrow(ADA, "p_withdrawn", share(app, scope=BEN))
    assert disagreements(migration, "prompt_shares") == []
    app_in("cut-over").prompts.stop_sharing(ADA, "p_withdrawn")
    app = app_in("dual-write")

    assert app.prompts.codes(ADA) == []
    share(app)
    assert disagreements(migration, "prompt_shares") == []
    assert [row["item_id"] for row in app.prompts.codes(ADA)] == ["p_1"]


@pytest.mark.parametrize("phase", ["dual-write", "cut-over"])
def test_the_count_outlives_switching_sharing_off_and_on(app, migration):
    code = share(app)
    for _ in range(3):
        app.prompts.count_import(code)

    app.prompts.stop_sharing(ADA, "p_1")
    migration.clock.advance(DAY)
    migration.reconcile("share_stats")
    assert (migration.column("share_stats", "import_count"), share(app)) == ([3], code)
    migration.reconcile("share_stats")

    assert (app.prompts.import_count(code), app.prompts.count_import(code)) == (3, 4)
