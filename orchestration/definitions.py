"""The code location that `edgekeeper ui` loads."""

import dagster as dg

from orchestration.builder import join_definitions
from orchestration.dagster_resources import resources_from
from resources.settings import load_settings


@dg.definitions
def defs() -> dg.Definitions:
    settings = load_settings()
    return join_definitions(settings, resources_from(settings))
