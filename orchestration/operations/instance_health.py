"""The part of `doctor` that needs Dagster."""

import sqlalchemy as sa

from assets.operations.doctor import DoctorWarning
from orchestration.launch import open_instance
from resources.errors import EdgekeeperError, sqlite_advice
from resources.settings import Settings


def try_instance(settings: Settings) -> str:
    found = f"Its history is in {'PostgreSQL' if settings.cluster.postgres else 'the home folder'}."
    try:
        with open_instance(settings) as instance:
            is_running = instance.get_daemon_statuses(["SCHEDULER"])["SCHEDULER"].healthy
    except sa.exc.DBAPIError as error:
        raise EdgekeeperError(f"{found} It cannot be opened: {error.orig}.{sqlite_advice(error.orig)}") from None
    if not is_running:
        raise DoctorWarning(f"{found} No schedule runs until `edgekeeper ui` is started.")
    return f"{found} The daemon is running."
