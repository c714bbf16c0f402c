"""Asset keys, which mirror where the data is stored."""

import dagster as dg

from assets.storage.catalogue import Prefix, Schema

OTHER_OBJECTS = dg.AssetKey(["r2", "other"])


def prefix_key(prefix: Prefix) -> dg.AssetKey:
    return dg.AssetKey(["r2", prefix.name])


def namespace_key(store: str) -> dg.AssetKey:
    return dg.AssetKey(["kv", store])


def table_key(table: Schema) -> dg.AssetKey:
    return dg.AssetKey(["d1", table.database, table.name])
