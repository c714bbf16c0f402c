"""Phases, the gate, the lease, the brake and undo."""

import subprocess
import sys

import pytest

from assets.storage.actions.gate import try_gate
from assets.storage.actions.init import initialise
from assets.storage.actions.phase import change_phase
from assets.storage.actions.undo import undo
from assets.storage.apply.lease import writer_lease
from assets.storage.catalogue import Phase
from assets.storage.changes import Counts
from assets.storage.state.phases import read_phases
from resources.clock import DAY, HOUR, MINUTE
from resources.errors import EdgekeeperError, UsageError
from resources.services import Services
from resources.settings import Settings
from tests.support.migration import ADA, BEN, Migration, article, once, sending


@pytest.fixture
def settings(settings):
    return Settings(**settings.model_dump() | {"storage": {"lease_wait_seconds": 0}})


@pytest.fixture
def m(migration):
    migration.clock.ms = migration.clock() // DAY * DAY + 10 * HOUR
    migration.put(f"{ADA}articles/a.json", article())
    migration.put("invites/A", {"owner": ADA, "ts": 1})
    migration.backfill(run_id="first")
    return migration


def gate(m, table="invites"):
    return try_gate(m.services, m.catalogue, m.catalogue.select([table]), "gate").gates[0]


def change(m, table, phase, force=False):
    return change_phase(m.services, m.catalogue, m.catalogue.select([table]), Phase(phase), force=force, run_id="x")


def phase(m, table):
    return read_phases(m.services, [m.catalogue.table(table)])[table].phase


def pass_days(m, days, compare=True):
    for _ in range(days):
        if compare:
            m.reconcile("invites")
        m.clock.advance(DAY)


def test_another_bucket_has_no_phase_so_nothing_is_written(m, settings, tmp_path):
    (tmp_path / "empty").mkdir()
    other = Migration(settings.model_copy(update={"bucket": "empty"}), m.clock)
    with pytest.raises(EdgekeeperError, match="for another bucket"):
        other.reconcile(confirm={"articles": 9})
    assert (phase(other, "articles"), other.outcomes("articles"), other.app_writes()) == (Phase.NONE, {"extra": 1}, [])
    assert phase(m, "articles") is Phase.R2_ONLY


def test_init_changes_no_phase_of_a_table_that_exists(m):
    m.set_phase("dual-write")
    m.sql("DROP TABLE shares")
    assert "shares" not in m.backfill().tables
    assert [table.name for table in initialise(m.services, m.catalogue).withheld] == ["shares"]
    assert [table.name for table in initialise(m.services, m.catalogue, create_on_d1=True).created] == ["shares"]
    assert (phase(m, "shares"), phase(m, "articles")) == (Phase.R2_ONLY, Phase.DUAL_WRITE)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("code TEXT PRIMARY KEY, owner TEXT", "lacks the columns name, ts"),
        ("code TEXT, owner TEXT, name TEXT, ts INTEGER", r"needs the primary key \(code\)"),
        ("code TEXT PRIMARY KEY, owner TEXT, name TEXT, ts INTEGER, more TEXT NOT NULL", "requires a column more"),
        ("code INTEGER PRIMARY KEY, owner TEXT, name TEXT, ts INTEGER", "has code as INTEGER"),
    ],
)
def test_a_table_with_other_columns_stops_the_run_before_it_writes(either_migration, columns, cause):
    either_migration.put(f"{ADA}articles/a.json", article())
    either_migration.sql("DROP TABLE invites")
    either_migration.sql(f"CREATE TABLE invites ({columns})")
    with pytest.raises(UsageError, match=f"invites in database core {cause}"):
        either_migration.backfill()
    assert either_migration.app_writes() == []


def test_a_moved_table_needs_seven_clean_days(m):
    assert "its phase is r2-only" in gate(m).blockers[0]
    change(m, "invites", "dual-write")
    opens = m.clock() + 7 * DAY
    pass_days(m, 6)
    change(m, "invites", "dual-write")  # Saying it again starts nothing anew.
    assert (gate(m).blockers, gate(m).earliest) == (["6 of 7 clean days of dual-write"], opens)
    assert "gate is closed" in change(m, "all", "cut-over").refusal
    assert phase(m, "articles") is Phase.R2_ONLY
    m.clock.advance(DAY)
    assert change(m, "invites", "cut-over").changed == ["invites"]


