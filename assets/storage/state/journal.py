"""Every change to an app's table, recorded before it is made, with the values that it removes."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from assets.storage.agreement import UNKNOWN, Agreement, Mark, Place
from assets.storage.catalogue import Table
from assets.storage.catalogue.schema import Key, row_digest
from assets.storage.changes import Action
from assets.storage.state.identity import for_tables, migration_id
from resources.clock import DAY
from resources.database.paging import Scan, in_pages, read_all
from resources.database.statements import Statement, among, insert_rows, json_rows, to_json, untagged
from resources.ops.schema import ops_table
from resources.services import Services

JOURNAL = ops_table("journal")
STEPS = ops_table("journal_steps")
PARTS = ops_table("journal_parts")
BOOKMARKS = ops_table("bookmarks")
UNDO_MS = 7 * DAY

CHARACTERS_PER_PART = 300_000  # Under D1's limit for a value, however they are escaped.
_ENTRY_KEY = ["run_id", "step", "row_key"]


class WriteStatus(StrEnum):
    INTENDED = "intended"  # The run stopped before it could say more.
    APPLIED = "applied"
    UNKNOWN = "unknown"  # The reply was lost.
    SKIPPED = "skipped"  # The row was no longer as it had been read, or the database refused the write.
    UNDONE = "undone"


@dataclass(frozen=True)
class Step:
    """One request's writes to one table. It names its own columns, so that it outlasts a change of the mapping."""

    number: int
    target: str
    key: Sequence[str]
    written: Sequence[str] = ()  # The columns of an entry's `after_digest`.
    read_back: Sequence[str] = ()  # Those of its `read_back_digest`.
    caused_by: int | None = None  # The step whose deletes cascaded here.
    is_first_format: bool = False  # From version 0.1, which knew only the declared columns.


@dataclass(slots=True)
class JournalEntry:
    step: Step
    key: Key
    action: Action
    before: Mapping[str, Any] | None  # All columns of a deleted row, and the changed ones of an updated row.
    after_digest: str | None = None
    owner: str | None = None
    place: Place | None = None
    agreement: str = ""  # The one that held before.
    # The rest is known only once the entry has been stored.
    status: WriteStatus = WriteStatus.INTENDED
    read_back_digest: str | None = None  # Of the row with its defaults, and after its triggers.
    epoch: str = ""
    written_at: int = 0


def record_step(
    services: Services, run_id: str, table: Table, epoch: str, entries: Sequence[JournalEntry]
) -> Iterator[Statement]:
    """The entries all belong to one step. Their parts come first, so that no entry is ever stored incomplete."""
    step, rows, parts = entries[0].step, [], []
    for entry in entries:
        key, before = to_json(entry.key), entry.before and to_json(entry.before)
        if before and len(before) > CHARACTERS_PER_PART:
            before, *rest = (before[at : at + CHARACTERS_PER_PART] for at in range(0, len(before), CHARACTERS_PER_PART))
            parts += [{"row_key": key, "position": position, "text": text} for position, text in enumerate(rest)]
        shard, key_digest = entry.place or (None, None)
        rows.append(
            {
                "row_key": key,
                "owner": entry.owner,
                "before_row": before,
                "after_digest": entry.after_digest,
                "shard": shard,
                "key_digest": None if key_digest == row_digest(entry.key) else key_digest,
                "agreement": entry.agreement,
            }
        )
    place = {"run_id": run_id, "step": step.number}
    columns = to_json({"key": step.key, "written": step.written, "read_back": step.read_back})
    described = {"target": step.target, "columns": columns, "caused_by": step.caused_by, "written_at": services.now()}
    yield insert_rows(STEPS, [place | described]).on_conflict_do_nothing()
    if parts:
        yield insert_rows(PARTS, parts, **place).on_conflict_do_nothing()
    common = place | {"pair": migration_id(services, table), "table_name": table.name, "epoch": epoch}
    common |= {"action": entries[0].action, "was_authored": 0, "state": WriteStatus.INTENDED}
    for page in in_pages(rows):
        yield insert_rows(JOURNAL, page, **common, written_at=services.now()).on_conflict_do_nothing()


