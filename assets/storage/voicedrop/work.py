"""Reading the outstanding rows of `mining_queue`."""

from itertools import islice
from typing import Any

import sqlalchemy as sa

from assets.storage.voicedrop.mining import MINING_QUEUE, OUTSTANDING
from resources.database.paging import ROWS_PER_PAGE, Scan, read_all
from resources.services import Services


def outstanding_work(services: Services, limit: int | None = None) -> list[dict[str, Any]]:
    """The condition and the order are those of the table's partial index, so no finished row is read."""
    table = MINING_QUEUE.sql
    order: list[sa.ColumnElement[Any]] = [table.c.mine_state, sa.column("rowid")]
    scan = Scan(sa.select(table, order[1]).where(sa.text(OUTSTANDING)), order)
    rows = read_all(services.database(MINING_QUEUE.database), scan, min(limit or ROWS_PER_PAGE, ROWS_PER_PAGE))
    return [MINING_QUEUE.named(row[:-1]) for row in islice(rows, limit)]