def test_a_repair_or_a_day_without_a_comparison_starts_the_count_again(m):
    change(m, "invites", "dual-write")
    pass_days(m, 8)
    m.put("invites/B", {"owner": ADA, "ts": 1})
    assert gate(m).blockers == ["out of parity: 1 missing"]
    m.reconcile()
    assert (gate(m).blockers[0][:6], gate(m).earliest) == ("0 of 7", m.clock() + 7 * DAY)
    pass_days(m, 8)
    assert gate(m).is_open
    pass_days(m, 2, compare=False)
    assert gate(m).blockers[0].startswith("1 of 7")


def test_the_gate_trusts_no_cache_and_no_conflict(m):
    m.sql("UPDATE invites SET owner = 'users/anon-bb/'")
    m.outcomes("invites")
    m.forget_calls()
    assert (gate(m).blockers[0], m.bucket.fetched) == ("1 conflict to settle", ["invites/A"])


def test_going_back_needs_force_and_lists_what_only_d1_has(m):
    change(m, "P1", "cut-over", force=True)
    m.insert("invites", code="NEW", owner=ADA, ts=2)
    m.insert("refhits", fingerprint="203.0.113.9", ts=m.clock(), owner=ADA)
    refused = change(m, "P1", "dual-write")
    assert ("--force" in refused.refusal, phase(m, "invites")) == (True, Phase.CUT_OVER)
    forced = change(m, "P1", "dual-write", force=True)
    assert (forced.only_in_d1["invites"], forced.only_in_d1["refhits"]) == (["NEW"], [f"***, {m.clock()}"])
    assert phase(m, "invites") is Phase.DUAL_WRITE


def test_one_writer_for_each_shard(either_migration):
    m = either_migration
    m.services.settings = m.services.settings.model_copy(
        update={"storage": m.services.settings.storage.model_copy(update={"lease_wait_seconds": 0})}
    )
    with writer_lease(m.services, m.catalogue.select(["articles"]), "a test", ["a"]):
        for blocked in (m.backfill, lambda: change(m, "all", "dual-write")):
            with pytest.raises(EdgekeeperError, match="articles is being written by a test"):
                blocked()
        m.backfill("articles", shards=["b"])
        m.backfill("invites")
        m.run("check")
    assert m.backfill().tables
    assert m.sql("SELECT * FROM leases", "ops").rows == []


def test_a_run_that_lost_its_lease_writes_no_more(m):
    m.put(f"{ADA}articles/b.json", article())

    def stall_while_another_takes_over():
        m.clock.advance(10 * MINUTE)
        m.set_phase("dual-write", "articles")

    m.bucket.before = once(stall_while_another_takes_over, lambda call, keys: call == "get")
    with pytest.raises(EdgekeeperError, match="another writer took over"):
        m.backfill()
    assert m.column("articles", "stem") == ["a"]


