"""Every change to an app's table, recorded before it is made, with the values that it removes."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from json.encoder import encode_basestring
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from assets.storage.agreement import Place
from assets.storage.catalogue import Table
from assets.storage.catalogue.schema import Key, key_digest
from assets.storage.changes import Action
from assets.storage.introspection import folded
from assets.storage.state.identity import for_tables, migration_id
from assets.storage.state.state import TableState
from resources.clock import DAY
from resources.database.paging import Scan, in_pages, read_all
from resources.database.statements import Statement, among, insert_rows, insert_tuples, json_rows, to_json, untagged
from resources.digest import digest
from resources.ops.schema import ops_table
from resources.services import Services

JOURNAL = ops_table("journal_rows")
REQUESTS = ops_table("journal_requests")
PARTS = ops_table("journal_row_parts")
BOOKMARKS = ops_table("bookmarks")
UNDO_MS = 7 * DAY

CHARACTERS_PER_PART = 300_000  # Under D1's limit for a value, however they are escaped.
_REQUESTS_AT_ONCE = 50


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


class JournalEntry(Struct, gc=False):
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


def record_step(known: TableState, run_id: str, entries: Sequence[JournalEntry]) -> Iterator[Statement]:
    """The entries all belong to one step. Their parts come first, so that no entry is ever stored incomplete."""
    step, rows, parts = entries[0].step, [], []
    has_own_digests = bool(known.table.lookups or known.fit.has_collated_key)
    for entry in entries:
        key, before = _key_text(entry.key), entry.before and to_json(entry.before)
        if before and len(before) > CHARACTERS_PER_PART:
            before, *rest = map(str, in_pages(before, CHARACTERS_PER_PART))
            parts += [(key, position, text) for position, text in enumerate(rest)]
        shard, place = entry.place or (None, None)
        own_digest = place if has_own_digests else None
        rows.append((key, shard, entry.after_digest, entry.owner, before, entry.agreement or None, own_digest))
    request = _request_id(run_id, step.number)
    described = {
        "id": request,
        "run_id": run_id,
        "step": step.number,
        "pair": migration_id(known.services, known.table),
        "table_name": known.table.name,
        "epoch": known.recorded.epoch,
        "action": entries[0].action,
        "target": step.target,
        "columns": to_json({"key": step.key, "written": step.written, "read_back": step.read_back}),
        "caused_by": step.caused_by,
        "state": WriteStatus.INTENDED,
        "written_at": known.services.now(),
    }
    yield insert_rows(REQUESTS, [described]).on_conflict_do_nothing()
    if parts:
        yield insert_tuples(PARTS, ["row_key", "position", "text"], parts, request=request).on_conflict_do_nothing()
    columns = ["row_key", "shard", "after_digest", "owner", "before_row", "agreement", "key_digest"]
    for page in in_pages(rows):
        yield insert_tuples(JOURNAL, columns, page, request=request).on_conflict_do_nothing()


def set_status(run_id: str, step: int, status: WriteStatus, keys: Collection[Key] | None = None) -> Statement:
    """For these keys, or else for all the others if the step is still only intended."""
    if keys is None:
        is_intended = (REQUESTS.c.id == _request_id(run_id, step)) & (REQUESTS.c.state == WriteStatus.INTENDED)
        return sa.update(REQUESTS).where(is_intended).values(state=status)
    chosen = among([JOURNAL.c.row_key], [(_key_text(key),) for key in keys])
    return (
        sa.update(JOURNAL)
        .where(of_requests(REQUESTS.c.run_id == run_id, REQUESTS.c.step == step), chosen)
        .values(state=status)
    )


def record_read_back(run_id: str, step: int, digests: Mapping[Key, str]) -> Statement:
    given = json_rows(["row_key", "digest"], [(_key_text(key), digest) for key, digest in digests.items()])
    mine = [JOURNAL.c.request == _request_id(run_id, step), JOURNAL.c.row_key == given.c.row_key]
    return sa.update(JOURNAL).where(*mine).values(read_back_digest=given.c.digest)


def of_requests(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Picks the entries of the requests that meet the conditions."""
    return JOURNAL.c.request.in_(sa.select(REQUESTS.c.id).where(*conditions))


