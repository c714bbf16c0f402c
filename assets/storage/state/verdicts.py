"""The last comparison of each table and shard, so that one clean shard cannot turn a red check green."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

import sqlalchemy as sa

from assets.checks import as_code
from assets.storage.catalogue import Outcome, Table
from assets.storage.state.identity import for_tables, migration_id
from assets.storage.state.notices import notices_beside
from resources.database.base import Result
from resources.database.statements import Statement, insert_rows, json_rows, to_json
from resources.ops.schema import ops_table
from resources.services import Services
from resources.settings import BUCKET

VERDICTS = ops_table("verdicts")
OUT_OF_PARITY = (Outcome.MISSING, Outcome.DIFFERENT, Outcome.EXTRA, Outcome.UNREADABLE, Outcome.STRANDED)
FOR_A_PERSON = (Outcome.INVALID, Outcome.CONFLICT)
UNRESOLVED = (*OUT_OF_PARITY, *FOR_A_PERSON)


@dataclass
class Coverage:
    """What a shard's objects matched. A typo in a declaration shows as something that matches nothing."""

    objects: int = 0
    columns: list[str] = field(default_factory=list)  # Those for which some object had a value.
    unclaimed: int = 0  # JSON objects beside the sources, that no table claims.
    unclaimed_example: str = ""  # Masked.
    read: int = 0  # Of the objects, those whose content was fetched.
    pages: int = 0  # Of the listing of its whole run.
    has_shared_rows: bool = False  # Several objects make one row, or a row's key does not name its object.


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
    coverage: Coverage | None = None  # Version 0.1 recorded none.
    problem: str | None = None  # Why the comparison proves nothing.
    noticed_at: int | None = None  # When a notice last added to `outcomes` and `examples`. It is not stored.

    def count(self, outcomes: Iterable[Outcome]) -> int:
        return sum(self.outcomes[outcome] for outcome in outcomes)


_STORED = [name for name in Verdict.__annotations__ if name != "noticed_at"]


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
        return not (self.uncompared or self.problem or self.count(OUT_OF_PARITY))

    @property
    def is_filled(self) -> bool:
        outcomes = self.outcomes
        return not (self.uncompared or outcomes[Outcome.MISSING]) and outcomes[Outcome.SAME] > outcomes[Outcome.PENDING]

    @property
    def problem(self) -> str | None:
        return next((verdict.problem for verdict in self.shards.values() if verdict.problem), None)

    @property
    def gaps(self) -> list[str]:
        """What the table declares and nothing matches, and what lies beside its sources unclaimed."""
        covered = [verdict.coverage for verdict in self.shards.values() if verdict.coverage]
        gaps, table = [], self.table
        if unclaimed := sum(coverage.unclaimed for coverage in covered):
            noun = "JSON object" if table.store == BUCKET else "key"
            example = next(coverage.unclaimed_example for coverage in covered if coverage.unclaimed)
            gaps.append(
                f"no table claims {unclaimed:,} {noun}{'s' * (unclaimed > 1)} beside its source"
                f"{example and f', such as {as_code(example)}'}: declare a table, or name the keys under `ignore`"
            )
        if table.optional or len(covered) < len(table.shards()):
            return gaps
        matched = {name for coverage in covered for name in coverage.columns}
        empty = [column.name for column in table.columns if not (column.optional or column.name in matched)]
        if not any(coverage.objects for coverage in covered):
            gap = "its source matches no object"
        elif not matched:
            gap = "none of its objects makes a row"
        elif empty:
            gap = f"no object has a value for {', '.join(empty)}"
        else:
            return gaps
        return [f"{gap}: correct that, or declare it `optional`", *gaps]

    def count(self, outcomes: Iterable[Outcome]) -> int:
        return sum(self.outcomes[outcome] for outcome in outcomes)

    def describe(self, outcomes: Iterable[Outcome]) -> str:
        return ", ".join(f"{count:,} {outcome}" for outcome in outcomes if (count := self.outcomes[outcome]))

    def examples(self, outcomes: Sequence[Outcome], limit: int = 5) -> list[dict[str, str]]:
        found = [example for verdict in self.shards.values() for example in verdict.examples]
        return [example for outcome in outcomes for example in found if example["outcome"] == outcome][:limit]


