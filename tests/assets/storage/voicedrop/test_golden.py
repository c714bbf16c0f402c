"""An invented bucket, beside the rows that the app's own code derives from it."""

import json
from pathlib import Path

import pytest

from assets.storage.changes import Counts
from resources.clock import from_iso, to_iso
from resources.stores.folder import FolderBucket

GOLDEN = json.loads(Path(__file__).with_name("golden-bucket.json").read_text("utf-8"))


@pytest.fixture
def golden(either_migration):
    for stored in GOLDEN["objects"]:
        either_migration.clock.ms = from_iso(stored["uploaded"])
        either_migration.put(stored["key"], stored["body"])
    return either_migration


def test_every_row_matches_the_apps_and_a_second_run_does_nothing(golden):
    report = golden.backfill()

    expected = dict(GOLDEN["rows"])
    if not isinstance(golden.bucket.inner, FolderBucket):  # A server sets the upload time itself.
        uploaded = {listed.key: to_iso(listed.uploaded) for listed in golden.bucket.listing("users/")}
        expected["recordings"] = [r | {"uploaded": uploaded[r["user_sub"] + r["leaf"]]} for r in expected["recordings"]]
    for table, rows in expected.items():
        assert sorted(golden.rows(table), key=str) == sorted(rows, key=str)
        assert report.tables[table].counts == Counts(inserted=len(rows))
    assert {table.parity.holds for table in report.tables.values()} == {True}

    golden.forget_calls()
    again = golden.reconcile()
    assert (golden.app_writes(), golden.bucket.fetched) == ([], [])
    uncached = golden.run("check", cached=False)
    for name, table in report.tables.items():
        assert table.parity.outcomes == again.tables[name].parity.outcomes == uncached.tables[name].parity.outcomes
