"""What comparisons of single units have met since their shard's verdict. A notice can only make a verdict worse."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from assets.storage.catalogue import Outcome, Table
from assets.storage.state.identity import for_tables, migration_id
from resources.database.paging import in_pages
from resources.database.statements import Statement, among, insert_rows, json_rows, to_json
from resources.ops.schema import ops_table
from resources.services import Services

NOTICES = ops_table("notices")
NOTICED = [outcome for outcome in Outcome if outcome not in (Outcome.SAME, Outcome.EXPECTED)]
_RESOLVABLE = [Outcome.PENDING, Outcome.MISSING, Outcome.DIFFERENT, Outcome.EXTRA, Outcome.UNREADABLE]
WHOLE_SHARD = ""  # In place of a unit: only a comparison of the whole shard can tell what some change means.
_MOST_COUNTED = 1000  # Units, for each shard and outcome.


class Notice(NamedTuple):
    shard: str
    outcome: str
    unit: str
    rows: int = 1
    example: dict[str, str] | None = None  # Masked.
    listed: Sequence[tuple[Any, ...]] = ()  # The first of its differences.


def notices_beside(verdicts: sa.TableClause) -> sa.ColumnElement[Any]:
    """For each verdict, a JSON object: by outcome, the count, the last time, and an example."""
    notices, summaries = NOTICES.name, []
    same_shard = " AND ".join(f"{name} = {verdicts.name}.{name}" for name in ("pair", "table_name", "shard"))
    for outcome in NOTICED:
        some = f"SELECT * FROM {notices} WHERE {same_shard} AND outcome = '{outcome}' LIMIT {_MOST_COUNTED}"
        summaries.append(
            f"'{outcome}', json((SELECT json_array(sum(count), max(seen_at), json(example)) FROM ({some})))"
        )
    is_any = f"EXISTS (SELECT 1 FROM {notices} WHERE {same_shard})"
    return sa.literal_column(f"iif({is_any}, json_object({', '.join(summaries)}), NULL)")


def replace_notices(
    services: Services, table: Table, units: Sequence[tuple[str, str]], notices: Sequence[Notice], at: int
) -> Iterator[Statement]:
    """`units`, each with its shard, have been compared again."""
    for page in in_pages([(shard, outcome, unit) for shard, unit in units for outcome in NOTICED]):
        place = NOTICES.c["pair", "table_name", "shard", "outcome", "unit"].values()
        pair = migration_id(services, table)
        yield sa.delete(NOTICES).where(among(place, [(pair, table.name, *row) for row in page]))
    for some in in_pages(notices):
        rows = [
            {"shard": shard, "outcome": outcome, "unit": unit, "count": count}
            | {"example": example and to_json(example), "listed": to_json(listed)}
            for shard, outcome, unit, count, example, listed in some
        ]
        common = {"pair": migration_id(services, table), "table_name": table.name, "seen_at": at}
        yield insert_rows(NOTICES, rows, **common).prefix_with("OR REPLACE")


def leave_to_full_run(services: Services, tables: Sequence[Table]) -> None:
    """Something may have changed these tables, and no key says where."""
    for table in tables:
        notices = [Notice(shard, Outcome.PENDING, WHOLE_SHARD) for shard in table.shards()]
        services.ops.batch(replace_notices(services, table, (), notices, services.now()))


def noticed_shards(services: Services, tables: Sequence[Table], older_than: int) -> dict[Table, dict[str, bool]]:
    """The shards with a notice that a reconcile may resolve, and whether it is for the whole shard or that old."""
    places = [(migration_id(services, table), table.name, shard) for table in tables for shard in table.shards()]
    given, columns = json_rows(["pair", "table_name", "shard"], places), NOTICES.c
    resolvable = sa.exists().where(*(columns[c.name] == c for c in given.c), columns.outcome.in_(_RESOLVABLE))
    is_due = resolvable.where((columns.unit == WHOLE_SHARD) | (columns.seen_at < older_than))
    rows = services.ops.execute(sa.select(given.c.table_name, given.c.shard, is_due).where(resolvable)).rows
    return {table: {shard: bool(due) for name, shard, due in rows if name == table.name} for table in tables}


def clear_notices(services: Services, table: Table, shards: Collection[str], until: int) -> Statement:
    """A comparison of whole shards has seen all that was noticed before it began."""
    older = NOTICES.c.shard.in_(shards) & (NOTICES.c.seen_at <= until)
    return sa.delete(NOTICES).where(for_tables(services, NOTICES, [table]), older)
