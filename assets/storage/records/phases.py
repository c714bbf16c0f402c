"""Each table's recorded phase."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import uuid4

import sqlalchemy as sa

from assets.storage.catalogue import Phase, Table
from assets.storage.records.authored import AUTHORED
from assets.storage.records.pair import about, pair_of
from resources.database.statements import insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

PHASES = ops_table("phases")


class Stay(NamedTuple):
    """One stay in one phase. Coming back to a phase starts a new epoch."""

    phase: Phase = Phase.NONE
    since: int = 0
    epoch: str = ""


def read_phases(services: Services, tables: Sequence[Table]) -> dict[str, Stay]:
    rows = services.ops.execute(sa.select(PHASES).where(about(services, PHASES, tables))).dicts()
    recorded = {row["table_name"]: Stay(Phase(row["phase"]), row["since"], row["epoch"]) for row in rows}
    return {table.name: recorded.get(table.name, Stay()) for table in tables}


def record_phase(services: Services, tables: Sequence[Table], phase: Phase) -> None:
    """Start a new stay, with no questions asked: `control.change_phase` is the guarded way."""
    stay = {"phase": phase, "since": services.now(), "epoch": uuid4().hex}
    rows = [{"pair": pair_of(services, table), "table_name": table.name, **stay} for table in tables]
    record = insert_rows(PHASES, rows).on_conflict_do_update(["pair", "table_name"], set_=stay)
    # From cut-over on every row is the app's, also if the table later goes back.
    handed_over = [sa.delete(AUTHORED).where(about(services, AUTHORED, tables))] if phase is Phase.CUT_OVER else []
    services.ops.batch([*handed_over, record])
