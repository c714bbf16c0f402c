"""The Dagster instance that the command line and the UI share: in the home folder, or in PostgreSQL."""

import json
import os
import re
from pathlib import Path

from filelock import FileLock

from resources.cluster.broker import require_extra
from resources.errors import EdgekeeperError, UsageError
from resources.settings import Settings

PACKAGE_ROOT = Path(__file__).parent.parent

# Dagster hands its configuration to other processes and machines, so that names variables and holds no values.
_POSTGRES_URL, _FOLDER = "RESOLVED_EDGEKEEPER_POSTGRES", "RESOLVED_EDGEKEEPER_INSTANCE"
_IN_POSTGRES = f"""
storage:
  postgres:
    postgres_url: {{ env: {_POSTGRES_URL} }}
local_artifact_storage:
  module: resources.dagster_internals
  class: LocalArtifactStorage
  config:
    base_dir: {{ env: {_FOLDER} }}
"""
_IN_THE_FOLDER = {  # The class and the folder of each storage.
    "run_storage": ("KeptOpenRuns", "history"),
    "event_log_storage": ("KeptOpenEventLog", "history/runs"),
    "schedule_storage": ("KeptOpenSchedules", "schedules"),
}
_BATCHES = "DAGSTER_EVENT_BATCH_SIZE"  # Without it, the event of each partition is stored on its own.
_STORAGE_RUNS_ON_WORKERS = 4


def prepare_instance(settings: Settings) -> Path:
    """Write the instance's configuration, set the variables that it names, and return its folder."""
    if settings.cluster.redis and not settings.cluster.postgres:
        raise UsageError("Workers record their steps in PostgreSQL, so Redis needs EDGEKEEPER_CLUSTER__POSTGRES too.")
    folder = settings.private_home() / "dagster"
    folder.mkdir(exist_ok=True)
    file, configuration = folder / "dagster.yaml", Path(__file__).with_name("dagster.yaml").read_text("utf-8")
    if settings.cluster.postgres:
        os.environ.update({_POSTGRES_URL: _reachable_postgres(settings), _FOLDER: str(folder)})
        configuration += _IN_POSTGRES
    else:
        os.environ[_BATCHES] = "1000"
        for storage, (name, place) in _IN_THE_FOLDER.items():
            entry = {"module": "resources.dagster_storage", "class": name, "config": {"base_dir": str(folder / place)}}
            configuration += f"{storage}: {json.dumps(entry, ensure_ascii=False)}\n"
    if settings.cluster.redis:
        configuration = configuration.replace("storage, limit: 1", f"storage, limit: {_STORAGE_RUNS_ON_WORKERS}")
    with FileLock(folder / "setup.lock"):
        if not file.exists() or file.read_text("utf-8") != configuration:
            draft = file.with_suffix(".draft")  # On a full disk, half a file would turn telemetry back on.
            draft.write_text(configuration, "utf-8")
            draft.replace(file)
    return folder


def child_environment(settings: Settings) -> dict[str, str]:
    """What a Dagster process needs on top of our own environment."""
    folder = str(prepare_instance(settings))
    return {
        **settings.handed_down(),
        **{name: os.environ[name] for name in (_POSTGRES_URL, _FOLDER) if settings.cluster.postgres},
        **({} if settings.cluster.postgres else {_BATCHES: os.environ[_BATCHES]}),
        "DAGSTER_HOME": folder,
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "PYTHONSAFEPATH": "1",  # The working directory may have an `assets` or `jobs` package of its own.
    }


def _reachable_postgres(settings: Settings) -> str:
    """The URL, with the driver that dagster-postgres brings, which is not SQLAlchemy's default."""
    given = settings.cluster.postgres.get_secret_value() if settings.cluster.postgres else ""
    url, is_valid = re.subn(r"^postgres(ql)?(\+psycopg2)?://", "postgresql+psycopg2://", given)
    if not is_valid:
        raise UsageError("Set EDGEKEEPER_CLUSTER__POSTGRES to postgresql://user:password@host/database.")
    require_extra("dagster_postgres")

    import sqlalchemy as sa

    try:
        sa.create_engine(url, poolclass=sa.NullPool, connect_args={"connect_timeout": 10}).connect().close()
    except (sa.exc.SQLAlchemyError, ValueError):  # The error's own text can quote the URL.
        raise EdgekeeperError(
            "PostgreSQL cannot be reached, or refuses the login. Check EDGEKEEPER_CLUSTER__POSTGRES with `psql`."
        ) from None
    return url