def verdicts_query(services: Services, tables: Sequence[Table]) -> Statement:
    return sa.select(VERDICTS, notices_beside(VERDICTS).label("notices")).where(for_tables(services, VERDICTS, tables))


def verdicts_in(result: Result, tables: Sequence[Table]) -> dict[str, dict[str, Verdict]]:
    verdicts: dict[str, dict[str, Verdict]] = {table.name: {} for table in tables}
    shards = {table.name: table.shards() for table in tables}
    for row in result.dicts():
        _, table, shard = row.pop("pair"), row.pop("table_name"), row.pop("shard")
        decoded = {"outcomes": Counter(json.loads(row["outcomes"])), "examples": json.loads(row["examples"])}
        decoded["coverage"] = row["coverage"] and Coverage(**json.loads(row["coverage"]))
        for outcome, (count, seen_at, example) in json.loads(row.pop("notices") or "{}").items():
            if count:  # The verdict may have counted the same rows.
                decoded["outcomes"][outcome] = max(decoded["outcomes"][outcome], count)
                decoded["examples"] += [example] if example and example not in decoded["examples"] else []
                decoded["noticed_at"] = max(decoded.get("noticed_at", 0), seen_at)
        if shard in shards[table]:  # The table may have been declared with other shards since.
            verdicts[table][shard] = Verdict(**row | decoded)
    return verdicts


def read_parities(services: Services, tables: Sequence[Table]) -> list[Parity]:
    verdicts = verdicts_in(services.ops.execute(verdicts_query(services, tables)), tables)
    return [Parity(table, verdicts[table.name]) for table in tables]


def stored_verdicts(services: Services, table: Table) -> dict[str, Verdict]:
    """By shard, and without what notices add to them."""
    query = sa.select(VERDICTS, sa.null().label("notices")).where(for_tables(services, VERDICTS, [table]))
    return verdicts_in(services.ops.execute(query), [table])[table.name]


def store_verdicts(services: Services, table: Table, verdicts: Mapping[str, Verdict]) -> Statement:
    """A slow comparison never replaces one that started after it."""
    rows = [
        {"pair": migration_id(services, table), "table_name": table.name, "shard": shard}
        | {name: getattr(verdict, name) for name in _STORED}
        | {"outcomes": to_json(verdict.outcomes), "examples": to_json(verdict.examples)}
        | {"coverage": verdict.coverage and to_json(asdict(verdict.coverage))}
        for shard, verdict in verdicts.items()
    ]
    statement = insert_rows(VERDICTS, rows)
    return statement.on_conflict_do_update(
        ["pair", "table_name", "shard"],
        set_={name: statement.excluded[name] for name in _STORED},
        where=statement.excluded.compared_at >= VERDICTS.c.compared_at,
    )


def count_written(services: Services, table: Table, gained: Mapping[str, int]) -> Statement:
    """Keeps the counts true between comparisons. `gained` has each shard that was written, with its net new rows."""
    given, columns = json_rows(["shard", "rows"], list(gained.items())), VERDICTS.c
    same = sa.func.max(0, sa.func.coalesce(sa.func.json_extract(columns.outcomes, "$.same"), 0) + given.c.rows)
    counts = {name: sa.func.max(0, columns[name] + given.c.rows) for name in ("source_count", "table_count")}
    chosen = sa.update(VERDICTS).where(for_tables(services, VERDICTS, [table]), columns.shard == given.c.shard)
    return chosen.values(**counts, outcomes=sa.func.json_set(columns.outcomes, "$.same", same), clean_since=None)


def mark_shared_rows(services: Services, table: Table, shards: Sequence[str]) -> Statement:
    chosen = sa.update(VERDICTS).where(for_tables(services, VERDICTS, [table]), VERDICTS.c.shard.in_(shards))
    return chosen.values(coverage=sa.func.json_set(VERDICTS.c.coverage, "$.has_shared_rows", 1))
