import pytest

from resources.errors import DatabaseError, TransientDatabaseError
from resources.ops.schema import apply_migration
from resources.services import Services
from tests.support.seams import WatchedDatabase

MIGRATION = """
CREATE TABLE IF NOT EXISTS notes (id TEXT PRIMARY KEY);
ALTER TABLE notes ADD COLUMN colour TEXT;
ALTER TABLE notes ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
"""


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
