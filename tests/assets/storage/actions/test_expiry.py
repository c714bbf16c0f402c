"""Rows that expire by a column."""

import pytest

from assets.storage.actions.expire import expire_storage
from resources.clock import DAY, HOUR
from tests.support.blog import POSTS


@pytest.fixture(params=["ms", "s", "sqlite"])
def pastes(request, new_blog, clock):
    """Thirty that last an hour, one that lasts a week, and two that never expire."""
    ends = f'expires = "ends"\ncolumns.ends = {{ from = "body.ends", type = "time", stored = "{request.param}" }}'
    blog = new_blog("CREATE TABLE posts (id TEXT PRIMARY KEY, title TEXT, ends)", toml=POSTS + ends)
    times = {f"short{n}": clock() + HOUR for n in range(30)} | {"week": clock() + 7 * DAY, "zero": 0, "none": None}
    for name, time in (times | {"over": clock() - HOUR}).items():
        blog.put(f"posts/{name}.json", {"ends": time}, settled=False)
    assert blog.sync(mode="backfill").counts.inserted == 33
    return blog


def test_expired_rows_go_past_the_brake_and_are_no_drift(pastes, clock):
    pastes.set_phase("dual-write")
    pastes.reconcile()
    clock.advance(2 * HOUR)
    assert pastes.sync(mode="check").parity.holds
    report = pastes.sync(run_id="run")
    assert (report.counts.deleted, report.objection, set(pastes.titles())) == (30, None, {"week", "zero", "none"})
    assert pastes.sql("SELECT count(*) FROM repairs", "ops").scalar() == 0
    assert (pastes.undo("run").left, len(pastes.titles())) == (0, 33)


def test_a_row_whose_life_the_app_extended_stays(pastes, clock):
    pastes.set_phase("dual-write")
    pastes.sql("UPDATE posts SET ends = NULL WHERE id = 'short0'")
    clock.advance(2 * HOUR)
    assert (pastes.sync().parity.holds, "short0" in pastes.titles()) == (True, True)


def test_after_cut_over_housekeeping_goes_by_the_rows_own_time(pastes, clock):
    pastes.set_phase("cut-over")
    pastes.sql("UPDATE posts SET ends = (SELECT ends FROM posts WHERE id = 'short0') WHERE id = 'week'")
    pastes.sql("INSERT INTO posts SELECT 'new', title, ends FROM posts WHERE id = 'short0'")
    clock.advance(2 * HOUR)
    assert expire_storage(pastes.services, pastes.catalogue, "housekeeping")[0]["posts"] == 32
    assert pastes.sync().parity.outcomes.keys() == {"same", "expected"}
    assert set(pastes.titles()) == {"zero", "none"}
