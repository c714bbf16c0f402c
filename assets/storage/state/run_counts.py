"""How many rows each run wrote, so that whoever started it can ask, on any machine."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, fields

import sqlalchemy as sa

from assets.storage.catalogue import Table
from assets.storage.changes import Counts
from assets.storage.state.identity import table_id
from resources.database.statements import Statement, insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

RUN_COUNTS = ops_table("run_counts")


def record_counts(services: Services, run_id: str, table: Table, counts: Counts) -> Statement:
    place = {"run_id": run_id, "table_id": table_id(services, table), "written_at": services.now()}
    return insert_rows(RUN_COUNTS, [place | asdict(counts)]).prefix_with("OR REPLACE")


def read_counts(services: Services, run_ids: Collection[str], tables: Sequence[Table]) -> dict[str, Counts]:
    sums = [sa.func.sum(RUN_COUNTS.c[field.name]) for field in fields(Counts)]
    query = sa.select(RUN_COUNTS.c.table_id, *sums).where(RUN_COUNTS.c.run_id.in_(run_ids))
    found = {
        name: Counts(*counts) for name, *counts in services.ops.execute(query.group_by(RUN_COUNTS.c.table_id)).rows
    }
    return {table.name: found.get(table_id(services, table), Counts()) for table in tables}
