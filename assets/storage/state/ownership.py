"""Which `ops` may write a table: a record in the app's own database, and what `ops` expects it to say.

Whatever `ops` learns about a table takes the next serial number. `ops` notes it as `sent`, the record takes it, and
`ops` notes it as `confirmed`. A record past `sent` was written by another copy of `ops`, and one before `confirmed`
has been rewound. Either way this `ops` no longer knows the table.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from assets.storage.catalogue import Phase, Table
from assets.storage.introspection import Introspection, folded
from assets.storage.state.identity import for_tables
from assets.storage.state.phases import PhaseRecord
from resources.database.base import Result
from resources.database.statements import Statement
from resources.ops.schema import ops_table
from resources.services import Services

TRACKED = ops_table("tracked_tables")
RECORDS = sa.table(
    "_edgekeeper", *map(sa.column, ["table_name", *PhaseRecord._fields, "token", "set_by", "serial", "floor"])
)
CREATE_RECORDS = """CREATE TABLE IF NOT EXISTS _edgekeeper (
  table_name TEXT PRIMARY KEY COLLATE NOCASE, phase TEXT NOT NULL, since INTEGER NOT NULL, epoch TEXT NOT NULL,
  frozen_at INTEGER, token TEXT NOT NULL, set_by TEXT NOT NULL, serial INTEGER NOT NULL, floor INTEGER NOT NULL
)"""
TAKE_OVER = "If this is the installation to use from now on, run `edgekeeper init --take-over`."


@dataclass
class Tracking:
    """A row of `tracked_tables`."""

    table_id: str
    token: str
    sent: int
    confirmed: int
    kind: str
    layout: str  # A digest of the key and the sharding, by which agreements are filed.
    is_filled: bool  # Its first backfill is complete.
    has_prior_rows: bool  # It had rows before this `ops` knew it, and no deletion has been confirmed since.
    is_held: bool  # A rewind took it out of cut-over, and nobody has said what the app is doing.
    agreed_at: int | None  # Each object that is older had its row then, though no agreement says so.


@dataclass(frozen=True)
class OwnerRecord:
    """A row of `_edgekeeper`."""

    phase: PhaseRecord
    token: str
    set_by: str
    serial: int


def tracking_query(services: Services, tables: Sequence[Table]) -> Statement:
    return sa.select(TRACKED).where(for_tables(services, TRACKED, tables))


def tracking_in(result: Result) -> dict[str, Tracking]:
    return {row["table_id"]: Tracking(**row) for row in result.dicts()}


def read_owner_records(
    services: Services, introspection: Introspection, tables: Sequence[Table]
) -> dict[Table, OwnerRecord]:
    records: dict[Table, OwnerRecord] = {}
    for database in dict.fromkeys(table.database for table in tables):
        if RECORDS.name in introspection.tables(database):
            stored = owner_records_in(services.database(database).execute(sa.select(RECORDS)))
            here = [table for table in tables if table.database == database and folded(table.name) in stored]
            records |= {table: stored[folded(table.name)] for table in here}
    return records


def owner_records_in(result: Result) -> dict[str, OwnerRecord]:
    """By the table's name, in lower case."""
    return {
        folded(name): OwnerRecord(PhaseRecord(Phase(phase), *rest), token, set_by, serial)
        for name, phase, *rest, token, set_by, serial, _ in result.rows
    }


def is_rewound(tracking: Tracking | None, record: OwnerRecord | None) -> bool:
    if tracking is None or record is None:
        return bool(tracking and tracking.confirmed)
    return record.token == tracking.token and record.serial < tracking.confirmed


def ownership_problem(table: Table, tracking: Tracking | None, record: OwnerRecord | None) -> str | None:
    if is_rewound(tracking, record):
        return f"database {table.database} has been rewound or replaced since this installation last wrote to it"
    if record and not (tracking and record.token == tracking.token):
        return (
            f"its phase, {record.phase.phase}, was set by another installation or for another bucket ({record.set_by})"
        )
    if record and tracking and record.serial > tracking.sent:
        return "this `ops` is an old backup, or a copy of one that has written the table since"
    return None


def next_serial(table_id: str) -> Statement:
    """Returns the number."""
    mine = TRACKED.c.table_id == table_id
    return sa.update(TRACKED).where(mine).values(sent=TRACKED.c.sent + 1).returning(TRACKED.c.sent)


def confirm_serial(table_id: str, serial: int) -> Statement:
    return update_tracking(table_id, confirmed=sa.func.max(TRACKED.c.confirmed, serial))


def update_tracking(table_id: str, **values: object) -> Statement:
    return sa.update(TRACKED).where(TRACKED.c.table_id == table_id).values(values)


def is_owned(table: Table, tracking: Tracking, epochs: Sequence[str], serial: int) -> sa.ColumnElement[bool]:
    """Picks the table's record, if a write with this serial number may still be made."""
    return sa.and_(
        RECORDS.c.table_name == table.name,
        RECORDS.c.token == tracking.token,
        RECORDS.c.epoch.in_(epochs),
        RECORDS.c.serial >= tracking.confirmed,
        RECORDS.c.floor <= serial,
    )


def advance_record(owned: sa.ColumnElement[bool], serial: int, **values: object) -> Statement:
    """Returns a row if the record is still ours."""
    advanced = sa.func.max(RECORDS.c.serial, serial)
    return sa.update(RECORDS).where(owned).values(serial=advanced, **values).returning(RECORDS.c.serial)
