"""Every change to an app's table, recorded before it is made, with the row as it was."""

import json
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from assets.storage.catalogue.schema import Key, Record
from resources.clock import DAY
from resources.database.statements import Statement, among, to_json
from resources.ops.schema import ops_table

JOURNAL = ops_table("journal")
BOOKMARKS = ops_table("bookmarks")
UNDO_MS = 7 * DAY


class Fate(StrEnum):
    INTENDED = "intended"  # The run stopped before it could say more.
    APPLIED = "applied"
    UNKNOWN = "unknown"  # The reply was lost.
    SKIPPED = "skipped"  # The row was no longer as it had been read.
    UNDONE = "undone"


def set_fate(run_id: str, step: int, fate: Fate, keys: Collection[Key] | None = None) -> Statement:
    """For these keys, or else for all of the step that is still only intended."""
    chosen = (
        JOURNAL.c.state == Fate.INTENDED
        if keys is None
        else among([JOURNAL.c.row_key], [(encode_record(key),) for key in keys])
    )
    return sa.update(JOURNAL).where(JOURNAL.c.run_id == run_id, JOURNAL.c.step == step, chosen).values(state=fate)


def encode_record(record: Sequence[Any]) -> str:
    return to_json([{"blob": value.hex()} if isinstance(value, bytes) else value for value in record])


def decode_record(text: str) -> Record:
    return tuple(bytes.fromhex(value["blob"]) if isinstance(value, dict) else value for value in json.loads(text))
