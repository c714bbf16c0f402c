"""Digests of the rows that we inserted into moved tables. A row whose digest is here is still as we wrote it."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from assets.storage.catalogue import Table
from assets.storage.catalogue.schema import Record, row_digest
from assets.storage.records.pair import about, pair_of
from resources.database.statements import Statement, among, insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

AUTHORED = ops_table("authored")


def mark(services: Services, table: Table, records: Iterable[Record]) -> Statement:
    place = {"pair": pair_of(services, table), "table_name": table.name}
    rows = [{**place, "digest": row_digest(record), "shard": table.shard_of(record)} for record in records]
    return insert_rows(AUTHORED, rows).on_conflict_do_nothing()


def unmark(services: Services, table: Table, digests: Collection[str]) -> Statement:
    chosen = among([AUTHORED.c.digest], [(value,) for value in digests])
    return sa.delete(AUTHORED).where(about(services, AUTHORED, [table]), chosen)
