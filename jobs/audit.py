"""Every asset check, evaluated now."""

import dagster as dg

audit = dg.define_asset_job(
    "audit",
    dg.AssetSelection.all_asset_checks(),
    description="Evaluate the asset checks. Writes nothing to the app's bucket or tables.",
    executor_def=dg.in_process_executor,
    tags={"dagster/max_runtime": 3600},
)