def test_the_lease_of_a_killed_process_is_not_waited_for(m, settings):
    program = """
import os, signal
from assets.storage.apply.lease import writer_lease
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.services import Services
from resources.settings import load_settings
with writer_lease(Services(load_settings()), VOICEDROP.tables, "a doomed run"):
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program], env=settings.handed_down()).returncode == -9
    assert m.sql("SELECT DISTINCT purpose FROM leases", "ops").rows == [("a doomed run",)]
    with Services(settings) as now, writer_lease(now, m.catalogue.tables, "the next run"):
        assert m.sql("SELECT DISTINCT purpose FROM leases", "ops").rows == [("the next run",)]


@pytest.mark.parametrize(
    ("rows", "lost", "is_braked"), [(30, 10, False), (30, 11, True), (240, 12, False), (2, 2, True)]
)
def test_the_brake(migration, rows, lost, is_braked):
    keys = [f"{ADA}VoiceDrop-{number}.m4a" for number in range(rows)]
    for key in keys:
        migration.put(key, settled=False)
    migration.backfill("recordings")
    migration.remove(*keys[:lost])
    migration.put(f"{ADA}articles/a.json", article())
    report = migration.reconcile("recordings", "articles", confirm={"recordings": lost - 1})
    assert len(migration.rows("recordings")) == (rows if is_braked else rows - lost)
    assert report.tables["articles"].counts.inserted == 1
    if is_braked:
        assert f"--confirm recordings={lost}" in report.tables["recordings"].objection
        migration.reconcile("recordings", confirm={"recordings": lost})
        assert len(migration.rows("recordings")) == rows - lost


def drift_and_reconcile(m):
    for stem in "bcde":
        m.put(f"{ADA}articles/{stem}.json", article())
    m.put(f"{BEN}articles/f.json", article())
    m.backfill()
    before = m.rows("articles"), m.rows("invites")
    m.put(f"{ADA}articles/b.json", article("edited"))
    m.put(f"{ADA}articles/new.json", article())
    m.put("invites/A", {"owner": ADA, "ts": 2})
    m.remove(f"{ADA}articles/c.json")
    return before


def test_undo_restores_the_rows_and_can_itself_be_undone(either_migration):
    m = either_migration
    m.put("invites/A", {"owner": ADA, "ts": 1})
    before = drift_and_reconcile(m)
    m.reconcile(run_id="run")
    after = m.rows("articles"), m.rows("invites")
    assert undo(m.services, m.catalogue, "run", "undo").tables["articles"].counts == Counts(1, 1, 1)
    assert (m.rows("articles"), m.rows("invites")) == before != after
    again = undo(m.services, m.catalogue, "run", "again")
    assert (again.left, again.tables["articles"].counts) == (0, Counts())
    undo(m.services, m.catalogue, "undo", "redo")
    assert (m.rows("articles"), m.rows("invites")) == after
    m.remove("invites/A")
    assert m.outcomes("invites") == {"extra": 1}  # Still ours.


def test_undo_leaves_what_the_app_has_changed_or_deleted_since(m):
    drift_and_reconcile(m)
    m.remove(f"{BEN}articles/f.json")
    m.reconcile(run_id="run")
    m.sql("UPDATE articles SET flag_tags = 1 WHERE stem = 'b'")
    touch = lambda: m.sql("UPDATE articles SET flag_tags = 1 WHERE stem = 'new'")  # noqa: E731
    m.databases["core"].before = once(touch, sending("DELETE"))
    left = undo(m.services, m.catalogue, "run", "undo").tables["articles"].left
    assert {row["row"].split(", ")[1]: row["reason"] for row in left} == {
        "b": "the row has changed since",
        "new": "the row has changed since",
        "f": "its account has gone",
    }
    assert m.column("articles", "stem") == ["a", "b", "c", "d", "e", "new"]


@pytest.mark.parametrize(
    ("then", "reason"),
    [
        (lambda m: m.clock.advance(7 * DAY + 1), "seven days"),
        (lambda m: m.set_phase("dual-write"), "phase has changed"),
    ],
)
def test_undo_holds_for_seven_days_and_one_phase(m, then, reason):
    then(m)
    assert reason in undo(m.services, m.catalogue, "first", "undo").tables["invites"].left[0]["reason"]
    assert len(m.rows("invites")) == 1
    with pytest.raises(UsageError, match="no change by run nope"):
        undo(m.services, m.catalogue, "nope", "undo")


def test_a_bookmark_is_recorded_before_the_first_write(m):
    m.put(f"{ADA}VoiceDrop-a.m4a")
    core, recorded = m.databases["core"], []
    core.bookmark = lambda: "0000-mark"
    core.before = once(
        lambda: recorded.extend(m.sql("SELECT run_id, bookmark FROM bookmarks", "ops").rows), sending("INSERT")
    )
    assert m.backfill(run_id="run").bookmarks == {"core": "0000-mark"}
    assert recorded == [("run", "0000-mark")]
