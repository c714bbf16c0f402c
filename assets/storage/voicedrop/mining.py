"""`mining_queue`: what the miner has done and has yet to do, which the app works out by listing the whole bucket."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from assets.storage.catalogue import Index, Invalid, Kind, Source, Table, Unit
from assets.storage.voicedrop.common import BY_USER, SCOPE, USERS, integer, text
from resources.javascript import is_number, member

MAX_FAILURES = 5
OUTSTANDING = "mine_state NOT IN ('mined', 'empty')"
"""A query that uses this very condition reads only the outstanding rows, through their index."""

_MINABLE = Source(
    USERS,
    rf"(?!.*/(?:articles|style)/){SCOPE}"
    r"(?P<path>(?:.*/)?VoiceDrop-(?:style-[^/]*|mine-[^/]*\.(?i:txt|md)|[^/]*\.(?i:m4a)))",
)
_TASK = re.compile(r"(?:^|-)Task[A-Z][A-Za-z0-9]*(?:-|\Z)")


def _item(unit: Unit) -> Iterator[dict[str, Any]]:
    parts = unit.parts
    name = parts["path"].rpartition("/")[2]
    stem = name.rpartition(".")[0] or name
    kind = _kind(name, stem)
    sidecar = f"{parts['user_sub']}articles/{stem}"
    failures = _failures(unit, f"{sidecar}.minefail")
    if unit.find(f"{parts['user_sub']}style/{stem}.json" if kind == "style" else f"{sidecar}.json"):
        state = "mined"
    elif kind != "style" and unit.find(f"{sidecar}.empty"):
        state = "empty"
    elif kind == "audio" and failures >= MAX_FAILURES:
        state = "failed"
    elif unit.find(f"{sidecar}.blocked"):
        state = "blocked"
    elif unit.find(f"{sidecar}.asr.json") or unit.find(f"{sidecar}.asrdone.json"):
        state = "in_progress"
    else:
        state = "retrying" if failures >= 1 else "pending"
    yield {**parts, "stem": stem, "kind": kind, "mine_state": state, "fail_count": failures}


def _kind(name: str, stem: str) -> str:
    if name.startswith("VoiceDrop-style-"):
        return "style"
    if not name.lower().endswith(".m4a"):
        return "text"
    return "task" if _TASK.search(stem) else "audio"


def _failures(unit: Unit, key: str) -> int:
    if listed := unit.find(key):
        with suppress(Invalid):
            count = integer("count").store(member(unit.json(listed), "count"))
            return int(count) if is_number(count) else 0
    return 0


MINING_QUEUE = Table(
    name="mining_queue",
    description="One row per file that can be mined, with its state. Edgekeeper's own table.",
    kind=Kind.DERIVED,
    optional=True,
    auxiliary=True,
    columns=[
        text("user_sub", required=True),
        text("path", required=True, description="The object's key after the scope."),
        text("stem", required=True),
        text("kind", required=True, description="`audio`, `task`, `text` or `style`."),
        text(
            "mine_state",
            required=True,
            description="`mined` or `empty`; or, while outstanding, `failed`, `blocked`, `in_progress`, `retrying` or "
            "`pending`.",
        ),
        integer("fail_count", required=True, default=0),
    ],
    key=["user_sub", "path"],
    indexes=[Index("idx_mining_outstanding", ["mine_state"], where=OUTSTANDING)],
    owner="user_sub",
    sharding=BY_USER,
    sources=[_MINABLE],
    also_reads=[Source(USERS, rf"{SCOPE}(?:articles/[^/]*\.(?:json|empty|blocked|minefail)|style/[^/]*\.json)")],
    derive=_item,
)
