"""Which rows were last found wrong, so that a page can list them without comparing."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from assets.storage.catalogue import Outcome, Table
from assets.storage.catalogue.schema import Key
from assets.storage.state.identity import for_tables, table_id
from assets.storage.state.notices import NOTICES
from assets.storage.state.verdicts import UNRESOLVED, Parity, Verdict
from resources.database.statements import Statement, insert_rows, to_json, untagged
from resources.digest import digest
from resources.ops.schema import ops_table
from resources.services import Services

DIFFERENCES = ops_table("differences")
# For a whole table. Its shards share them equally.
LISTED_PER_OUTCOME = 500
_CHARACTERS = 500_000


class Difference(NamedTuple):
    """Its keys are not masked."""

    outcome: Outcome
    key: Key | None
    source: str | None
    reason: str
    conflict: str | None
    can_take_source: bool

    @property
    def reference(self) -> str:
        """Names it in a form, without its keys."""
        return digest(to_json([self.key, self.source, self.conflict]))[:12]


def store_differences(
    table: Table, own_id: str, compared_at: int, by_shard: Mapping[str, Iterable[Difference]]
) -> Iterator[Statement]:
    """A slow comparison never replaces one that started after it."""
    stored, shards = DIFFERENCES.c, len(table.shards())
    compared = stored.shard.in_(list(by_shard))
    yield sa.delete(DIFFERENCES).where(stored.table_id == own_id, compared, stored.compared_at <= compared_at)
    listed = {shard: ",".join(_first(found, shards)) for shard, found in by_shard.items()}
    if rows := [{"shard": shard, "listed": f"[{text}]"} for shard, text in listed.items() if text]:
        yield insert_rows(DIFFERENCES, rows, table_id=own_id, compared_at=compared_at).on_conflict_do_nothing()


def read_differences(services: Services, parity: Parity) -> list[Difference]:
    """In the order in which they need a person."""
    if not (shards := {name for name, verdict in parity.shards.items() if verdict.count(UNRESOLVED)}):
        return []
    found = {each.reference: each for shard, each in _listed(services, parity.table) if shard in shards}.values()
    return sorted(found, key=lambda each: (not each.conflict, each.outcome, str(each.key), each.source or ""))


def last_seen(services: Services, table: Table, conflicts: Collection[str]) -> dict[str, tuple[str, Difference]]:
    """Those of the conflicts that a comparison or the last `diff` has listed, each with its shard."""
    found = {each.conflict: (shard, each) for shard, each in _listed(services, table)}
    if not found.keys() >= set(conflicts):
        with suppress(OSError, ValueError), _shown_file(services, table).open(encoding="utf-8") as lines:
            shown = ((shard, _decoded(fields)) for shard, fields in map(json.loads, lines))
            found |= {each.conflict: (shard, each) for shard, each in shown if each.conflict in conflicts}
    return {name: found[name] for name in conflicts if name in found}


def keep_shown(services: Services, table: Table, shown: Iterable[tuple[str, Difference]]) -> None:
    """`diff` writes nothing to `ops`, so the shards and keys behind its ids go into the cache."""
    with suppress(OSError, ValueError):
        (file := _shown_file(services, table)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with file.open("w", encoding="utf-8") as lines:
            lines.writelines(f"{to_json(each)}\n" for each in shown)


def listed_with(services: Services, table: Table, verdicts: Mapping[str, Verdict]) -> dict[str, list[Difference]]:
    """By shard: what the very comparisons that gave these verdicts have listed."""
    query = sa.select(*DIFFERENCES.c["shard", "compared_at", "listed"]).where(
        for_tables(services, DIFFERENCES, [table])
    )
    return {
        shard: list(map(_decoded, json.loads(listed)))
        for shard, compared_at, listed in services.ops.execute(query).rows
        if shard in verdicts and verdicts[shard].compared_at == compared_at
    }


def _shown_file(services: Services, table: Table) -> Path:
    return services.settings.home / "cache" / f"{digest(table_id(services, table))}.shown"


def _listed(services: Services, table: Table) -> Iterator[tuple[str, Difference]]:
    compared = sa.select(*DIFFERENCES.c["shard", "listed"]).where(DIFFERENCES.c.table_id == table_id(services, table))
    noticed = sa.select(*NOTICES.c["shard", "listed"]).where(for_tables(services, NOTICES, [table]))
    for result in services.ops.batch([compared, noticed.limit(LISTED_PER_OUTCOME)]):
        for shard, listed in result.rows:
            yield from ((shard, _decoded(each)) for each in json.loads(listed or "[]"))


def _decoded(fields: Sequence[Any]) -> Difference:
    outcome, key, *rest = fields
    return Difference(Outcome(outcome), key and tuple(map(untagged, key)), *rest)


def _first(differences: Iterable[Difference], shards: int) -> Iterator[str]:
    characters = _CHARACTERS // shards
    for difference in differences:
        if len(text := to_json(difference)) < characters:
            characters -= len(text)
            yield text
