"""Summing up days of the app's logs."""

import dagster as dg

from assets.storage.logs.assets import GROUP

log_summary = dg.define_asset_job(
    "log_summary",
    dg.AssetSelection.groups(GROUP),
    description="Sum up a range of days of the app's logs: calls, tokens, errors, latency and results.",
    executor_def=dg.in_process_executor,
    tags={"dagster/max_runtime": 3600},
)
