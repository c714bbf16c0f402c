"""The evidence that the gate counts: on which UTC days a table was compared, and when it was last repaired."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.storage.catalogue import Table
from assets.storage.state.phases import PhaseRecord
from resources.clock import DAY
from resources.database.statements import Statement, among, insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

COMPARED_DAYS = ops_table("compared_days")
REPAIRS = ops_table("repairs")


@dataclass(frozen=True)
class Evidence:
    days: set[int]  # Since the Unix epoch: those on which every shard was read in full and found at parity.
    last_repair: int | None = None
    repaired_row: str | None = None  # Masked.


def record_compared(table: Table, recorded: PhaseRecord, shards: Iterable[str], at: int) -> Statement:
    common = {"epoch": recorded.epoch, "table_name": table.name, "day": at // DAY}
    return insert_rows(COMPARED_DAYS, [{"shard": shard} for shard in shards], **common).on_conflict_do_nothing()


def record_repair(table: Table, recorded: PhaseRecord, at: int, row: str) -> Statement:
    """In `switching` it stands for any write of an object by the app."""
    statement = insert(REPAIRS).values(epoch=recorded.epoch, table_name=table.name, last_at=at, example=row)
    latest = {"last_at": at, "example": row}
    return statement.on_conflict_do_update(["epoch", "table_name"], set_=latest, where=REPAIRS.c.last_at <= at)


def read_evidence(
    services: Services, tables: Sequence[Table], phases: Mapping[str, PhaseRecord]
) -> dict[str, Evidence]:
    current = [(phases[table.name].epoch, table.name) for table in tables]
    days, repairs = COMPARED_DAYS.c, REPAIRS.c
    compared, repaired = services.ops.batch(
        [
            sa.select(days.table_name, days.day, sa.func.count())
            .where(among([days.epoch, days.table_name], current))
            .group_by(days.table_name, days.day),
            sa.select(repairs.table_name, repairs.last_at, repairs.example).where(
                among([repairs.epoch, repairs.table_name], current)
            ),
        ]
    )
    last_repairs = {row[0]: row[1:] for row in repaired.rows}
    return {
        table.name: Evidence(
            {day for name, day, shards in compared.rows if name == table.name and shards >= len(table.shards())},
            *last_repairs.get(table.name, ()),
        )
        for table in tables
    }
