"""Every object that Edgekeeper replaces, recorded before it does, with the content that it removes."""

import base64
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from assets.storage.agreement import Agreement, Place
from assets.storage.catalogue import Table
from assets.storage.changes import Action
from assets.storage.state.identity import for_tables, migration_id
from assets.storage.state.journal import CHARACTERS_PER_PART, WriteStatus
from resources.database.paging import Scan, in_pages, read_all
from resources.database.statements import Statement, among, insert_rows, json_rows, to_json
from resources.ops.schema import ops_table
from resources.services import Services
from resources.stores.base import Content, ObjectWrite, content_digest
from resources.stores.metadata import Metadata

OBJECTS = ops_table("journal_objects")
OBJECTS_KEY = ["run_id", "step", "object_key", "position"]

_CHARACTERS_PER_REQUEST = 4_000_000


class CarriedRow(NamedTuple):
    """A row whose change goes into an object."""

    table: str
    action: Action  # What the app did to the row.
    place: Place
    agreement: Agreement  # What holds once the object is written.
    earlier: Agreement  # What held before, and holds again after an undo.
    owner: str | None = None


@dataclass(frozen=True, eq=False)
class ObjectChange:
    table: Table  # In whose name it is journalled.
    write: ObjectWrite
    rows: Sequence[CarriedRow]


class ObjectEntry(NamedTuple):
    step: int
    key: str
    table_name: str
    before_digest: str
    after_digest: str
    written_at: int


def record_objects(services: Services, run_id: str, step: int, changes: Sequence[ObjectChange]) -> Iterator[Statement]:
    """Each statement is for a request of its own."""
    common = {"run_id": run_id, "step": step, "state": WriteStatus.INTENDED, "written_at": services.now()}
    rows, size = [], 0
    for part in (part for change in changes for part in _parts(services, change)):
        rows.append(part)
        if (size := size + len(part["text"])) > _CHARACTERS_PER_REQUEST:
            yield insert_rows(OBJECTS, rows, **common).on_conflict_do_nothing()
            rows, size = [], 0
    if rows:
        yield insert_rows(OBJECTS, rows, **common).on_conflict_do_nothing()


def set_results(run_id: str, step: int, results: Mapping[str, tuple[WriteStatus, str | None]]) -> Statement:
    """By key: the status, and the ETag that the object got."""
    given = json_rows(["key", "state", "etag"], [(key, *result) for key, result in results.items()])
    mine = [OBJECTS.c.run_id == run_id, OBJECTS.c.step == step, OBJECTS.c.object_key == given.c.key]
    return sa.update(OBJECTS).where(*mine).values(state=given.c.state, etag=given.c.etag)


def mark_undone(run_id: str, entries: Sequence[ObjectEntry]) -> Statement:
    return sa.update(OBJECTS).where(_of(run_id, entries)).values(state=WriteStatus.UNDONE)


def read_object_entries(services: Services, run_id: str, tables: Sequence[Table]) -> list[ObjectEntry]:
    """What a run did or may have done, in order."""
    columns = OBJECTS.c["step", "object_key", "table_name", "before_digest", "after_digest", "written_at"]
    is_open = OBJECTS.c.state.not_in([WriteStatus.SKIPPED.value, WriteStatus.UNDONE.value])
    query = sa.select(*columns).where(
        OBJECTS.c.run_id == run_id, OBJECTS.c.position == 0, is_open, for_tables(services, OBJECTS, tables)
    )
    return [ObjectEntry(*row) for row in read_all(services.ops, Scan(query, [columns.step, columns.object_key]))]


def read_replaced(
    services: Services, run_id: str, entries: Sequence[ObjectEntry]
) -> dict[tuple[int, str], tuple[Content | None, list[CarriedRow]]]:
    """By step and key: the object as it was, and the rows that went into it."""
    key = OBJECTS.c["step", "object_key", "position"].values()
    scan = Scan(sa.select(*key, OBJECTS.c.text).where(_of(run_id, entries)), key, sa.func.length(OBJECTS.c.text))
    return {
        place: _decoded(json.loads("".join(part[3] for part in parts)))
        for place, parts in groupby(read_all(services.ops, scan), lambda part: (part[0], part[1]))
    }


def our_etags(services: Services, keys: Sequence[str], since: int) -> dict[str, list[str]]:
    """By key, oldest first: the ETags of what Edgekeeper has written since then. A deletion's is empty."""
    found: dict[str, list[str]] = {}
    columns = OBJECTS.c["object_key", "written_at", "run_id", "step"].values()
    for page in in_pages([(key,) for key in keys]):
        is_recent = (OBJECTS.c.written_at >= since) & (OBJECTS.c.position == 0) & OBJECTS.c.etag.is_not(None)
        query = sa.select(*columns, OBJECTS.c.etag).where(among([OBJECTS.c.object_key], page), is_recent)
        for key, *_, etag in read_all(services.ops, Scan(query, columns)):
            found.setdefault(key, []).append(etag)
    return found


def delete_copies(account_id: str, keys: Collection[str]) -> Statement:
    """Of these objects, of those that hold the id in any of JSON's spellings, and of those that cannot be searched."""
    in_body = {to_json(spelled)[1:-1] for spelled in (account_id, json.dumps(account_id)[1:-1])}
    holds = [sa.func.instr(OBJECTS.c.object_key, account_id) > 0]
    holds += [sa.func.instr(OBJECTS.c.text, spelled) > 0 for spelled in sorted(in_body)]
    is_named = among([OBJECTS.c.object_key], [(key,) for key in keys])
    return sa.delete(OBJECTS).where(sa.or_(OBJECTS.c.is_searchable == 0, is_named, *holds))


def _of(run_id: str, entries: Sequence[ObjectEntry]) -> sa.ColumnElement[bool]:
    return among(OBJECTS.c[*OBJECTS_KEY[:3]].values(), [(run_id, entry.step, entry.key) for entry in entries])


def _parts(services: Services, change: ObjectChange) -> Iterator[dict[str, Any]]:
    write, before = change.write, change.write.before
    saved: dict[str, Any] = {
        "rows": [(*row[:3], row.agreement.encode(), row.earlier.encode(), row.owner) for row in change.rows]
    }
    if before:
        saved["metadata"] = before.metadata.custom, before.metadata.http, before.metadata.expiration
        try:
            saved["text"] = before.body.decode()
        except UnicodeDecodeError:
            saved["base64"] = base64.b64encode(before.body).decode()
    pieces = list(in_pages(to_json(saved), CHARACTERS_PER_PART))
    described = {
        "object_key": write.key,
        "is_searchable": len(pieces) == 1 and "base64" not in saved,
        "pair": migration_id(services, change.table),
        "table_name": change.table.name,
        "before_digest": content_digest(before),
        "after_digest": content_digest(write.after),
    }
    return (described | {"position": position, "text": text} for position, text in enumerate(pieces))


def _decoded(saved: dict[str, Any]) -> tuple[Content | None, list[CarriedRow]]:
    rows = [
        CarriedRow(table, Action(action), (shard, key), Agreement.decode(agreement), Agreement.decode(earlier), owner)
        for table, action, (shard, key), agreement, earlier, owner in saved["rows"]
    ]
    if "metadata" not in saved:
        return None, rows
    body = saved["text"].encode() if "text" in saved else base64.b64decode(saved["base64"])
    return Content(body, Metadata(*saved["metadata"])), rows
