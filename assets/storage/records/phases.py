"""Each table's recorded phase."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import uuid4

import sqlalchemy as sa

from assets.storage.catalogue import Phase, Table
from assets.storage.records.authored import AUTHORED
from assets.storage.records.pair import about, pair_of
from assets.storage.records.verdicts import read_parities
from resources.database.statements import insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

PHASES = ops_table("phases")


class Stay(NamedTuple):
    """One stay in one phase. Coming back to a phase starts a new epoch."""

    phase: Phase = Phase.NONE
    since: int = 0
    epoch: str = ""
    frozen_at: int | None = None  # The table went into cut-over at parity then, so older objects all had their rows.


def read_phases(services: Services, tables: Sequence[Table]) -> dict[str, Stay]:
    rows = services.ops.execute(sa.select(PHASES).where(about(services, PHASES, tables))).dicts()
    recorded = {
        row["table_name"]: Stay(Phase(row["phase"]), row["since"], row["epoch"], row["frozen_at"]) for row in rows
    }
    return {table.name: recorded.get(table.name, Stay()) for table in tables}


def record_phase(services: Services, tables: Sequence[Table], phase: Phase) -> None:
    """Start a new stay, with no questions asked: `control.change_phase` is the guarded way."""
    stay = {"phase": phase, "since": services.now(), "epoch": uuid4().hex}
    parities = read_parities(services, tables) if phase is Phase.CUT_OVER else []
    frozen = {parity.table: services.now() for parity in parities if parity.holds}
    rows = [{"pair": pair_of(services, t), "table_name": t.name, "frozen_at": frozen.get(t)} for t in tables]
    record = insert_rows(PHASES, rows, **stay)
    # Back in dual-write the frozen objects are still there. Back in r2-only they are the truth again.
    thaw = {} if phase is Phase.DUAL_WRITE else {"frozen_at": record.excluded.frozen_at}
    record = record.on_conflict_do_update(["pair", "table_name"], set_=stay | thaw)
    # From cut-over on every row is the app's, also if the table later goes back.
    handed_over = [sa.delete(AUTHORED).where(about(services, AUTHORED, tables))] if phase is Phase.CUT_OVER else []
    services.ops.batch([*handed_over, record])
