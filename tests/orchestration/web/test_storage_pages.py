"""The storage jobs as headless Chromium launches them, and what the asset pages are given afterwards."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from resources.clock import wall_clock
from tests.manual.pages import ROOT
from tests.support.command import EDGEKEEPER
from tests.support.queue import queue_server
from tests.support.ui import ui

pytestmark = pytest.mark.browser

CHECKS = """{ assetNodeOrError(assetKey: {path: ["d1", "crm", "customers"]}) { ... on AssetNode {
    assetChecksOrError { ... on AssetChecks { checks { name executionForLatestMaterialization { status } } } }
} } }"""


def orders_once_fewer(page, folder, than):
    for _ in range(240):
        with closing(sqlite3.connect(folder / ".edgekeeper/core.sqlite")) as core:
            if len(orders := [order for (order,) in core.execute("SELECT id FROM orders ORDER BY id")]) < than:
                break
        page.wait_for_timeout(500)
    return orders


def test_a_closed_gate_shows_as_failed_and_a_reconcile_from_the_ui_deletes(page, tmp_path):
    shutil.copy(ROOT / "examples/shop/edgekeeper.toml", tmp_path)
    subprocess.run([sys.executable, ROOT / "examples/shop/fill_bucket.py"], cwd=tmp_path, check=True)
    for command, status in [("init", 0), ("backfill", 0), ("gate", 1)]:
        assert subprocess.run([EDGEKEEPER, command], cwd=tmp_path, check=False).returncode == status

    # With a queue that stays empty, only the runs that are started here see a change.
    with (
        queue_server(wall_clock) as queue,
        ui(EDGEKEEPER, tmp_path, os.environ | {"EDGEKEEPER_FOLLOW__QUEUE": queue.url}) as server,
    ):
        server.switch_sensor("bucket_changes", on=False)
        checks = server.graphql(CHECKS)["assetNodeOrError"]["assetChecksOrError"]["checks"]
        statuses = {check["name"]: check["executionForLatestMaterialization"]["status"] for check in checks}
        assert statuses.pop("cut_over_gate") == "FAILED"
        assert set(statuses.values()) <= {"SUCCEEDED", "IN_PROGRESS"}  # The hourly jobs may have started.

        page.goto(server.link)
        job, dialog = f"{server.origin}/locations/edgekeeper/jobs/reconcile", page.get_by_role("dialog")

        (tmp_path / "bucket/shops/north/orders/1002.json").unlink()
        page.goto(job)
        page.get_by_role("button", name="Materialize all").click(modifiers=["Shift"])  # The launchpad.
        dialog.get_by_role("button", name="Materialize").click()
        page.get_by_role("button", name="Confirm").click()
        assert orders_once_fewer(page, tmp_path, than=3) == ["1001", "7 (copy)"]

        (tmp_path / "bucket/shops/café & co/orders/7 (copy).json").unlink()
        page.goto(job)
        page.get_by_role("button", name="Materialize all").click()  # A partition backfill.
        dialog.get_by_text("All", exact=True).click()
        dialog.get_by_role("button", name="Launch").click()
        assert orders_once_fewer(page, tmp_path, than=2) == ["1001"]
