"""Tool lists, stored once for each distinct content, in parts that fit a D1 row."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from assets.fleet.ledger.tables import Expression, tool_lists
from assets.fleet.probe.tools import ToolList
from resources.database.base import Database
from resources.database.statements import Statement, among, json_rows

PART_BYTES = 900_000  # Quoted as JSON, a part may double in size.
_REQUEST_BYTES = 4 * PART_BYTES

Part = TypeVar("Part")


def store_statements(lists: Iterable[ToolList], now: Expression) -> list[Statement]:
    """Statements that store the lists, each small enough for one request."""
    parts = [
        (digest, number, text[start : start + PART_BYTES])
        for digest, text in {tools.digest: tools.text for tools in lists}.items()
        for number, start in enumerate(range(0, len(text), PART_BYTES))
    ]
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
    parts = defaultdict(list)
    for some in _in_requests((row[:2], row[2]) for row in ops.execute(sizes).rows):
        texts = sa.select(tool_lists.c.digest, tool_lists.c.text).where(among(key, some)).order_by(*key)
        for digest, text in ops.execute(texts).rows:
            parts[digest].append(text)
    lists = {digest: ToolList("".join(pieces)) for digest, pieces in parts.items()}
    return {digest: tools for digest, tools in lists.items() if tools.digest == digest}


def _in_requests(sized: Iterable[tuple[Part, int]]) -> list[list[Part]]:
    groups, total = defaultdict(list), 0
    for part, size in sized:
        groups[total // _REQUEST_BYTES].append(part)
        total += size
    return list(groups.values())
