import threading
from contextlib import closing

import pytest

from assets.storage.actions.undo import undo
from assets.storage.apply.lease import LeaseTakenError, writer_lease
from assets.storage.follow.follower import Follower
from assets.storage.follow.lag import follow_status, keeps_up
from assets.storage.follow.loop import FollowLoop
from assets.storage.follow.throttle import Throttle
from assets.storage.state.verdicts import read_parities
from resources.clock import HOUR, MINUTE
from resources.errors import DatabaseError, StoreError
from resources.feeds.address import open_feed
from resources.settings import FollowSettings
from tests.support.blog import COMMENTS, POSTS, POSTS_SQL, comments_sql
from tests.support.migration import ADA, BEN
from tests.support.servers import wait_until

BY_BODY = POSTS.replace('"key.id"', '"body.title"')


def following(app):
    return Follower(app.services, app.catalogue, "following")


def fail(statements):
    raise DatabaseError("D1 is down.")


@pytest.fixture
def start(settings, open_blog, queue, clock):
    """A blog with two posts, and the loop that follows its queue."""
    settings = settings.model_copy(update={"follow": FollowSettings(queue=queue.url)})
    with closing(open_feed(settings, clock)) as feed:

        def make(toml=POSTS):
            blog = open_blog(settings, POSTS_SQL, toml=toml).fill("a", "b")
            return blog, FollowLoop(following(blog), feed)

        yield make


def test_a_batch_of_inserts_updates_and_deletes_costs_two_requests(blog):
    follower = following(blog.fill(*range(1100)))
    follower.step(["posts/0.json"], keeps_lease=True)
    blog.write(1, "new", title="Edited")
    blog.delete(*range(2, 20))
    follower.writer()
    blog.forget_calls()

    follower.step([f"posts/{each}.json" for each in (*range(20), "new")])

    assert vars(follower.counts["posts"]) == {"inserted": 1, "updated": 1, "deleted": 18, "cascaded": 0}
    assert len(blog.databases["core"].requests) == 2


def test_a_key_that_no_table_reads_costs_nothing(blog):
    blog.forget_calls()
    assert following(blog).step(["images/1.png"]) is None
    assert not any([blog.bucket.calls, blog.databases["core"].requests, blog.databases["ops"].requests])


def test_an_orphan_waits_for_its_parent_without_being_tried_meanwhile(new_blog):
    blog = new_blog(POSTS_SQL, comments_sql(), toml=POSTS + COMMENTS).fill("other")
    follower = following(blog)
    blog.put("comments/1.json", {"post": "a"})
    assert follower.step(["comments/1.json"]).tables["comments"].parity.outcomes["invalid"] == 1
    blog.write("a")
    assert follower.step() is None

    follower.step(["posts/a.json"])

    assert not follower.step().tables["comments"].parity.outcomes["invalid"]
    assert (blog.column("comments", "id"), len(follower.revisits)) == (["1"], 0)


def test_in_dual_write_a_missing_second_write_is_repaired_after_its_minute(blog):
    blog.fill("a").set_phase("dual-write")
    follower = following(blog)
    blog.put("posts/b.json", {"title": "B"}, settled=False)
    follower.step(["posts/b.json"])
    blog.clock.advance(59_000)
    assert (follower.step(), set(blog.titles())) == (None, {"a"})

    blog.clock.advance(2000)
    follower.step()

    assert set(blog.titles()) == {"a", "b"}


def test_in_switching_a_change_does_not_wait(blog):
    blog.fill("a", "b").change_phase("switching")
    blog.put("posts/c.json", {"title": "C"}, settled=False)
    blog.delete("a")

    following(blog).step(["posts/a.json", "posts/c.json"])

    assert set(blog.titles()) == {"b", "c"}


def test_an_unreadable_object_is_tried_a_few_times_and_stays_on_record(blog):
    follower = following(blog.fill("a"))
    blog.bucket.broken = {"posts/a.json": StoreError("InternalError")}
    follower.step(["posts/a.json"])
    tries = 0
    for _ in range(20):
        blog.clock.advance(MINUTE)
        tries += bool(follower.step())

    assert (tries, follower.reports["posts"].parity.holds) == (8, False)


