import json
from contextlib import closing

import pytest

from resources.errors import UsageError
from resources.feeds.address import open_feed
from resources.feeds.base import FeedError
from resources.settings import Settings
from tests.support.servers import wait_until


@pytest.fixture
def feed(tmp_path, queue, clock):
    with closing(open_feed(Settings(home=tmp_path, bucket="s3://app", follow={"queue": queue.url}), clock)) as opened:
        yield opened


def test_a_pull_gives_each_key_once_in_either_encoding_and_says_what_waits(queue, feed):
    queue.repeated = 0.3
    queue.notify(*map(str, range(500)))
    sent = len(queue)

    first = feed.pull(300)
    assert (first.count, first.backlog) == (300, sent - 300)
    feed.acknowledge(first)
    feed.acknowledge(rest := feed.pull(1000))

    assert (first.keys | rest.keys, len(queue)) == (set(map(str, range(500))), 0)


def test_what_is_malformed_or_about_another_bucket_is_counted_and_acknowledged(queue, feed):
    keys = [5, None, "", "\ud800", "x" * 1025]
    bodies = ["", "{", "not base64", "W10=", None, '{"a":' * 100_000, '{"object": []}']
    for body in [*bodies, *(json.dumps({"bucket": "app", "object": {"key": key}}) for key in keys)]:
        queue.send(body)
    queue.notify("theirs", bucket="other")
    queue.notify("ours/北京", action="DeleteObject")

    feed.acknowledge(events := feed.pull(100))

    assert (events.keys, events.ignored, len(queue)) == ({"ours/北京"}, 13, 0)


def test_events_come_again_unless_they_are_acknowledged(queue, feed, clock):
    queue.notify("a")
    feed.give_back(feed.pull(10))
    assert (feed.pull(10).keys, feed.pull(10).keys) == ({"a"}, set())
    clock.advance(31_000)
    assert feed.pull(10).keys == {"a"}


@pytest.mark.parametrize(
    ("fault", "error", "said"),
    [
        (403, UsageError, "Queues Edit"),
        (404, UsageError, "queues list"),
        (503, FeedError, "503"),
        ("lose", FeedError, ""),
    ],
)
def test_a_fault_says_what_to_do_or_is_worth_another_try(queue, feed, fault, error, said):
    queue.interfere = lambda route: fault
    with pytest.raises(error, match=said or "did not answer"):
        feed.pull(10)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"bucket": "s3://app"}, "follow.queue"),
        ({"bucket": "s3://app", "follow": {"queue": "changes"}}, "must be queue://"),
        ({"bucket": "s3://app", "follow": {"queue": "queue://1"}}, "CLOUDFLARE_ACCOUNT_ID"),
        ({"bucket": "absent"}, "does not exist"),
        ({}, "KV tells nobody"),
    ],
)
def test_a_feed_that_cannot_be_had_is_explained(tmp_path, clock, given, said):
    with pytest.raises(UsageError, match=said):
        open_feed(Settings(home=tmp_path, folder=tmp_path, **given), clock)


def test_a_watched_folder_tells_of_files_also_in_folders_that_are_moved(settings, clock, tmp_path):
    root, keys, gaps = tmp_path / "bucket", set(), []
    (outside := tmp_path / "outside/deep").mkdir(parents=True)
    (outside / "b.json").touch()

    def has_seen(key):
        keys.update((events := feed.pull(100)).keys)
        gaps.extend([True] * events.has_gap)
        return key in keys

    with closing(open_feed(settings, clock)) as feed:
        (root / "a.json").touch()
        outside.parent.rename(root / "moved")
        wait_until(lambda: has_seen("moved/deep/b.json"), "the moved file", 20)
        assert (keys, gaps) == ({"a.json", "moved/deep/b.json"}, [])

        (root / "moved").rename(tmp_path / "away")
        wait_until(lambda: has_seen("") or gaps, "the gap", 20)
