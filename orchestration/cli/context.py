"""What commands work with, opened only once a command runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from orchestration.cli.console import note
from resources.errors import EdgekeeperError

if TYPE_CHECKING:
    from assets.storage.catalogue import Catalogue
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
    """For a command that needs a bucket."""
    from assets.storage.load import load_catalogue

    with open_services() as services:
        _ = services.bucket  # Says so if none is set.
        yield services, load_catalogue(services.settings)


def run_op(
    services: "Services", job: str, op: str, config: dict[str, Any]
) -> tuple[dict[str, Any], EdgekeeperError | None]:
    """Run a job of one op. Returns its summary with the run's id, and the failure that followed the summary, if any."""
    from orchestration.launch import run_job

    run = run_job(services, job, run_config={"ops": {op: {"config": config}}}, may_fail=True)
    return {"run_id": run.run_id, **run.result(dict)}, run.failure
