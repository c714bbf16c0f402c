"""Each table's recorded phase."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from assets.storage.catalogue import Phase, Table
from assets.storage.state.identity import for_tables, migration_id
from resources.database.base import Result
from resources.database.statements import Statement, insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

PHASES = ops_table("phases")


class PhaseRecord(NamedTuple):
    phase: Phase = Phase.NONE
    since: int = 0
    epoch: str = ""  # New at each change of phase, also when a table comes back to an earlier one.
    frozen_at: int | None = None  # Objects older than this all had their rows when the table went into cut-over.


def read_phases(services: Services, tables: Sequence[Table]) -> dict[str, PhaseRecord]:
    return phases_in(services.ops.execute(phases_query(services, tables)), tables)


def phases_query(services: Services, tables: Sequence[Table]) -> Statement:
    return sa.select(*PHASES.c["table_name", *PhaseRecord._fields]).where(for_tables(services, PHASES, tables))


def phases_in(result: Result, tables: Sequence[Table]) -> dict[str, PhaseRecord]:
    recorded = {name: PhaseRecord(Phase(phase), *rest) for name, phase, *rest in result.rows}
    return {table.name: recorded.get(table.name, PhaseRecord()) for table in tables}


def store_phases(services: Services, records: Mapping[Table, PhaseRecord]) -> Statement:
    rows = [
        {"pair": migration_id(services, table), "table_name": table.name, **record._asdict()}
        for table, record in records.items()
    ]
    return insert_rows(PHASES, rows).prefix_with("OR REPLACE")
