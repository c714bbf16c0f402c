"""Dagster's own screens in headless Chromium: the launchpad, a run's log, and an asset's page."""

import os
import re

import pytest
from playwright.sync_api import expect

from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from tests.support.command import EDGEKEEPER
from tests.support.servers import wait_until
from tests.support.ui import ui

pytestmark = pytest.mark.browser

SCOPE = "users/000777.signinid/"
CLOSE_AGAIN = """mutation { launchRunReexecution(executionParams: {
    selector: {repositoryLocationName: "edgekeeper", repositoryName: "__repository__", jobName: "check_server"},
    runConfigData: {ops: {plan_check: {config: {url: "URL"}}}}, stepKeys: ["close_round"],
    executionMetadata: {parentRunId: "PARENT", rootRunId: "PARENT"}
}) { ... on LaunchRunSuccess { run { id } } } }"""


def launch(page, server, job, config):
    """Types the configuration into the launchpad, and returns the run's id."""
    page.goto(f"{server.origin}/locations/edgekeeper/jobs/{job}/playground")
    editor = page.locator(".CodeMirror").first
    editor.click()
    editor.evaluate("(element, text) => element.CodeMirror.setValue(text)", f"ops: {config}")
    expect(page.get_by_text("No errors")).to_be_visible()
    page.get_by_role("button", name="Launch Run").click()
    page.wait_for_url(re.compile("/runs/"))
    return page.url.split("/runs/")[1][:36]


def test_an_operator_checks_a_server_and_previews_an_erasure(edgekeeper, page, tmp_path):
    (tmp_path / "edgekeeper.toml").write_text('bucket = "bucket"\n[probe]\nallow = ["127.0.0.0/8"]\n')
    (tmp_path / "bucket" / SCOPE).mkdir(parents=True)
    (tmp_path / "bucket" / SCOPE / "CONFIG.json").write_text("{}")
    page.set_viewport_size({"width": 1400, "height": 1600})
    with SimulatedFleet(plan_fleet(1, mix={ServerKind.MODERN: 1})) as fleet:
        (url,) = fleet.urls
        edgekeeper("init")
        (tmp_path / "list.txt").write_text(url)
        edgekeeper("servers", "import", "list.txt")  # Not due, so no scheduled round takes it first.
        with ui(EDGEKEEPER, tmp_path, os.environ) as server:
            page.goto(server.link)
            checked = launch(page, server, "check_server", f"{{plan_check: {{config: {{url: '{url}'}}}}}}")
            expect(page.get_by_text(f"Checked {url}: up")).to_be_visible()

            wait_until(lambda: server.runs("check_server") == ["SUCCESS"], "the run to end")
            again = server.graphql(CLOSE_AGAIN.replace("URL", url).replace("PARENT", checked))["launchRunReexecution"]
            page.goto(f"{server.origin}/runs/{again['run']['id']}")
            expect(page.get_by_text(f"Checked {url}: up")).to_be_visible()

            launch(page, server, "pause_server", "{pause: {config: {url: 'https://b.example/mcp'}}}")
            expect(page.get_by_text("Add it with the job `add_servers`.").last).to_be_visible()
            expect(page.get_by_text("Stack Trace")).to_have_count(0)

            launch(page, server, "erase", f"{{erase_account: {{config: {{account: '{SCOPE}'}}}}}}")
            expect(page.get_by_text("A preview: 1 object would go.")).to_be_visible()

            page.goto(f"{server.origin}/assets/d1/ops/servers")
            page.get_by_role("link", name="See the servers").click()
            expect(page.get_by_role("link", name=url)).to_be_visible()
    stored = [file for file in (tmp_path / ".edgekeeper/dagster").rglob("*") if file.is_file()]
    assert [file.name for file in stored if b"signinid" in file.read_bytes()] == []
