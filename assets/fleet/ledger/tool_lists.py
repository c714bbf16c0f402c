"""Tool lists, stored once for each distinct content. Release 0.1.0 stored a large one whole, in parts."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.ledger.tables import Expression, tool_lists
from assets.fleet.probe.tools import ToolList
from resources.database.base import Database
from resources.database.statements import Statement, among, json_rows

_REQUEST_BYTES = 3_600_000
_PARTS = sa.select(tool_lists.c.digest, tool_lists.c.text).order_by(tool_lists.c.digest, tool_lists.c.part)

Part = TypeVar("Part")


def store_statements(lists: Iterable[ToolList], now: Expression) -> list[Statement]:
    """Statements that store abridged lists, each small enough for one request."""
    parts = [(digest, 0, text) for digest, text in {tools.digest: tools.text for tools in lists}.items()]
    columns = ["digest", "part", "text"]
    return [
        insert(tool_lists)
        .from_select([*columns, "stored_at"], sa.select(json_rows(columns, some), now).where(sa.true()))
        # A fresh time keeps expiry off an old list whose new run is still on its way.
        .on_conflict_do_update(["digest", "part"], set_={"stored_at": now})
        for some in _in_requests((part, len(part[2])) for part in parts)
    ]


def read_lists(ops: Database, digests: Iterable[str]) -> dict[str, ToolList]:
    """The lists that are stored whole, by digest."""
    wanted, key = [(digest,) for digest in set(digests)], [tool_lists.c.digest, tool_lists.c.part]
    if not wanted:
        return {}
    sizes = sa.select(*key, sa.func.length(tool_lists.c.text)).where(among(key[:1], wanted)).order_by(*key)
    requests = _in_requests((row[:2], row[2]) for row in ops.execute(sizes).rows)
    return whole_lists(row for some in requests for row in ops.execute(_PARTS.where(among(key, some))).rows)


def parts_query(digests: sa.Select[Any]) -> Statement:
    """For `whole_lists`, where a caller reads a few lists in a request that it makes anyway."""
    return _PARTS.where(tool_lists.c.digest.in_(digests))


def whole_lists(rows: Iterable[tuple[Any, ...]]) -> dict[str, ToolList]:
    parts = defaultdict(list)
    for digest, text in rows:
        parts[digest].append(text)
    lists = {digest: ToolList("".join(pieces)) for digest, pieces in parts.items()}
    return {digest: tools for digest, tools in lists.items() if tools.digest == digest}


def _in_requests(sized: Iterable[tuple[Part, int]]) -> list[list[Part]]:
    groups, total = defaultdict(list), 0
    for part, size in sized:
        groups[total // _REQUEST_BYTES].append(part)
        total += size
    return list(groups.values())