def test_the_last_object_of_an_account_leaves_its_other_rows_to_a_full_run(migration):
    for key in (f"{ADA}articles/a.json", f"{BEN}articles/a.json", f"{BEN}settings.json"):
        migration.put(key, {})
    migration.backfill()
    follower = following(migration)

    def pending_after_removing(key):
        migration.remove(key)
        follower.step([key])
        return read_parities(migration.services, [migration.catalogue.table("invites")])[0].outcomes["pending"]

    assert [pending_after_removing(f"{owner}articles/a.json") for owner in (BEN, ADA)] == [0, 1]


def test_it_gives_way_to_another_writer_and_waits_for_none(blog):
    follower = following(blog.fill("a"))
    follower.step(["posts/a.json"], keeps_lease=True)
    (other := threading.Thread(target=blog.reconcile)).start()

    wait_until(lambda: follower.step(["posts/a.json"], keeps_lease=True) and follower.is_in_the_way, "a request", 20)
    follower.release()
    other.join()

    with writer_lease(blog.services, blog.catalogue.tables, "an undo"), pytest.raises(LeaseTakenError, match="an undo"):
        follower.step(["posts/a.json"])


def test_events_are_acknowledged_only_once_they_are_applied(start, queue):
    blog, loop = start()
    blog.write("c")
    queue.notify("posts/c.json")
    blog.databases["core"].before = fail
    blog.clock.advance(HOUR)

    loop.turn()
    assert (len(queue), loop.report().failure) == (1, "D1 is down.")
    assert keeps_up(blog.services).description == "It is 3,600 s behind, with a backlog of 1. D1 is down."

    blog.stop_watching()
    wait_until(lambda: loop.turn() is None or not len(queue), "the retry", 20)
    assert ("c" in blog.titles(), loop.report().failure, queue.requests["pull"]) == (True, None, 1)


def test_repeated_late_and_unacknowledged_events_end_in_the_same_rows(start, queue):
    blog, loop = start()
    queue.repeated = queue.delayed = 0.3
    queue.interfere = lambda route: "lose" if route == "ack" and queue.requests[route] == 2 else None
    for number in range(6):
        blog.write(number % 2, number, title=f"Edit {number}")
        blog.delete(number - 3)
        queue.notify(*(f"posts/{each}.json" for each in (number % 2, number, number - 3)))
        loop.turn()
    wait_until(lambda: loop.turn() is None or not len(queue), "the queue to empty", 20)
    loop.follower.release()

    assert not blog.findings()


def test_what_a_key_cannot_decide_is_reconciled(start, queue):
    blog, loop = start(BY_BODY)
    blog.delete("a")
    queue.notify("posts/a.json", action="DeleteObject")

    loop.turn()

    assert list(blog.titles()) == ["Post b"]


def test_an_idle_follower_asks_only_the_queue(start):
    blog, loop = start()
    blog.forget_calls()
    for _ in range(6):
        loop.turn()
        blog.clock.advance(10 * MINUTE)

    assert not any([blog.bucket.calls, blog.databases["core"].requests])


def test_the_check_fails_once_nothing_has_followed_for_too_long(start):
    blog, loop = start()
    assert (follow_status(blog.services)["state"], keeps_up(blog.services).passed) == ("never started", False)
    loop.turn()
    assert (follow_status(blog.services)["state"], keeps_up(blog.services).passed) == ("following", True)

    blog.clock.advance(11 * MINUTE)

    assert (follow_status(blog.services)["state"], keeps_up(blog.services).passed) == ("silent", False)


@pytest.mark.parametrize("costs", [[2], [2] * 25 + [7], [11], [1, 1, 9]])
def test_the_throttle_leaves_a_quarter_of_storages_requests(costs):
    throttle, now, spent = Throttle(600), 0.0, []
    while now < 1800:
        throttle.spend(cost := costs[len(spent) % len(costs)], now)
        spent.append((now, cost))
        now = max(now + 0.1, throttle.next_at)

    steady = [sum(cost for at, cost in spent if start <= at < start + 300) for start in range(300, 1500, 10)]
    assert 260 < min(steady) <= max(steady) <= 300


def test_undo_can_leave_the_earlier_changes_of_a_long_run(blog):
    follower = following(blog.fill("a"))
    for title in ("Good", "Bad", "Worse"):
        blog.write("a", title=title)
        follower.step(["posts/a.json"])

    undo(blog.services, blog.catalogue, "following", "undoing", since=blog.clock() - 3 * MINUTE)

    assert blog.titles() == {"a": "Good"}
