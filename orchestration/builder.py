"""Joins every part's definitions. Building them touches no network and imports neither pandas nor boto3."""

import dagster as dg

from jobs.audit import audit
from orchestration.fleet import definitions as fleet
from orchestration.operations import definitions as operations
from orchestration.storage import definitions as storage
from resources.services import Services


def build_definitions(services: Services) -> dg.Definitions:
    parts = (part.definitions(services) for part in (storage, fleet, operations))
    return dg.Definitions.merge(*parts, dg.Definitions(jobs=[audit], resources={"services": services}))
