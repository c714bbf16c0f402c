"""The last comparison of each table and shard, so that one clean shard cannot turn a red check green."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from assets.storage.catalogue import Outcome, Table
from assets.storage.records.pair import about, pair_of
from resources.database.statements import Statement, insert_rows, to_json
from resources.ops.schema import ops_table
from resources.services import Services

VERDICTS = ops_table("verdicts")
OUT_OF_PARITY = (Outcome.MISSING, Outcome.DIFFERENT, Outcome.EXTRA, Outcome.UNREADABLE)
FOR_A_PERSON = (Outcome.INVALID, Outcome.CONFLICT)


@dataclass(frozen=True)
class Verdict:
    run_id: str
    compared_at: int
    source_count: int
    table_count: int
    outcomes: Counter[str]
    examples: list[dict[str, str]]  # Masked.
    listing: str  # A digest of the objects that were compared.
    clean_since: int | None  # No difference and no repair since then.

    def count(self, outcomes: Iterable[Outcome]) -> int:
        return sum(self.outcomes[outcome] for outcome in outcomes)


@dataclass(frozen=True)
class Parity:
    """A table's verdicts taken together."""

    table: Table
    shards: Mapping[str, Verdict]

    @property
    def outcomes(self) -> Counter[str]:
        return sum((verdict.outcomes for verdict in self.shards.values()), Counter())

    @property
    def source_count(self) -> int:
        return sum(verdict.source_count for verdict in self.shards.values())

    @property
    def table_count(self) -> int:
        return sum(verdict.table_count for verdict in self.shards.values())

    @property
    def uncompared(self) -> list[str]:
        return [shard for shard in self.table.shards() if shard not in self.shards]

    @property
    def holds(self) -> bool:
        return not self.uncompared and not self.count(OUT_OF_PARITY)

    def count(self, outcomes: Iterable[Outcome]) -> int:
        return sum(self.outcomes[outcome] for outcome in outcomes)

    def describe(self, outcomes: Iterable[Outcome]) -> str:
        return ", ".join(f"{count:,} {outcome}" for outcome in outcomes if (count := self.outcomes[outcome]))

    def examples(self, outcomes: Sequence[Outcome], limit: int = 5) -> list[dict[str, str]]:
        found = [example for verdict in self.shards.values() for example in verdict.examples]
        return [example for outcome in outcomes for example in found if example["outcome"] == outcome][:limit]


def read_verdicts(services: Services, tables: Sequence[Table]) -> dict[str, dict[str, Verdict]]:
    verdicts: dict[str, dict[str, Verdict]] = {table.name: {} for table in tables}
    shards = {table.name: table.shards() for table in tables}
    for row in services.ops.execute(sa.select(VERDICTS).where(about(services, VERDICTS, tables))).dicts():
        _, table, shard = row.pop("pair"), row.pop("table_name"), row.pop("shard")
        decoded = {"outcomes": Counter(json.loads(row["outcomes"])), "examples": json.loads(row["examples"])}
        if shard in shards[table]:  # The table may have been declared with other shards since.
            verdicts[table][shard] = Verdict(**row | decoded)
    return verdicts


def read_parities(services: Services, tables: Sequence[Table]) -> list[Parity]:
    verdicts = read_verdicts(services, tables)
    return [Parity(table, verdicts[table.name]) for table in tables]


def store_verdicts(services: Services, table: Table, verdicts: Mapping[str, Verdict]) -> Statement:
    """A slow comparison never replaces one that started after it."""
    rows = [
        {"pair": pair_of(services, table), "table_name": table.name, "shard": shard}
        | vars(verdict)
        | {"outcomes": to_json(verdict.outcomes), "examples": to_json(verdict.examples)}
        for shard, verdict in verdicts.items()
    ]
    statement = insert_rows(VERDICTS, rows)
    return statement.on_conflict_do_update(
        ["pair", "table_name", "shard"],
        set_={field: statement.excluded[field] for field in Verdict.__annotations__},
        where=statement.excluded.compared_at >= VERDICTS.c.compared_at,
    )