def set_status(run_id: str, step: int, status: WriteStatus, keys: Collection[Key] | None = None) -> Statement:
    """For these keys, or else for all of the step that is still only intended."""
    chosen = (
        JOURNAL.c.state == WriteStatus.INTENDED
        if keys is None
        else among([JOURNAL.c.row_key], [(to_json(key),) for key in keys])
    )
    return sa.update(JOURNAL).where(JOURNAL.c.run_id == run_id, JOURNAL.c.step == step, chosen).values(state=status)


def record_read_back(run_id: str, step: int, digests: Mapping[Key, str]) -> Statement:
    given = json_rows(["row_key", "digest"], [(to_json(key), digest) for key, digest in digests.items()])
    mine = [JOURNAL.c.run_id == run_id, JOURNAL.c.step == step, JOURNAL.c.row_key == given.c.row_key]
    return sa.update(JOURNAL).where(*mine).values(read_back_digest=given.c.digest)


def read_entries(services: Services, run_id: str, table: Table, since: int = 0) -> Iterator[JournalEntry]:
    """What a run did or may have done in this table's name, in order."""
    steps, parts = _read_steps(services, run_id), _read_parts(services, run_id)
    query = sa.select(JOURNAL).where(
        JOURNAL.c.run_id == run_id, for_tables(services, JOURNAL, [table]), JOURNAL.c.state != WriteStatus.SKIPPED
    )
    query = query.where(JOURNAL.c.written_at >= since)
    length = sa.func.coalesce(sa.func.length(JOURNAL.c.before_row), 0) + sa.func.length(JOURNAL.c.row_key)
    for values in read_all(services.ops, Scan(query, [JOURNAL.c.step, JOURNAL.c.row_key], length)):
        row = dict(zip(JOURNAL.c.keys(), values, strict=True))
        before = row["before_row"] and json.loads(row["before_row"] + "".join(parts[row["step"], row["row_key"]]))
        step = steps.get(row["step"]) or Step(row["step"], table.name, table.key, table.names, is_first_format=True)
        if isinstance(before, list):  # Version 0.1 stored the declared columns, without their names.
            before = dict(zip(map(str.lower, table.names), before, strict=False))
        key = tuple(map(untagged, json.loads(row["row_key"])))
        yield JournalEntry(
            step,
            key,
            Action(row["action"]),
            before and {name: untagged(value) for name, value in before.items()},
            row["after_digest"],
            row["owner"],
            None if row["shard"] is None else (row["shard"], row["key_digest"] or row_digest(key)),
            Agreement(UNKNOWN, UNKNOWN, Mark.OURS).encode() if row["was_authored"] else row["agreement"] or "",
            WriteStatus(row["state"]),
            row["read_back_digest"],
            row["epoch"],
            row["written_at"],
        )


def parts_of_entry() -> sa.ColumnElement[bool]:
    return sa.and_(*(JOURNAL.c[name] == PARTS.c[name] for name in _ENTRY_KEY))


def without_entry() -> sa.ColumnElement[bool]:
    """Picks the parts whose entry has gone."""
    return ~sa.exists().where(parts_of_entry())


def _read_steps(services: Services, run_id: str) -> dict[int, Step]:
    query = sa.select(*STEPS.c["step", "target", "columns", "caused_by"]).where(STEPS.c.run_id == run_id)
    return {
        number: Step(number, target, **json.loads(columns), caused_by=caused_by)
        for number, target, columns, caused_by in read_all(services.ops, Scan(query, [STEPS.c.step]))
    }


def _read_parts(services: Services, run_id: str) -> dict[tuple[int, str], list[str]]:
    query = sa.select(*PARTS.c["step", "row_key", "position", "text"]).where(PARTS.c.run_id == run_id)
    parts = defaultdict(list)
    for step, key, _, text in read_all(services.ops, Scan(query, PARTS.c["step", "row_key", "position"].values()), 10):
        parts[step, key].append(text)
    return parts
