"""The sensor that writes back where no follower does."""

import dagster as dg

from orchestration.builder import build_definitions
from orchestration.storage.switching import row_changes
from resources.clock import HOUR, MINUTE
from tests.support.blog import POSTS_SQL, Blog


def test_a_run_starts_once_for_each_change_and_again_hourly_for_what_it_left(settings, clock, instance):
    blog, cursors = Blog(settings, clock, POSTS_SQL).fill("a", "b"), [None]
    definitions = build_definitions(blog.services)

    def started(after=MINUTE):
        clock.advance(after)
        result = row_changes(dg.build_sensor_context(instance, cursors[-1], resources=definitions.resources))
        cursors.append(result.cursor)
        return [request.run_config for request in result.run_requests or ()]

    assert not started()
    assert not blog.change_phase("switching").refusal
    assert not started(HOUR - clock() % HOUR)
    blog.sql("UPDATE posts SET title = 'New' WHERE id = 'a'")
    assert (len(started()), len(started())) == (1, 0)
    [config] = started(HOUR)
    assert definitions.resolve_job_def("write_back").execute_in_process(config).success
    assert (blog.objects()["posts/a.json"], started(HOUR)) == ({"title": "New"}, [])
    blog.close()
