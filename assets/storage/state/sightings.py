"""What earlier comparisons saw in a store whose reads lag or whose keys expire. It holds digests and times."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from assets.storage.agreement import Place
from assets.storage.catalogue import Table
from assets.storage.state.identity import for_tables
from resources.database.base import Database
from resources.database.paging import Scan, in_pages, read_together
from resources.database.statements import Statement, among, insert_rows
from resources.ops.schema import ops_table
from resources.services import Services

SIGHTINGS = ops_table("sightings")
_PLACE = [SIGHTINGS.c.table_id, SIGHTINGS.c.shard, SIGHTINGS.c.key_digest]


class Sighting(NamedTuple):
    difference: str | None = None  # One that waits for a second look.
    seen_at: int | None = None  # When the first look at it had ended.
    expires_at: int | None = None  # When the last of the keys that make the row goes by itself.


NO_SIGHTING = Sighting()


def read_sightings(ops: Database, shards: Mapping[str, Collection[str]]) -> dict[tuple[str, str], dict[str, Sighting]]:
    """`shards` is by table id. Returns them by table id and shard, and then by the digest of the row's key."""
    columns, found = SIGHTINGS.c, defaultdict[tuple[str, str], dict[str, Sighting]](dict)
    scans = {
        table_id: Scan(
            sa.select(*columns[("shard", "key_digest", *Sighting._fields)]).where(
                columns.table_id == table_id, columns.shard.between(min(chosen), max(chosen))
            ),
            [columns.shard, columns.key_digest],
        )
        for table_id, chosen in shards.items()
        if chosen
    }
    for table_id, page in read_together(ops, scans):
        for shard, key, *sighting in page:
            found[table_id, shard][key] = Sighting(*sighting)
    return found


def read_sightings_at(ops: Database, table_id: str, places: Sequence[Place]) -> dict[Place, Sighting]:
    query, found = sa.select(*SIGHTINGS.c[("shard", "key_digest", *Sighting._fields)]), dict[Place, Sighting]()
    for page in in_pages([(table_id, *at) for at in places]):
        rows = ops.execute(query.where(among(_PLACE, page))).rows
        found |= {(shard, key): Sighting(*sighting) for shard, key, *sighting in rows}
    return found


def latest_sighting(services: Services, table: Table) -> int:
    """When the newest of its differences was first seen, or zero."""
    query = sa.select(sa.func.max(SIGHTINGS.c.seen_at)).where(
        for_tables(services, SIGHTINGS, [table]), SIGHTINGS.c.seen_at.is_not(None)
    )
    return services.ops.execute(query).scalar() or 0


def store_sightings(table_id: str, sightings: Mapping[Place, Sighting]) -> Iterator[Statement]:
    for page in in_pages([(table_id, *at) for at, sighting in sightings.items() if sighting == NO_SIGHTING]):
        yield sa.delete(SIGHTINGS).where(among(_PLACE, page))
    rows = [{"shard": at[0], "key_digest": at[1], **s._asdict()} for at, s in sightings.items() if s != NO_SIGHTING]
    for some in in_pages(rows):
        yield insert_rows(SIGHTINGS, some, table_id=table_id).prefix_with("OR REPLACE")
