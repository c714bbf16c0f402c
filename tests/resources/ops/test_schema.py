from pathlib import Path

import pytest

import resources.ops
from resources.clock import MINUTE
from resources.errors import DatabaseError, TransientDatabaseError
from resources.ops.schema import apply_migration, apply_triggers, migrate
from resources.services import Services
from tests.support.seams import WatchedDatabase

MIGRATION = """
CREATE TABLE IF NOT EXISTS notes (id TEXT PRIMARY KEY);
ALTER TABLE notes ADD COLUMN colour TEXT;
ALTER TABLE notes ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
"""
FOLDER = Path(resources.ops.__file__).parent


@pytest.fixture
def ops(either_settings):
    with Services(either_settings) as services:
        yield WatchedDatabase(services.ops)


@pytest.mark.parametrize("applied", range(5))
def test_a_migration_that_adds_columns_survives_stopping_anywhere(ops, tmp_path, applied):
    (file := tmp_path / "9999_notes.sql").write_text(MIGRATION)

    def stop_once(statements):
        if statements[0].sql.startswith("CREATE"):
            ops.before = lambda _: None
            for statement in statements[:applied]:
                ops.inner.send([statement])
            raise TransientDatabaseError("Network connection lost.")

    ops.before = stop_once
    apply_migration(ops, file)
    apply_migration(ops, file)
    assert [column["name"] for column in ops.execute("PRAGMA table_info(notes)").dicts()] == ["id", "colour", "size"]


def test_a_migration_that_is_wrong_fails(ops, tmp_path):
    (file := tmp_path / "9999_notes.sql").write_text("ALTER TABLE nowhere ADD COLUMN colour TEXT;\n")
    with pytest.raises(DatabaseError, match="no such table"):
        apply_migration(ops, file)


def trigger_names(ops):
    return {name for (name,) in ops.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").rows}


def with_longer_gap(tmp_path):
    (file := tmp_path / "triggers.sql").write_text(
        (FOLDER / "triggers.sql").read_text().replace("NEW.min_gap_ms", "900000")
    )
    return file


def test_a_migration_is_applied_although_a_later_one_has_been(ops):
    ops.batch(["DELETE FROM edgekeeper_migrations WHERE name = '0002_ledger'", "DROP TABLE tool_lists"])
    before = trigger_names(ops)
    assert migrate(ops) == ["0002_ledger"]
    assert (ops.execute("SELECT count(*) FROM tool_lists").scalar(), trigger_names(ops)) == (0, before)


def test_an_ops_that_is_up_to_date_costs_one_request(ops):
    assert (migrate(ops), len(ops.requests)) == ([], 1)


def test_an_edited_trigger_replaces_the_old_one(either_fleet, tmp_path):
    fleet, url = either_fleet, "https://a.example/mcp"
    fleet.add(url)
    before = trigger_names(fleet.database)
    apply_triggers(fleet.database, with_longer_gap(tmp_path))
    after = trigger_names(fleet.database)
    assert (len(after - before), len(before - after)) == (2, 2)
    fleet.claim()
    fleet.clock.advance(5 * MINUTE)
    fleet.open()
    assert (fleet.server(url)["due_at"] - fleet.clock(), fleet.server(url)["retries"]) == (10 * MINUTE, 1)


def test_no_claim_goes_unrecorded_while_triggers_are_being_replaced(fleet, tmp_path):
    """Another worker claims a server after each statement. Then today's code opens `ops` again."""
    urls, before = fleet.add_many(20), trigger_names(fleet.database)
    ops, claimed = WatchedDatabase(fleet.database), []

    def claim_in_between(statements):
        for statement in statements if len(statements) > 1 else ():
            fleet.database.send([statement])
            claimed.extend(job.url for job in fleet.claim(1))

    ops.before = claim_in_between
    apply_triggers(ops, with_longer_gap(tmp_path))
    assert len(claimed) == 11
    assert {url for url in urls if fleet.server(url)["requested_at"]} == set(claimed)
    migrate(fleet.database)
    assert trigger_names(fleet.database) == before
