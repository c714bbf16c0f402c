"""The part of `doctor` that needs Dagster."""

from jobs.operations.doctor import Caution
from orchestration.launch import open_instance
from resources.settings import Settings


def try_instance(settings: Settings) -> str:
    with open_instance(settings) as instance:
        found = f"Its history is in {'PostgreSQL' if settings.cluster.postgres else 'the home folder'}."
        if not instance.get_daemon_statuses(["SCHEDULER"])["SCHEDULER"].healthy:
            raise Caution(f"{found} No schedule runs until `edgekeeper ui` is started.")
    return f"{found} The daemon is running."
