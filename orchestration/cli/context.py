"""What commands work with, opened only once a command runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from orchestration.cli.console import note

if TYPE_CHECKING:
    from dagster import JobDefinition

    from assets.storage.catalogue import Catalogue
    from orchestration.launch import FinishedRun
    from resources.services import Services


def open_services() -> "Services":
    from resources.services import Services
    from resources.settings import load_settings

    settings = load_settings()
    if settings.catalogue_sections:  # Only the catalogue can tell its own section from a misspelt one.
        from assets.storage.load import load_catalogue

        load_catalogue(settings)
    return Services(settings, progress=note)


@contextmanager
def migration() -> Iterator[tuple["Services", "Catalogue"]]:
    """For a command that needs a store."""
    from assets.storage.load import load_catalogue

    with open_services() as services:
        if not services.settings.has_storage:
            _ = services.bucket  # Says that none is set.
        yield services, load_catalogue(services.settings)


def run_op(services: "Services", job: "JobDefinition", config: dict[str, Any], **resources: Any) -> "FinishedRun[Any]":
    """Run a job of one op, which may fail after it has sent its result."""
    from dagster import Definitions

    from orchestration.launch import run_job

    [op], alone = job.nodes, Definitions(jobs=[job], resources=resources)
    return run_job(services, job.name, among=alone, run_config={"ops": {op.name: {"config": config}}}, may_fail=True)
