"""Dagster stores a run's configuration before any op sees it, so what is personal comes out of it here."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from assets.storage.load import load_catalogue
from jobs.storage.erase import erase, without_sign_in_ids
from resources.settings import Settings


def config_to_store(settings: Settings, run: dg.DagsterRun) -> Mapping[str, Any]:
    return (
        without_sign_in_ids(load_catalogue(settings), run.run_config) if run.job_name == erase.name else run.run_config
    )
