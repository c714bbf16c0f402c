"""Creating the app's tables, and taking them through the phases one step at a time."""

import pytest

from assets.storage.actions.gate import try_gate
from assets.storage.actions.init import initialise
from assets.storage.actions.phase import change_phase
from assets.storage.catalogue import Phase
from assets.storage.state.phases import read_phases
from resources.clock import DAY, HOUR
from resources.errors import EdgekeeperError, UsageError
from tests.support.migration import ADA, Migration, article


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
        ("id TEXT PRIMARY KEY, code TEXT, owner TEXT, name TEXT, ts INTEGER", "requires a column id"),
        ("code TEXT PRIMARY KEY, owner TEXT, name TEXT, ts INTEGER, more TEXT NOT NULL", "requires a column more"),
        ("code TEXT PRIMARY KEY, owner TEXT, name AS (owner), ts INTEGER", "works out name by itself"),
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


def test_going_back_to_r2_only_needs_force_and_lists_what_only_d1_has(m):
    change(m, "P1", "cut-over", force=True)
    m.insert("invites", code="NEW", owner=ADA, ts=2)
    m.insert("refhits", fingerprint="203.0.113.9", ts=m.clock(), owner=ADA)
    refused = change(m, "P1", "r2-only")
    assert ("--force" in refused.refusal, phase(m, "invites")) == (True, Phase.CUT_OVER)
    forced = change(m, "P1", "r2-only", force=True)
    assert (forced.only_in_d1["invites"], forced.only_in_d1["refhits"]) == (["NEW"], [f"***, {m.clock()}"])
    assert phase(m, "invites") is Phase.R2_ONLY
