"""A period of the ledger as data frames. Importing this imports pandas."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import sqlalchemy as sa

from assets.fleet.ledger.history import SERVER_STATUS, server_statuses
from assets.fleet.ledger.opening import open_ledger
from assets.fleet.ledger.tables import Expression, has_attestation, has_run, is_open, is_signed, jobs
from assets.fleet.ledger.terms import JobEnding
from resources.services import Services

UNFINISHED = 2**53 - 1
WORKERS_PER_ROUND = 1000  # More than a round can have shards.
ENDING_CODES = {ending: code for code, ending in enumerate(JobEnding, start=1)}  # 0 is no ending, or an unknown one.

_JOBS_PER_REQUEST = 100_000  # A column of this many numbers stays under D1's limit for one value.
_COLUMNS: dict[str, Expression] = {
    "id": jobs.c.id,
    "server_id": jobs.c.server_id,
    "worker": jobs.c.round_id * WORKERS_PER_ROUND + jobs.c.shard,
    "requested_at": jobs.c.requested_at,
    "min_gap_ms": jobs.c.min_gap_ms,
    "lease_ms": jobs.c.lease_until - jobs.c.requested_at,
    "finished_at": sa.func.coalesce(jobs.c.finished_at, UNFINISHED),
    "ending": sa.case(ENDING_CODES, value=jobs.c.ending, else_=0),
    # How far its record got: 1 a run, 2 an attestation as well, 3 a signed one.
    "stage": sa.case((is_signed, 3), (has_attestation, 2), (has_run, 1), else_=0),
}


@dataclass(frozen=True)
class LedgerWindow:
    now: int
    jobs: pd.DataFrame
    """Those requested in the period, and any older ones that are still open."""
    servers: pd.DataFrame
    """All of them, by id."""


def read_window(services: Services, span: int) -> LedgerWindow:
    """The last `span` milliseconds. Jobs travel as one text for each column, which is many times faster than rows."""
    ops, clock = open_ledger(services), services.database_now()
    bounds = sa.select(clock, sa.func.min(jobs.c.id), sa.func.max(jobs.c.id)).where(jobs.c.requested_at >= clock - span)
    now, first, last = ops.execute(bounds).rows[0]
    is_recent = jobs.c.requested_at + 0 >= now - span  # The `+ 0` leaves the choice of index to the other condition.
    pages = [is_open & ~is_recent]
    if first is not None:
        starts = range(first, last + 1, _JOBS_PER_REQUEST)
        pages += [jobs.c.id.between(start, start + _JOBS_PER_REQUEST - 1) & is_recent for start in starts]
    packed = sa.select(*(sa.func.group_concat(column) for column in _COLUMNS.values()))
    texts = [ops.execute(packed.where(page)).rows[0] for page in pages]
    columns = {
        name: np.concatenate([np.fromstring(text or "", dtype=np.int64, sep=",") for text in column])
        for name, column in zip(_COLUMNS, zip(*texts, strict=True), strict=True)
    }
    servers = pd.DataFrame(list(server_statuses(services)), columns=SERVER_STATUS.selected_columns.keys())
    times = dict.fromkeys(["listed_at", "unlisted_at", "checked_at", "next_check_at", "has_drifted"], "float64")
    return LedgerWindow(now, pd.DataFrame(columns), servers.astype(times).set_index("id"))
