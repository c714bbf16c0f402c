"""The job `follow`, and the sensors that start it, list in its place, and finish what it leaves."""

import dagster as dg
import pytest

from assets.storage.follow.follower import Follower
from assets.storage.follow.loop import FollowReport
from assets.storage.state.followers import Heartbeat, store_heartbeat
from jobs.storage.follow import follow
from orchestration.builder import build_definitions
from orchestration.cli.context import run_op
from resources.clock import HOUR, MINUTE
from resources.settings import FollowSettings
from tests.support.blog import POSTS, POSTS_SQL, Blog

BY_BODY = POSTS.replace('"key.id"', '"body.title"')


@pytest.fixture
def blog(settings, clock, queue):
    opened = Blog(
        settings.model_copy(update={"follow": FollowSettings(queue=queue.url)}), clock, POSTS_SQL, toml=BY_BODY
    )
    yield opened.fill("a", "b")
    opened.close()


@pytest.fixture
def tick(blog, instance):
    definitions, cursors = build_definitions(blog.services), {}

    def evaluate(name):
        context = dg.build_sensor_context(
            instance, cursors.get(name), definitions=definitions, resources=definitions.resources
        )
        result = definitions.resolve_sensor_def(name).evaluate_tick(context)
        cursors[name] = result.cursor
        return result

    return evaluate


def beat(blog, **figures):
    store_heartbeat(blog.services, Heartbeat("run", blog.clock(), blog.clock() + HOUR, **figures))


def test_a_run_applies_its_events_and_shows_what_it_met(blog, queue):
    blog.write("c")
    blog.put("posts/bad.json", "[")
    queue.notify("posts/c.json", "posts/bad.json")

    run = run_op(blog.services, follow, {"seconds": 0.2})

    assert (run.result(FollowReport).counts["posts"].inserted, run.failure, len(queue)) == (1, None, 0)
    checks = {each.check_name: each.passed for each in run.execution.get_asset_check_evaluations()}
    assert (checks["count_parity"], checks["nothing_invalid_or_in_conflict"]) == (True, False)


def test_the_sensor_keeps_one_run_going_and_fails_the_check_when_it_is_behind(blog, tick, instance):
    assert len(tick("following").run_requests) == 1
    instance.add_run(dg.DagsterRun("follow", status=dg.DagsterRunStatus.STARTED))
    beat(blog, lag_ms=HOUR, backlog=7)

    result = tick("following")

    observed, checked = result.asset_events
    assert (result.run_requests, observed.metadata["backlog"].value, checked.passed) == ([], 7, False)
    assert not tick("following").asset_events


def test_a_followed_bucket_is_listed_only_for_what_a_key_cannot_decide(blog, tick):
    beat(blog)
    blog.delete("a")
    blog.forget_calls()
    assert "being followed" in tick("bucket_changes").skip_message
    assert not any([tick("unanswered_changes").run_requests, blog.bucket.calls])

    Follower(blog.services, blog.catalogue, "run").step(["posts/a.json"])

    assert len(tick("unanswered_changes").run_requests) == 1
    blog.reconcile()
    blog.clock.advance(MINUTE)
    assert not tick("unanswered_changes").run_requests


def test_listing_slows_with_its_price_and_leaves_out_a_table_that_is_cut_over(blog, tick):
    blog.bucket.traits = blog.bucket.traits._replace(bills_listings=True)
    for number in range(99):  # A folder gives a page for each of its own.
        blog.put(f"posts/{number}/image.png", settled=False)
    blog.forget_calls()
    for _ in range(12):
        tick("bucket_changes")
        blog.clock.advance(5 * MINUTE)
    assert blog.bucket.calls["list"] == 3

    blog.set_phase("cut-over")
    tick("bucket_changes")
    assert blog.bucket.calls["list"] == 3
