from contextlib import suppress

from assets.storage.catalogue import account_digest
from assets.storage.erasure.erase import erase
from tests.assets.storage.erasure.account import SIGNED_IN
from tests.support.migration import ADA, once
from tests.support.seams import Killed


def test_it_previews_erases_and_refuses(migration, edgekeeper):
    edgekeeper.environment |= migration.services.settings.handed_down()
    migration.put("links/apple-1.json", {"scope": SIGNED_IN})  # With no object in its scope, no reference would do.

    assert "not exactly one scope" in edgekeeper("erase", "users/", "--yes", status=2).stderr
    shown = edgekeeper("erase", SIGNED_IN).stdout
    assert "Nothing was changed" in shown
    assert "Kept in account, ledger, bucket, mint, iap_txn, iap_sub: the record of payments" in shown
    erased = edgekeeper.json("erase", SIGNED_IN, "--yes")
    again = edgekeeper.json("erase", SIGNED_IN, "--yes")

    assert (erased["erased"], erased["objects"], again["erased"], again["objects"]) == (True, {"links/": 1}, False, {})
    files = [file for file in migration.services.settings.home.rglob("*") if file.is_file()]
    assert [file.name for file in files if b"abc0222" in file.read_bytes()] == []


def test_a_killed_erasure_shows_in_check_and_status_until_it_is_finished(migration, edgekeeper):
    edgekeeper.environment |= migration.services.settings.handed_down()
    migration.put(f"{ADA}CONFIG.json", {})

    def kill():
        raise Killed

    migration.bucket.before = once(kill, lambda call, keys: call == "delete")
    with suppress(Killed):
        erase(migration.services, migration.catalogue, ADA, "run")

    failed = [check["name"] for check in edgekeeper.json("check", status=1)["checks"] if not check["passed"]]
    assert failed == ["erasures_are_finished"]
    assert f"`edgekeeper erase {account_digest(ADA)} --yes`" in edgekeeper("status").stdout
    assert "Erased." in edgekeeper("erase", account_digest(ADA), "--yes").stdout
    assert (edgekeeper.json("status")["unfinished_erasures"], migration.bucket.listing(ADA)) == ([], [])
