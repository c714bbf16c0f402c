"""Headless Chromium against the real server."""

import json
import os
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.command import EDGEKEEPER
from tests.support.servers import http_server
from tests.support.ui import launching, ui

pytestmark = pytest.mark.browser

JOB = "housekeeping"
# What a page can make a browser send to another origin. Resolves to whether the WebSocket opened.
OTHER_PAGE = """async ({graphql, inUrl, body}) => {
    const loaded = (tag, properties) => new Promise(done => document.body.append(
        Object.assign(document.createElement(tag), {onload: done, onerror: done}, properties)));
    const post = (type, mode) => fetch(
        graphql, {method: "POST", body, mode, credentials: "include", headers: {"Content-Type": type}}).catch(() => {});
    await loaded("img", {src: inUrl});
    await post("text/plain;application/json", "no-cors");
    await post("application/json", "cors");
    await loaded("iframe", {src: new URL("/runs", graphql), name: "framed"});
    return new Promise(done => Object.assign(
        new WebSocket(graphql.replace("http", "ws"), "graphql-ws"),
        {onopen: () => done(true), onerror: () => done(false)}));
}"""


def visit_another_origin(page, server):
    """Another port of the same host, which is the hardest case: the browser sends our cookie along."""
    graphql = f"{server.origin}/graphql"
    in_url = f"{graphql}?{urlencode({'query': launching(JOB)})}"
    html = f'<form method="post" action="{in_url}"><button>Post</button></form><a href="{in_url}">Link</a>'
    with http_server(lambda *request: (200, {"Content-Type": "text/html"}, html.encode())) as other:
        page.goto(other)
        body = json.dumps({"query": launching(JOB)})
        assert page.evaluate(OTHER_PAGE, {"graphql": graphql, "inUrl": in_url, "body": body}) is False
        assert page.frame("framed").url.startswith("chrome-error:")
        page.get_by_text("Post").click()
        expect(page.get_by_text("came from another site")).to_be_visible()
        page.goto(other)
        page.get_by_text("Link").click()
        expect(page.get_by_text("Send GraphQL in the body")).to_be_visible()
    assert server.runs(JOB) == []


def test_the_ui_works_behind_the_login_and_another_origin_launches_nothing(page, tmp_path):
    with ui(EDGEKEEPER, tmp_path, os.environ) as server:
        job_page = f"{server.origin}/locations/edgekeeper/jobs/{JOB}/playground"
        page.goto(job_page)
        page.get_by_label("Token").fill(server.token)
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url(job_page)
        visit_another_origin(page, server)

        refused, frames = [], []
        page.on("response", lambda reply: reply.status >= 400 and refused.append(reply.url))
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
        page.goto(job_page)
        page.get_by_role("button", name="Launch Run").click()
        expect(page.get_by_text("RUN_SUCCESS")).to_be_visible()
        assert any("RunSuccessEvent" in frame for frame in frames)
        assert refused == []


def test_without_a_login_another_origin_launches_nothing_either(page, tmp_path):
    with ui(EDGEKEEPER, tmp_path, os.environ | {"EDGEKEEPER_UI__LOGIN": "false"}) as server:
        assert (server.link, server.token) == (server.origin, None)
        page.goto(f"{server.link}/jobs")
        expect(page.get_by_role("link", name=JOB)).to_be_visible()
        visit_another_origin(page, server)
