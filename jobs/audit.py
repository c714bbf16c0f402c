"""Every asset check, evaluated now."""

from collections.abc import Sequence
from typing import Any

import dagster as dg


def audit_job(observed: Sequence[dg.AssetKey]) -> Any:
    return dg.define_asset_job(
        "audit",
        dg.AssetSelection.all_asset_checks() | dg.AssetSelection.assets(*observed),
        description="Count the observed tables and evaluate the asset checks. Writes nothing of the app's.",
        executor_def=dg.in_process_executor,
        tags={"dagster/max_runtime": 3600},
    )
