import shutil
from contextlib import closing
from dataclasses import replace
from itertools import count

import pytest

from assets.storage.access.app import App
from assets.storage.actions.undo import undo
from assets.storage.apply.lease import writer_lease
from assets.storage.erasure.erase import erase, preview
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.errors import EdgekeeperError, StoreError, TransientDatabaseError, UsageError
from resources.services import Services
from resources.settings import StorageSettings
from tests.assets.storage.erasure.account import SIGNED_IN, furnish, records, snapshot, two_accounts
from tests.support.migration import ADA, BEN, Migration
from tests.support.seams import Killed


def run(migration, scope=ADA):
    return erase(migration.services, migration.catalogue, scope, "run")


def tombstones(migration):
    return migration.sql("SELECT finished_at IS NOT NULL, remaining FROM tombstones", "ops").rows


@pytest.mark.parametrize(("phase", "scope"), [("r2-only", ADA), ("dual-write", SIGNED_IN), ("cut-over", ADA)])
def test_it_is_as_if_the_account_had_never_been_but_for_the_money(migration, phase, scope):
    before = two_accounts(migration, phase, scope)

    assert run(migration, scope).problem is None

    assert snapshot(migration) == before
    assert len(migration.sql("SELECT * FROM account", "usage").rows) == 2
    assert migration.databases["usage"].requests == []
    assert f"{scope}WECHAT.json" not in migration.bucket.fetched
    assert not [
        word
        for word in (scope, "post-ada", "link-ada", "earlier-ada", "203.0.113.3", '"132"')
        if word in records(migration)
    ]
    assert tombstones(migration) == [(1, None)]
    assert not (migration.services.settings.home / "cache").exists()
    migration.forget_calls()
    assert not any(table.parity.outcomes["conflict"] for table in migration.reconcile().tables.values())
    assert migration.app_writes() == []


def test_no_digest_of_its_rows_is_kept(migration):
    migration.put(f"{ADA}push-token.json", {"token": "00ff", "updatedAt": 1.5})
    migration.backfill("push_tokens")
    assert migration.sql("SELECT * FROM agreements", "ops").rows

    run(migration)

    assert migration.sql("SELECT * FROM agreements", "ops").rows == []


def test_a_preview_changes_nothing_and_counts_what_then_goes(migration):
    two_accounts(migration)
    before = snapshot(migration), records(migration)

    shown = preview(migration.services, migration.catalogue, ADA)

    assert (snapshot(migration), records(migration)) == before
    single = dict.fromkeys(["invites/", "refhits/", "minelogs/", "feedback/", "ops/", "market/"], 1)
    assert shown.objects == {"users/": 6, "shares/": 3, "community/": 3, "llmlogs/": 3, "links/": 2, **single}
    assert (shown.rows["share_stats"], shown.rows["prompt_shares"], shown.rows["engagement"]) == (3, 3, 2)
    assert shown.mentions == {"community/": 1, "community_reports": 1}
    assert run(migration) == replace(shown, erased=True, examples=())


def test_a_run_killed_at_any_step_is_finished_by_the_next(settings, clock, tmp_path_factory):
    with closing(Migration(settings, clock)) as migration:
        before = two_accounts(migration, "r2-only")
    saved = shutil.copytree(settings.folder, tmp_path_factory.mktemp("saved") / "copy")

    for writes_allowed in count():
        shutil.rmtree(settings.folder)
        shutil.copytree(saved, settings.folder)
        with closing(Migration(settings, clock)) as migration:
            if not _is_killed(migration, writes_allowed):
                break
            clock.advance(200_000)  # The dead run's lease runs out.
            if tombstones(migration):
                refilled = {name for name, table in migration.backfill().tables.items() if table.counts.inserted}
                assert refilled <= {"community_reports"}  # The one table whose rows name no account.
            assert run(migration).problem is None
            assert _without_upload_times(snapshot(migration)) == _without_upload_times(before)
            assert not [word for word in (ADA, "post-ada", '"131"') if word in records(migration)]
    assert writes_allowed > 12


def _is_killed(migration, writes_allowed):
    writes = count()

    def step(is_write):
        if is_write and next(writes) >= writes_allowed:
            raise Killed

    migration.bucket.before = lambda call, keys: step(call in ("put", "delete"))
    for database in migration.databases.values():
        database.before = lambda statements: step(statements[-1].sql.startswith(("INSERT", "UPDATE", "DELETE")))
    try:
        run(migration)
    except Killed:
        return True
    finally:
        writes_allowed = float("inf")
    return False


def _without_upload_times(found):
    return found | {"recordings": [row[:2] for row in found["recordings"]]}


def test_lost_replies_change_neither_the_result_nor_its_counts(migration):
    before = two_accounts(migration)
    shown = preview(migration.services, migration.catalogue, ADA)
    for database in migration.databases.values():
        replies = count()

        def lose(statements, replies=replies):
            if next(replies) % 2 == 0:
                raise TransientDatabaseError("Network connection lost.")

        database.after = lose

    assert run(migration) == replace(shown, erased=True, examples=())
    assert snapshot(migration) == before


@pytest.mark.parametrize("key", ["shares/132", "community/post-ada.json", f"{ADA}prompt-shares.json", "shares/182"])
def test_an_object_that_cannot_be_read_keeps_the_erasure_open(migration, key):
    before = two_accounts(migration)
    migration.sql("DELETE FROM community_posts WHERE share_id = 'post-ada'", "reco")
    migration.bucket.broken[key] = StoreError("InternalError")

    assert "could not be read" in run(migration).problem
    assert migration.bucket.inner.get(key)
    assert tombstones(migration)[0][0] == 0
    assert migration.column("articles", "user_sub") == [BEN]

    migration.bucket.broken.clear()
    assert run(migration).problem is None
    assert snapshot(migration) == before


