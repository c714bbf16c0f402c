import tomllib

import pytest

from assets.storage.follow.queue_setup import try_queue
from assets.storage.load import load_catalogue
from resources.errors import EdgekeeperError
from resources.settings import Settings
from tests.support.blog import COMMENTS, POSTS
from tests.support.queue import ALL_ACTIONS

CREATE = "wrangler r2 bucket notification create app --queue changes"


@pytest.fixture
def diagnose(tmp_path, queue):
    def run(address=queue.url):
        settings = Settings(
            home=tmp_path, bucket="s3://app", follow={"queue": address}, **tomllib.loads(POSTS + COMMENTS)
        )
        try:
            return try_queue(settings, load_catalogue(settings)).splitlines()
        except EdgekeeperError as error:
            return ["failed", *str(error).splitlines()]

    return run


def test_rules_that_cover_every_source_pass_and_no_event_is_taken(queue, diagnose):
    queue.rules["changes"] = [{"actions": ALL_ACTIONS, "suffix": ".json"}]
    assert diagnose() == ["changes can be read, and gets the events of every source."]
    assert not queue.requests["pull"]


def test_just_the_missing_commands_are_printed(queue, diagnose):
    queue.consumers, queue.rules["changes"] = [], [{"actions": ALL_ACTIONS[:3], "prefix": "posts/"}]
    assert diagnose() == [
        "failed",
        "changes would miss changes. Run:",
        "wrangler queues consumer http add changes --message-retries 100",
        f"{CREATE} --event-type object-create --event-type object-delete --prefix comments/",
        f"{CREATE} --event-type object-delete --prefix posts/",
    ]


def test_the_apps_own_rule_and_consumer_are_named(queue, diagnose):
    queue.rules = {"thumbnails": [{"actions": ALL_ACTIONS, "prefix": "posts/", "suffix": ".png"}]}
    assert "the one for thumbnails on posts/*.png" in diagnose()[1]
    queue.consumers = ["worker"]
    assert "A Worker consumes changes" in diagnose()[1]


def test_with_no_queue_all_commands_are_printed(diagnose):
    assert [line.split()[1:3] for line in diagnose(None)[1:]] == [["queues", "create"], ["queues", "consumer"]] + [
        ["r2", "bucket"]
    ] * 2
