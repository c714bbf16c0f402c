"""The brake's memory: the rows that counted against each table's limit."""

import sqlalchemy as sa

from assets.storage.state.state import TableState
from resources.clock import DAY
from resources.database.statements import Statement, insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

BRAKE_COUNTS = ops_table("brake_counts")
MEMORY_MS = DAY


def record_count(known: TableState, run_id: str, step: int, at: int, counted: int) -> Statement:
    row = {"table_id": known.id, "written_at": at, "run_id": run_id, "step": step, "counted": counted}
    return insert_rows(BRAKE_COUNTS, [row]).prefix_with("OR REPLACE")


def read_count(services: Services, known: TableState) -> int:
    """Of the last 24 hours. A confirmation starts it again."""
    recent = (BRAKE_COUNTS.c.table_id == known.id) & (BRAKE_COUNTS.c.written_at > services.now() - MEMORY_MS)
    return int(services.ops.execute(sa.select(sa.func.total(BRAKE_COUNTS.c.counted)).where(recent)).scalar())