def read_requests(services: Services, run_id: str, tables: Sequence[Table]) -> list[dict[str, Any]]:
    query = sa.select(REQUESTS).where(REQUESTS.c.run_id == run_id, for_tables(services, REQUESTS, tables))
    return [
        dict(zip(REQUESTS.c.keys(), row, strict=True)) for row in read_all(services.ops, Scan(query, [REQUESTS.c.id]))
    ]


def read_entries(
    services: Services, table: Table, requests: Sequence[Mapping[str, Any]], *conditions: sa.ColumnElement[bool]
) -> Iterator[JournalEntry]:
    """What these requests did or may have done in this table's name."""
    own = {
        request["id"]: (_step(table, request), request) for request in requests if request["table_name"] == table.name
    }
    length = sa.func.coalesce(sa.func.length(JOURNAL.c.before_row), 0) + sa.func.length(JOURNAL.c.row_key)
    for ids in in_pages(sorted(own), _REQUESTS_AT_ONCE):
        parts, query = _read_parts(services, ids), sa.select(JOURNAL).where(JOURNAL.c.request.in_(ids), *conditions)
        has_rows = any(own[each][1]["action"] != Action.INSERT for each in ids)
        scan = Scan(query, [JOURNAL.c.request, JOURNAL.c.row_key], length if has_rows else None)
        for request_id, text, shard, after, owner, saved, agreement, place, read_back, state in read_all(
            services.ops, scan
        ):
            step, request = own[request_id]
            if (status := WriteStatus(state or request["state"])) is WriteStatus.SKIPPED:
                continue
            before = saved and json.loads(saved + "".join(parts.get((request_id, text), ())))
            if isinstance(before, list):  # Version 0.1 stored the declared columns, without their names.
                before = dict(zip(map(folded, table.names), before, strict=False))
            key = tuple(map(untagged, json.loads(text)))
            yield JournalEntry(
                step,
                key,
                Action(request["action"]),
                before and {name: untagged(value) for name, value in before.items()},
                after,
                owner,
                None if shard is None else (shard, place or key_digest(key)),
                agreement or "",
                status,
                read_back,
                request["epoch"],
                request["written_at"],
            )


def parts_of_entry() -> sa.ColumnElement[bool]:
    return (JOURNAL.c.request == PARTS.c.request) & (JOURNAL.c.row_key == PARTS.c.row_key)


def without_entry() -> sa.ColumnElement[bool]:
    """Picks the parts whose entry has gone."""
    return ~sa.exists().where(parts_of_entry())


def _request_id(run_id: str, step: int) -> int:
    """Worked out, and not counted, so that a repeated request stores nothing twice. It takes six bytes."""
    return int(digest((run_id, step))[:12], 16) >> 1


def _key_text(key: Key) -> str:
    """`to_json`, with a shorter way for the usual keys."""
    parts = [encode_basestring(p) if type(p) is str else str(p) if type(p) is int else "" for p in key]
    return text if all(parts) and (text := f"[{','.join(parts)}]").isascii() else to_json(key)


def _step(table: Table, request: Mapping[str, Any]) -> Step:
    if request["columns"] is None:
        return Step(request["step"], table.name, table.key, table.names, is_first_format=True)
    return Step(request["step"], request["target"], **json.loads(request["columns"]), caused_by=request["caused_by"])


def _read_parts(services: Services, requests: Sequence[int]) -> dict[tuple[int, str], list[str]]:
    scan = Scan(
        sa.select(PARTS).where(PARTS.c.request.in_(requests)), PARTS.c["request", "row_key", "position"].values()
    )
    parts = defaultdict(list)
    for request, key, _, text in read_all(services.ops, scan, 10):
        parts[request, key].append(text)
    return parts
