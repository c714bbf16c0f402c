"""Asset keys, which mirror where the data is stored."""

from collections.abc import Iterable

import dagster as dg

from assets.storage.catalogue import Catalogue, Prefix, Schema, Table

OTHER_OBJECTS = dg.AssetKey(["r2", "other"])


def prefix_key(prefix: Prefix) -> dg.AssetKey:
    return dg.AssetKey(["r2", prefix.name])


def namespace_key(store: str) -> dg.AssetKey:
    return dg.AssetKey(["kv", store])


def table_key(table: Schema) -> dg.AssetKey:
    return dg.AssetKey(["d1", table.database, table.name])


def table_name(shown: str) -> str:
    """From a name, or from an asset key as the screens show it: `d1 / core / orders`."""
    return shown.rpartition("/")[2].strip()


def select_tables(catalogue: Catalogue, shown: Iterable[str]) -> list[Table]:
    return catalogue.select(list(map(table_name, shown)))
