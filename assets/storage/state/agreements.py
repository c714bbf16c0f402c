"""Agreements in `ops`. Beside each stands the intent of a write that has not been confirmed, if there is one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import sqlalchemy as sa

from assets.storage.agreement import Agreement, Place
from assets.storage.packing import PackedRows, Pages
from resources.database.base import Database
from resources.database.paging import Scan, in_pages, read_together
from resources.database.statements import Statement, among, insert_rows, insert_tuples, json_rows
from resources.ops.schema import ops_table

AGREEMENTS = ops_table("agreements")
ADOPTIONS = ops_table("adoptions")
AUTHORED = ops_table("authored")  # Version 0.1's digests of the rows that it inserted.

_PLACE = ["table_id", "shard", "key_digest"]


class Adoption(StrEnum):
    """Why a shard's agreements cannot be taken as they stand."""

    AUTHORED = "authored"  # Version 0.1 kept only marks of authorship.
    UNRECORDED = "unrecorded"  # Rows have none, because the table was derived, or keyed or sharded otherwise.
    DOUBTED = "doubted"  # After a take-over they may be older or newer than the rows.


class StoredAgreement(NamedTuple):
    agreed: str = ""
    intent: str = ""


NOT_STORED = StoredAgreement()


class Revision(NamedTuple):
    shard: str
    key_digest: str
    old: StoredAgreement
    new: str


AgreementRows = list[tuple[str, str, str]]
"""Each a key's digest, the agreement and the intent, in the order of the first."""


class AgreementPages:
    """The agreements of a run's scope. They wait packed until their shard's turn."""

    def __init__(self, ops: Database, shards: Mapping[str, Collection[str]]) -> None:
        """`shards` is by table id."""
        self._packed = PackedRows()
        columns, query = AGREEMENTS.c, sa.select(*AGREEMENTS.c["shard", "key_digest", "agreed", "intent"])
        scans = {
            table_id: Scan(
                query.where(columns.table_id == table_id, columns.shard.in_(chosen)),
                [columns.shard, columns.key_digest],
            )
            for table_id, chosen in shards.items()
            if chosen
        }
        for table_id, page in read_together(ops, scans):
            for shard, rows in groupby(page, itemgetter(0)):
                self._packed.add((table_id, shard), list(map(itemgetter(1, 2, 3), rows)))

    def take(self, table_id: str, shard: str) -> Pages:
        """Of `AgreementRows`."""
        return self._packed.take((table_id, shard))


def read_agreements(ops: Database, table_id: str, places: Sequence[Place]) -> dict[Place, StoredAgreement]:
    query = sa.select(*AGREEMENTS.c["shard", "key_digest", "agreed", "intent"])
    return {
        (shard, key): StoredAgreement(*stored)
        for page in in_pages(places)
        for shard, key, *stored in ops.execute(query.where(_at(table_id, page))).rows
    }


def record_intents(table_id: str, intents: Mapping[Place, Agreement]) -> Statement:
    # Empty text would be no intent at all, and not one that leaves no agreement.
    rows = _in_order({place: intent.encode() or f"::{intent.mark}::0" for place, intent in intents.items()})
    statement = insert_tuples(AGREEMENTS, ["key_digest", "shard", "intent"], rows, table_id=table_id, agreed="")
    return statement.on_conflict_do_update(_PLACE, set_={"intent": statement.excluded.intent})


def drop_intents(table_id: str, places: Sequence[Place]) -> list[Statement]:
    at = _at(table_id, places)
    return [
        sa.delete(AGREEMENTS).where(at, AGREEMENTS.c.agreed == ""),
        sa.update(AGREEMENTS).where(at).values(intent=""),
    ]


def store_agreements(table_id: str, agreed: Mapping[Place, str]) -> Iterator[Statement]:
    """For the holder of the lease, who knows that no write is under way."""
    for page in in_pages([place for place, text in agreed.items() if not text]):
        yield sa.delete(AGREEMENTS).where(_at(table_id, page))
    for rows in in_pages(_in_order(agreed)):
        statement = insert_tuples(AGREEMENTS, ["key_digest", "shard", "agreed"], rows, table_id=table_id, intent="")
        yield statement.prefix_with("OR REPLACE")


def offer_agreements(table_id: str, revisions: Sequence[Revision]) -> list[Statement]:
    """Without the lease: each applies only if no writer has touched the agreement since it was read."""
    columns = AGREEMENTS.c
    new = [{"shard": r.shard, "key_digest": r.key_digest, "agreed": r.new} for r in revisions if r.old == NOT_STORED]
    given = json_rows(
        ["shard", "key_digest", "agreed", "intent", "new"],
        [(r.shard, r.key_digest, *r.old, r.new) for r in revisions if r.old != NOT_STORED],
    )
    as_read = [columns[name] == given.c[name] for name in ("shard", "key_digest", "agreed", "intent")]
    emptied = _at(table_id, [(revision.shard, revision.key_digest) for revision in revisions if not revision.new])
    return [
        *([insert_rows(AGREEMENTS, new, table_id=table_id, intent="").on_conflict_do_nothing()] if new else []),
        sa.update(AGREEMENTS).where(columns.table_id == table_id, *as_read).values(agreed=given.c.new),
        sa.delete(AGREEMENTS).where(emptied, columns.agreed == "", columns.intent == ""),
    ]


def _in_order(texts: Mapping[Place, str]) -> list[tuple[str, str, str]]:
    """SQLite writes rows faster in the order of their keys."""
    rows = sorted([(key_digest, shard, text) for (shard, key_digest), text in texts.items() if text], key=itemgetter(0))
    return sorted(rows, key=itemgetter(1))


def _at(table_id: str, places: Sequence[Place]) -> sa.ColumnElement[bool]:
    return among([AGREEMENTS.c[name] for name in _PLACE], [(table_id, *place) for place in places])
