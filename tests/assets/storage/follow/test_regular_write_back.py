import pytest

from assets.storage.follow.follower import Follower
from assets.storage.follow.regular_write_back import RegularWriteBack
from assets.storage.follow.row_changes import pause_ms
from assets.storage.state.differences import read_differences
from assets.storage.state.verdicts import read_parities
from resources.clock import MINUTE
from resources.errors import StoreError
from tests.support.blog import POSTS, POSTS_SQL


class Switching:
    def __init__(self, blog):
        assert not blog.change_phase("switching").refusal
        self.blog, self.follower = blog, Follower(blog.services, blog.catalogue, "following")
        self.chore = RegularWriteBack(self.follower)
        self.after(0)

    def after(self, minutes):
        """Returns the titles in the bucket."""
        self.blog.clock.advance(round(minutes * MINUTE))
        self.blog.forget_calls()
        self.chore.run_if_due()
        self.follower.release()
        self.calls = set(+self.blog.bucket.calls)
        return {key[6:-5]: post["title"] for key, post in self.blog.objects().items()}


@pytest.fixture
def switching(blog):
    return Switching(blog.fill("a", "b", "c"))


def test_each_minutes_changes_reach_their_objects_with_no_listing(blog, switching):
    blog.sql("UPDATE posts SET id = replace(id, 'b', 'd'), title = 'New' WHERE id < 'c'")

    assert switching.after(0.5) == {"a": "Post a", "b": "Post b", "c": "Post c"}
    assert switching.after(0.5) == {"a": "New", "c": "Post c", "d": "New"}
    assert "list" not in switching.calls
    switching.after(1)
    assert (switching.calls, switching.chore.failure) == (set(), None)
    assert blog.sync().parity.outcomes == {"same": 3}


def test_a_row_that_came_and_went_between_two_looks_is_found_by_a_listing(blog, switching):
    blog.write("d")
    switching.follower.step(["posts/d.json"])
    blog.sql("DELETE FROM posts WHERE id = 'd'")

    assert switching.after(1).keys() == {"a", "b", "c"}
    assert "list" in switching.calls


def test_a_row_that_the_app_sets_back_after_it_was_followed_is_written_back(blog, switching):
    blog.write("a", title="Followed")
    switching.follower.step(["posts/a.json"])
    blog.sql("UPDATE posts SET title = 'Post a' WHERE id = 'a'")

    assert switching.after(1)["a"] == "Post a"


def test_rows_whose_key_does_not_name_their_object_are_written_back_too(new_blog):
    toml = POSTS.replace('key = ["id"]', 'key = ["title"]')
    blog = new_blog("CREATE TABLE posts (id TEXT, title TEXT PRIMARY KEY)", toml=toml).fill("a", "b")
    switching = Switching(blog)
    blog.sql("UPDATE posts SET id = 'c', title = 'New' WHERE id = 'a'")

    assert switching.after(1) == {"b": "Post b", "c": "New"}


def test_a_write_that_failed_is_told_of_and_tried_again(blog, switching):
    def refuse(call, keys):
        if call == "put":
            raise StoreError("The bucket is down.")

    blog.sql("UPDATE posts SET title = 'New' WHERE id = 'a'")
    before, blog.bucket.before = blog.bucket.before, refuse
    assert switching.after(1)["a"] == "Post a"
    assert "The bucket is down" in switching.chore.failure
    blog.bucket.before = before

    assert (switching.after(1)["a"], switching.chore.failure) == ("New", None)


def test_the_brake_keeps_the_objects_of_an_emptied_table_until_a_person_confirms(new_blog):
    blog = new_blog(POSTS_SQL).fill("a", "b")
    switching = Switching(blog)
    blog.sql("DELETE FROM posts")

    for _ in range(2):
        assert len(switching.after(5)) == 2
        assert "--confirm posts=2" in switching.chore.failure
    blog.write_back(confirm={"posts": 2})
    assert (switching.after(5), switching.chore.failure) == ({}, None)


def test_a_conflict_is_listed_at_once_and_counted_once(blog, switching):
    def shown():
        [parity] = read_parities(blog.services, blog.catalogue.tables)
        return parity.outcomes["conflict"], [each.key for each in read_differences(blog.services, parity)]

    blog.sql("UPDATE posts SET title = 'In D1' WHERE id = 'a'")
    blog.write("a", title="In R2")
    assert (switching.after(1)["a"], shown()) == ("In R2", (1, [("a",)]))
    [found] = blog.sync().comparison.findings
    assert (switching.after(1)["a"], shown()) == ("In R2", (1, [("a",)]))

    blog.settle("d1", found.conflict)
    assert (switching.after(1)["a"], shown()) == ("In D1", (0, []))


def test_no_other_phase_is_written_back(blog, switching):
    blog.set_phase("cut-over")
    blog.sql("DELETE FROM posts WHERE id = 'a'")

    assert "a" in switching.after(1)


@pytest.mark.parametrize(("rows", "requests", "minutes"), [(200_000, 8, 1), (1_000_000, 8, 4), (1000, 80, 10)])
def test_it_slows_for_the_price_of_rows_and_for_the_request_budget(blog, rows, requests, minutes):
    assert pause_ms(blog.services, rows, requests) == minutes * MINUTE
