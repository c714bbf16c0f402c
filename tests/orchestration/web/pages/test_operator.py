"""An operator's main jobs, done in headless Chromium on the real server, and checked in the databases."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import expect

from orchestration.demo.fleet import ServerKind, SimulatedFleet, plan_fleet
from tests.support.blog import POSTS
from tests.support.command import EDGEKEEPER
from tests.support.ui import ui

pytestmark = pytest.mark.browser

SETTINGS = f'bucket = "bucket"\nprobe.allow = ["127.0.0.0/8"]\nstorage.pending_seconds = 0\n{POSTS}'
MARKUP = "<img src=x onerror=alert(1)>"
AUTOMATIC = """{ repositoriesOrError { ... on RepositoryConnection { nodes {
    schedules { scheduleState { id } } sensors { sensorState { id } }
} } } }"""


class Operator:
    def __init__(self, page, server, folder):
        self.page, self.folder, self.errors = page, folder, []
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and self.errors.append(message))
        page.on("request", lambda request: request.url.startswith(server.origin) or self.errors.append(request))
        page.goto(f"{server.origin}/edgekeeper/")
        page.get_by_label("Token").fill(server.token)
        page.keyboard.press("Enter")

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def launch(self, name, outcome):
        earlier = self.page.url
        self.press(name)
        self.page.wait_for_url(lambda url: url != earlier)
        expect(self.page.locator("#outcome:not([data-running])")).to_contain_text(outcome)
        self.page.wait_for_load_state()

    def write(self, post, title):
        (self.folder / f"bucket/posts/{post}.json").write_text(json.dumps({"title": title}))

    def sql(self, statement, database="core"):
        with closing(sqlite3.connect(self.folder / f".edgekeeper/{database}.sqlite", timeout=30)) as opened, opened:
            return opened.execute(statement).fetchall()

    def titles(self):
        return [title for (title,) in self.sql("SELECT title FROM posts ORDER BY id")]


def stop_automation(server):
    """So that only a button can have done what the test finds done."""
    [found] = server.graphql(AUTOMATIC)["repositoriesOrError"]["nodes"]
    stops = [f'stopRunningSchedule(id: "{each["scheduleState"]["id"]}")' for each in found["schedules"]]
    stops += [f'stopSensor(id: "{each["sensorState"]["id"]}")' for each in found["sensors"]]
    server.graphql("mutation { " + " ".join(f"m{n}: {stop} {{ __typename }}" for n, stop in enumerate(stops)) + " }")
    unfinished = "{ runsOrError(filter: {statuses: [QUEUED, STARTING, STARTED]}) { ... on Runs { results { id } } } }"
    for run in server.graphql(unfinished)["runsOrError"]["results"]:
        server.graphql(f'mutation {{ terminateRun(runId: "{run["id"]}") {{ __typename }} }}')


def migrate(operator):
    page = operator.page
    for post in "abc":
        operator.write(post, "First")
    operator.follow("Migration")
    operator.follow("Repair all…")
    operator.launch("Dry run", "Dry run of all tables: done")
    assert operator.titles() == []
    operator.launch("Repair", "Repair all tables: done")
    assert operator.titles() == ["First"] * 3

    operator.write("a", MARKUP)
    operator.write("b", "Object")
    operator.sql("UPDATE posts SET title = 'Row' WHERE id < 'c'")
    operator.follow("posts")
    operator.launch("Compare now", "Compare posts: done")
    expect(page.locator("#differences")).not_to_contain_text("Row")
    operator.press("Reveal all on this page")
    expect(page.get_by_role("row", name=f"title {MARKUP} Row")).to_be_visible()
    page.get_by_label("Select all on this page").press("Space")
    operator.press("Take the store's side…")
    operator.launch("Settle 2", "Settle posts for the store: done")
    assert operator.titles() == [MARKUP, "Object", "First"]

    operator.follow("Undo…")
    operator.launch("Undo the run", ": done")
    assert operator.titles() == ["Row", "Row", "First"]

    operator.follow("Go to cut-over…")
    operator.launch("Go to cut-over", "The gate is closed")
    assert operator.sql("SELECT phase FROM phases", "ops") == [("r2-only",)]
    operator.follow("Go to dual-write…")
    operator.launch("Go to dual-write", "Put posts in dual-write: done")
    assert operator.sql("SELECT phase FROM phases", "ops") == [("dual-write",)]


def watch(operator, url):
    page = operator.page
    operator.follow("Fleet")
    page.get_by_label("URLs of MCP servers").fill("example.com")
    operator.press("Add to the fleet")
    expect(page.get_by_role("alert")).to_contain_text("URL 1 of 1")
    page.get_by_label("URLs of MCP servers").fill(url)
    operator.launch("Add to the fleet", "Added 1 server")
    operator.follow(url)
    operator.launch("Check now", ": done")
    with page.expect_download() as download:
        operator.follow("Signed envelope")
    assert operator.sql("SELECT envelope FROM attestations", "ops") == [(download.value.path().read_text(),)]
    operator.follow("Review and approve…")
    operator.launch("Approve", ": done")
    operator.launch("Pause", "is paused")
    assert operator.sql("SELECT url, state, health, approved_at > 0 FROM servers", "ops") == [(url, "paused", "up", 1)]

    operator.follow("Report")
    operator.launch("Make it now", ": done")
    expect(page.get_by_role("row", name="No probe job is lost")).to_contain_text("Met")


def test_both_halves_are_run_from_the_pages(page, tmp_path):
    (tmp_path / "edgekeeper.toml").write_text(SETTINGS)
    (tmp_path / "bucket/posts").mkdir(parents=True)
    subprocess.run([EDGEKEEPER, "init"], cwd=tmp_path, check=True)
    with (
        SimulatedFleet(plan_fleet(1, mix={ServerKind.MODERN: 1})) as fleet,
        ui(EDGEKEEPER, tmp_path, os.environ) as server,
    ):
        stop_automation(server)
        operator = Operator(page, server, tmp_path)
        migrate(operator)
        watch(operator, fleet.urls[0])

        page.set_viewport_size({"width": 360, "height": 700})
        for path in ("", "tables", "tables/posts", "servers", "server?id=1", "report"):
            page.goto(f"{server.origin}/edgekeeper/{path}")
            assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert operator.errors == []