def test_a_claim_to_another_users_code_removes_nothing_of_theirs(migration):
    before = two_accounts(migration)
    claims = {"live": {"code": "182"}, "switched-off": {"code": "181"}}
    migration.put(f"{ADA}prompt-shares.json", {"byItem": claims})
    migration.put(f"{ADA}ACCOUNT.json", {"appleSub": "later-benjamin"})

    run(migration)

    assert snapshot(migration) == before


def test_a_scope_that_starts_alike_and_an_object_that_only_names_the_account_stay(migration):
    migration.set_phase("dual-write")
    furnish(migration, ADA[:-1] + "0/", "longer")
    migration.put("feedback/2026-08-10/2.json", {"scope": BEN, "text": f"About {ADA}"})
    migration.put("shares/777", {"type": "prompt", "sub": "anon-b", "instruction": f"Praise {ADA}"})
    before = snapshot(migration)
    furnish(migration, ADA, "ada")

    run(migration)

    assert snapshot(migration) == before


def test_rows_that_the_app_rebuilds_meanwhile_go_too(migration):
    before = two_accounts(migration)
    migration.bucket.before = lambda call, keys: call == "delete" and App(migration.services).articles.list(ADA)

    run(migration)

    assert snapshot(migration) == before


def test_an_account_that_keeps_being_written_to_is_not_called_erased(migration):
    migration.bucket.before = lambda call, keys: keys == [ADA] and migration.put(f"{ADA}again", "")

    assert "keeps writing" in run(migration).problem
    assert tombstones(migration)[0][0] == 0


def test_an_erasure_is_final(migration):
    migration.put(f"{ADA}CONFIG.json", {})
    migration.insert("articles", user_sub=ADA, stem="stale")
    migration.insert("articles", user_sub=BEN, stem="stale")
    migration.reconcile(run_id="earlier", confirm={"articles": 2})
    migration.put(f"{BEN}CONFIG.json", {})
    run(migration)
    migration.put(f"{ADA}CONFIG.json", {})
    migration.put("invites/0A1B2C", {"owner": ADA, "ts": 1})

    undo(migration.services, migration.catalogue, "earlier", "undo")
    migration.backfill()

    assert (migration.column("articles", "user_sub"), migration.rows("invites")) == ([BEN], [])


def test_ten_thousand_objects_go_in_ten_requests(migration):
    folder = migration.bucket.inner.root / ADA
    folder.mkdir(parents=True)
    for number in range(10_000):
        (folder / f"VoiceDrop-{number}.m4a").touch()
    migration.backfill("recordings")
    migration.forget_calls()

    erasure = run(migration)

    assert (erasure.objects, erasure.rows) == ({"users/": 10_000}, {"recordings": 10_000})
    assert (migration.bucket.calls["delete"], migration.bucket.fetched) == (10, [])
    assert sum(len(database.requests) for database in migration.databases.values()) < 70
    assert (migration.bucket.listing(""), migration.rows("recordings")) == ([], [])
    assert ADA not in records(migration)


@pytest.mark.parametrize(
    "text",
    [
        *("", "/", "users/", "users//", "users/*/", "users/***/", "users/../", "users/./", "users/$ID/", "shares/1/"),
        *(ADA[:-1], ADA[6:], f"/{ADA}", f"{ADA}articles/", f"{ADA} {BEN}", f"{ADA}\n", "users/a,b/", "users/a\u200b/"),
    ],
)
def test_anything_but_one_scope_is_refused_before_any_call(text):
    with pytest.raises(UsageError, match="not exactly one scope"):
        erase(None, VOICEDROP, text, "run")


def test_it_needs_a_phase_and_the_lease(settings, clock):
    impatient = settings.model_copy(update={"storage": StorageSettings(lease_wait_seconds=0)})
    with closing(Migration(impatient, clock)) as migration:
        migration.put(f"{ADA}CONFIG.json", {})
        with (
            writer_lease(migration.services, migration.catalogue.select(["invites"]), "a backfill"),
            pytest.raises(EdgekeeperError, match="being written by a backfill"),
        ):
            run(migration)
        migration.sql("DELETE FROM phases", "ops")
        with pytest.raises(UsageError, match="no phase"):
            run(migration)
        assert (tombstones(migration), len(migration.bucket.listing(ADA))) == ([], 1)


def test_a_part_of_the_built_in_catalogue_still_clears_the_leftovers(migration):
    two_accounts(migration)
    part = replace(VOICEDROP, tables=VOICEDROP.select(["P2"]), observed=[])

    erasure = erase(migration.services, part, ADA, "run")

    assert (erasure.problem, erasure.rows, erasure.objects["links/"]) == (None, {"articles": 1, "recordings": 1}, 2)


def test_no_byte_of_the_account_stays_in_the_home_folder(migration, clock):
    two_accounts(migration, "r2-only")
    migration.sql("DELETE FROM account", "usage")
    settings = migration.services.settings

    with Services(settings, clock=clock) as services:
        erase(services, migration.catalogue, ADA, "run")

    files = [file for file in settings.home.rglob("*") if file.is_file() and not file.name.startswith("usage")]
    assert [file.name for file in files if any(word in file.read_bytes() for word in (ADA.encode(), b"ada@"))] == []
