"""The pages in this process, with a launcher that runs each job to its end before it answers."""

import html
import re

from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from orchestration.launch import run_job
from orchestration.web.guard import RequestGuard
from orchestration.web.pages.app import WithPages
from orchestration.web.pages.launching import ACTION_TAG


class InProcessLauncher:
    check_keys = ()

    def __init__(self, services):
        self.services, self.launched = services, []

    def launch(self, launch):
        self.launched.append(launch)
        options = {"run_config": launch.run_config, "tags": {**launch.tags, ACTION_TAG: launch.title}}
        return run_job(self.services, launch.job, may_fail=True, asset_selection=launch.assets, **options).run_id


class Pages:
    def __init__(self, services, instance):
        self.launcher = InProcessLauncher(services)
        app = RequestGuard(WithPages(PlainTextResponse("Dagster"), services, instance, self.launcher), None)
        self.client = TestClient(app, base_url="http://127.0.0.1/edgekeeper/")

    def html(self, path, status=200, **query):
        reply = self.client.get(path, params=query or None)
        assert reply.status_code == status, reply.text
        return reply.text

    def text(self, path, status=200, **query):
        return text_of(self.html(path, status, **query))

    def post(self, path, status=200, **fields):
        pairs = [
            (name, one) for name, value in fields.items() for one in ([value] if isinstance(value, str) else value)
        ]
        reply = self.client.post(path, json=pairs)
        assert reply.status_code == status, reply.text
        return reply

    def press(self, action, **fields):
        """Returns the id of the run."""
        return self.post(f"actions/{action}", **fields).json()["run_id"]


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def values_of(page, attribute):
    """`attribute` is what comes before the value's opening quote."""
    return [html.unescape(value) for value in re.findall(f'{attribute}"([^"]*)"', page)]
