"""How old each asset may grow before the UI marks it."""

import warnings
from datetime import timedelta

import dagster as dg

from assets.fleet.definitions.tables import ledger_key

# Schedules bring these assets up to date at least once a day: one missed day warns, and two fail.
DAILY = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=50), warn_window=timedelta(hours=26))

_WRITTEN_BY_ROUNDS = {ledger_key(table) for table in ("rounds", "jobs", "runs", "attestations")}
_ON_DEMAND = {ledger_key("servers")}  # Without a registry, nothing refreshes it.


def with_freshness(definitions: dg.Definitions) -> dg.Definitions:
    """Give the policy to every asset that a schedule refreshes and that has none of its own."""
    materialisable = {
        key
        for asset in definitions.assets or ()
        if isinstance(asset, dg.AssetsDefinition) and asset.is_materializable
        for key in asset.keys
    }
    scheduled = materialisable - _ON_DEMAND | _WRITTEN_BY_ROUNDS

    def apply(spec: dg.AssetSpec) -> dg.AssetSpec:
        return dg.apply_freshness_policy(spec, DAILY, overwrite_existing=False) if spec.key in scheduled else spec

    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # Both calls are still previews.
        return definitions.map_asset_specs(func=apply)
