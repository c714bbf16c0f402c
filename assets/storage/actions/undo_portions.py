"""The parts in which a run's journal is read and taken back, so that a large one need not fit in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from assets.storage.apply.batches import ROWS_PER_REQUEST
from assets.storage.apply.writer import Writer
from assets.storage.catalogue import SHARDS, Table
from assets.storage.changes import Action
from assets.storage.state.journal import JOURNAL
from resources.database.paging import in_pages

Request = Mapping[str, Any]
_Portion = tuple[Sequence[Request], sa.ColumnElement[bool]]  # With a condition on their entries.


def in_portions(writer: Writer, tables: Sequence[Table], requests: Sequence[Request]) -> list[_Portion]:
    """A large run is taken back in parts, unless that could part rows which must be put back together."""
    at_once = max(1, writer.lease.services.settings.storage.large_table // ROWS_PER_REQUEST)
    if len(requests) <= at_once:
        return [(requests, sa.true())]
    if all(request["action"] == Action.INSERT for request in requests):  # Children were written last.
        last_first = sorted(requests, key=lambda request: -request["step"])
        return [(some, sa.true()) for some in in_pages(last_first, at_once)]
    infos = [writer.state[table].info for table in tables]
    if any(info.parents or info.children for info in infos) or any(table.lookups for table in tables):
        return [(requests, sa.true())]
    shards = [*(JOURNAL.c.shard == shard for shard in SHARDS), sa.func.coalesce(JOURNAL.c.shard, "").not_in(SHARDS)]
    return [(requests, shard) for shard in shards]
