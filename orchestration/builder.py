"""Joins every part's definitions. Building them touches no network and imports neither pandas nor boto3."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from assets.storage.load import load_catalogue
from jobs.audit import audit_job
from orchestration.audit import audit_schedule
from orchestration.dagster_resources import resources_of
from orchestration.fleet import definitions as fleet
from orchestration.operations import definitions as operations
from orchestration.operations.freshness import with_freshness
from orchestration.storage import definitions as storage
from resources.services import Services
from resources.settings import Settings


def build_definitions(services: Services) -> dg.Definitions:
    """Definitions whose runs and ticks use these services."""
    return join_definitions(services.settings, resources_of(services))


def join_definitions(settings: Settings, resources: Mapping[str, Any]) -> dg.Definitions:
    parts = dg.Definitions.merge(*(part.definitions(settings) for part in (storage, fleet, operations)))
    assets = [
        asset
        for asset in (*(parts.assets or ()), *(parts.asset_checks or ()))
        if isinstance(asset, dg.AssetsDefinition)
    ]
    observed = [key for asset in assets if asset.execution_type.value == "OBSERVATION" for key in asset.keys]
    daily = load_catalogue(settings).audited_daily if settings.has_storage else ()
    shared = dg.Definitions(
        jobs=[audit_job(observed)],
        schedules=[audit_schedule(observed, [key for asset in assets for key in asset.check_keys], daily)],
        resources=resources,
    )
    return with_freshness(dg.Definitions.merge(parts, shared))
