"""Tool lists, stored once for each distinct content, in parts that fit a D1 row."""

from collections import defaultdict
from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from resources.database.base import Database
from resources.database.statements import Statement, among, json_rows
from resources.ledger.tables import Expression, tool_lists
from resources.mcp.tools import ToolList

PART_BYTES = 900_000  # Quoted as JSON, a part may double in size.
_REQUEST_BYTES = 4 * PART_BYTES


def storing(lists: Iterable[ToolList], now: Expression) -> list[Statement]:
    """Statements that store the lists, each small enough for one request."""
    groups: dict[int, list[tuple[str, int, str]]] = defaultdict(list)
    size = 0
    for digest, text in {tools.digest: tools.text for tools in lists}.items():
        for number, start in enumerate(range(0, len(text), PART_BYTES)):
            part = text[start : start + PART_BYTES]
            groups[size // _REQUEST_BYTES].append((digest, number, part))
            size += len(part)
    columns = ["digest", "part", "text"]
    return [
        insert(tool_lists)
        .from_select([*columns, "stored_at"], sa.select(json_rows(columns, parts), now).where(sa.true()))
        # A fresh time keeps expiry off an old list whose new run is still on its way.
        .on_conflict_do_update(["digest", "part"], set_={"stored_at": now})
        for parts in groups.values()
    ]


def read_lists(ops: Database, digests: Iterable[str]) -> dict[str, ToolList]:
    """The lists that are stored whole, by digest."""
    wanted = [(digest,) for digest in set(digests)]
    if not wanted:
        return {}
    query = sa.select(tool_lists.c.digest, tool_lists.c.text).where(among([tool_lists.c.digest], wanted))
    parts = defaultdict(list)
    for digest, text in ops.execute(query.order_by(tool_lists.c.digest, tool_lists.c.part)).rows:
        parts[digest].append(text)
    lists = {digest: ToolList("".join(texts)) for digest, texts in parts.items()}
    return {digest: tools for digest, tools in lists.items() if tools.digest == digest}
