"""The tables that Edgekeeper only reads."""

import warnings
from collections.abc import Iterator

import dagster as dg
import sqlalchemy as sa

from assets.steps import records_errors
from assets.storage.catalogue import Catalogue
from assets.storage.definitions.keys import table_key
from assets.storage.definitions.specs import table_spec
from assets.storage.preflight import is_named, usable_tables
from resources.services import Databases, Services


def observed_assets(catalogue: Catalogue) -> dg.AssetsDefinition:
    specs = [table_spec(catalogue, table) for table in catalogue.observed]

    # Beta in the pinned Dagster, and the only way to observe several assets in one step.
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        observing = dg.multi_observable_source_asset(specs=specs, can_subset=True, description="Count the rows.")

    @records_errors
    def observe_tables(
        context: dg.AssetExecutionContext,
        databases: dg.ResourceParam[Databases],
        catalogue: dg.ResourceParam[Catalogue],
    ) -> Iterator[dg.ObserveResult]:
        services = Services.using(databases)
        selected = [table for table in catalogue.observed if table_key(table) in context.selected_asset_keys]
        tables = usable_tables(services, [table for table in selected if is_named(services.settings, table.database)])
        for database in dict.fromkeys(table.database for table in tables):
            here = [table for table in tables if table.database == database]
            counts = services.database(database).batch(sa.select(sa.func.count()).select_from(t.sql) for t in here)
            for table, count in zip(here, counts, strict=True):
                yield dg.ObserveResult(asset_key=table_key(table), metadata={"dagster/row_count": count.scalar()})

    assets: dg.AssetsDefinition = observing(observe_tables)
    return assets
