"""What the UI shows about each prefix and table: description, columns, group and lineage."""

from collections.abc import Collection, Iterable

import dagster as dg

from assets.display import TABLES_PAGE, link, table_page
from assets.storage.catalogue import SHARDS, Catalogue, Schema, Table
from assets.storage.compare.listing import UNDECLARED, namespace_path
from assets.storage.definitions.keys import OTHER_OBJECTS, namespace_key, prefix_key, table_key
from resources.settings import BUCKET

SHARD_PARTITIONS = dg.StaticPartitionsDefinition(list(SHARDS))

OBJECT_COLUMNS = dg.TableSchema(
    [
        dg.TableColumn("key", "TEXT"),
        dg.TableColumn("size", "INTEGER", "Bytes."),
        dg.TableColumn("uploaded", "INTEGER", "Epoch milliseconds."),
        dg.TableColumn("etag", "TEXT"),
    ]
)
KEY_COLUMNS = dg.TableSchema(
    [
        dg.TableColumn("key", "TEXT"),
        dg.TableColumn("metadata", "TEXT", "JSON."),
        dg.TableColumn("expiration", "INTEGER", "Epoch seconds."),
    ]
)


def prefix_specs(catalogue: Catalogue) -> dict[str, dg.AssetSpec]:
    """By path. A namespace is one asset."""
    namespaces = {
        namespace_path(name): dg.AssetSpec(
            namespace_key(name),
            description=f"The KV namespace `{name}`. A run lists only the keys that begin as a source does.",
            group_name="kv",
            kinds={"kv"},
            metadata={"dagster/column_schema": KEY_COLUMNS},
            skippable=True,
        )
        for name in catalogue.namespaces
    }
    return (_bucket_specs(catalogue) if BUCKET in catalogue.stores else {}) | namespaces


def _bucket_specs(catalogue: Catalogue) -> dict[str, dg.AssetSpec]:
    """Logs have daily partitions and a job of their own."""
    described = {
        path: (prefix_key(prefix), prefix.description or f"Every object under `{path or '/'}`.", prefix.lead)
        for path, prefix in catalogue.all_prefixes.items()
        if not prefix.daily
    }
    described[UNDECLARED] = (OTHER_OBJECTS, "Every object that lies under no other prefix. Counted, never read.", None)
    return {
        path: dg.AssetSpec(
            key,
            description=description,
            group_name="bucket",
            kinds={"r2"},
            partitions_def=SHARD_PARTITIONS if lead else None,
            metadata={"dagster/column_schema": OBJECT_COLUMNS},
            skippable=True,
        )
        for path, (key, description, lead) in described.items()
    }


def table_spec(catalogue: Catalogue, table: Schema) -> dg.AssetSpec:
    columns = [
        dg.TableColumn(
            column.name,
            column.type,
            column.description,
            dg.TableColumnConstraints(
                nullable=not (column.required or column.name in table.key),
                other=["primary key"] if column.name in table.key else None,
            ),
            tags={"personal": ""} if column.personal else None,
        )
        for column in table.columns
    ]
    description = table.description or f"One row per {', '.join(table.key)}."
    filled = table if isinstance(table, Table) else None
    return dg.AssetSpec(
        table_key(table),
        description=f"{description} [Its phase, parity and differences]({table_page(table.name)})"
        if filled
        else description,
        group_name=table.database,
        kinds={"d1"},
        metadata={"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": table.name}
        | link(table_page(table.name) if filled else TABLES_PAGE),
        tags={"kind": filled.kind.value} | ({"step": filled.step} if filled.step else {}) if filled else {},
        deps=list(_dependencies(catalogue, filled)) if filled else None,
        partitions_def=SHARD_PARTITIONS if filled and filled.sharding else None,
        skippable=True,
    )


def keys_to_fill(catalogue: Catalogue, tables: Collection[Table], *, sharded: bool | None = None) -> list[dg.AssetKey]:
    """The tables with the prefixes that they are made from; with all tables, every prefix."""
    paths = {source.prefix for table in tables if table.store == BUCKET for source in table.sources}
    paths |= {namespace_path(table.store) for table in tables}
    is_everything = all(table in tables or table.auxiliary for table in catalogue.tables)
    specs = [spec for path, spec in prefix_specs(catalogue).items() if path in paths or is_everything]
    specs += [table_spec(catalogue, table) for table in tables]
    return [spec.key for spec in specs if sharded in (None, spec.partitions_def is not None)]


def _dependencies(catalogue: Catalogue, table: Table) -> Iterable[dg.AssetKey]:
    if table.store == BUCKET:
        paths = dict.fromkeys(source.prefix for source in (*table.sources, *table.also_reads))
        yield from (prefix_key(catalogue.all_prefixes[path]) for path in paths)
    else:
        yield namespace_key(table.store)
    yield from (table_key(catalogue.table(name)) for name in table.after)
