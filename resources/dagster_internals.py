"""What Edgekeeper takes from Dagster's private modules. Only this file and `dagster_storage.py` may import them.

Dagster's version is pinned in `pyproject.toml` for their sake. Before moving the pin, read both files against the new
version and run their tests.
"""

import json
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import dagster as dg
import sqlalchemy as sa
from dagster._core.events import EngineEventData
from dagster._core.execution.plan import objects as plan_objects
from dagster._core.scheduler.instigation import TickStatus
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager
from dagster._core.storage.root import LocalArtifactStorage
from dagster._core.storage.tags import GRPC_INFO_TAG
from dagster._utils.error import SerializableErrorInfo, serializable_error_info_from_exc_info  # type: ignore[attr-defined]

if TYPE_CHECKING:
    from starlette.types import ASGIApp

CONFIGURED_CLASSES = (NoOpComputeLogManager, LocalArtifactStorage)  # `dagster.yaml` finds them in this module.


# The server


@contextmanager
def web_app(instance: dg.DagsterInstance, workspace_file: str) -> Iterator["ASGIApp"]:
    """Dagster's UI and GraphQL. Its own command would serve them with nothing in front."""
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import WorkspaceFileTarget
    from dagster_webserver import cli
    from dagster_webserver.app import create_app_from_workspace_process_context

    instance.optimize_for_webserver(
        cli.DEFAULT_DB_STATEMENT_TIMEOUT, cli.DEFAULT_POOL_RECYCLE, cli.DEFAULT_POOL_MAX_OVERFLOW
    )
    with WorkspaceProcessContext(instance, WorkspaceFileTarget([workspace_file]), dg.__version__) as workspace:
        yield create_app_from_workspace_process_context(workspace, live_data_poll_rate=2000)


@contextmanager
def code_server(code_socket: Path, location: str, module: str, folder: Path, patience: float) -> Iterator[None]:
    """`dagster api grpc`, in threads of this process. It ends with its runs, which get `patience` seconds."""
    from dagster._core.origin import DEFAULT_DAGSTER_ENTRY_POINT
    from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
    from dagster._core.utils import FuturesAwareThreadPoolExecutor
    from dagster._grpc.client import DagsterGrpcClient
    from dagster._grpc.server import DagsterApiServer, DagsterGrpcServer

    ended, logger, pool = threading.Event(), logging.getLogger("dagster.code_server"), FuturesAwareThreadPoolExecutor()
    target = LoadableTargetOrigin(executable_path=sys.executable, module_name=module, working_directory=str(folder))
    api = DagsterApiServer(ended, logger, pool, target, entry_point=DEFAULT_DAGSTER_ENTRY_POINT, location_name=location)
    server = DagsterGrpcServer(ended, api, logger, pool, socket=str(code_socket))
    (serving := threading.Thread(target=server.serve, name="code server", daemon=True)).start()
    try:
        yield
    finally:
        DagsterGrpcClient(socket=str(code_socket)).shutdown_server()
        serving.join(patience)


def run_daemon(arguments: Sequence[str]) -> None:
    """`dagster-daemon run`, in this process."""
    from dagster._daemon import cli, controller

    # It would fetch every definition each minute, though they change only with a restart.
    controller.RELOAD_WORKSPACE_INTERVAL = 24 * 3600
    cli.run_command(arguments, standalone_mode=False)


def runs_under_way(instance: dg.DagsterInstance, code_socket: Path) -> list[dg.DagsterRun]:
    """Those that the code server on this socket has started."""
    statuses = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    runs = instance.get_runs(dg.RunsFilter(statuses=statuses))
    return [run for run in runs if json.loads(run.tags.get(GRPC_INFO_TAG, "{}")).get("socket") == str(code_socket)]


def celery_app(options: dict[str, Any], task_class: type) -> Any:
    """The app that `dagster-celery worker` builds, with our class for its one task."""
    from dagster_celery.executor import CeleryExecutor
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task

    app = make_app(CeleryExecutor.for_cli(**options).app_args())
    create_task(app, base=task_class)
    return app


# Failures


class PlainFailure(dg.Failure):
    """Recorded as its sentence alone. Dagster would bury that under a class name and forty lines of stack."""


def _error_info(exc_info: Any) -> SerializableErrorInfo:
    if isinstance(failure := exc_info[1], PlainFailure):
        return SerializableErrorInfo(f"{failure.description}\n", [], PlainFailure.__name__)
    return serializable_error_info_from_exc_info(exc_info)


vars(plan_objects)["serializable_error_info_from_exc_info"] = _error_info


# The history


class LastTick(NamedTuple):
    subject: str  # As in "sensor alerts".
    has_failed: bool
    error: Any  # With `cls_name`, `message` and `cause`, or None.


def last_ticks(instance: dg.DagsterInstance) -> Iterator[LastTick]:
    """Of each schedule and sensor that has finished one."""
    done = [TickStatus.SUCCESS, TickStatus.SKIPPED, TickStatus.FAILURE]
    for state in instance.all_instigator_state():
        subject = f"{state.instigator_type.value.lower()} {state.instigator_name}"
        for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1, statuses=done):
            yield LastTick(subject, tick.status is TickStatus.FAILURE, tick.error)


class LastResult(NamedTuple):
    key: dg.AssetCheckKey
    run_id: str
    logged_at: float
    result: dg.AssetCheckEvaluation


def last_check_results(instance: dg.DagsterInstance, keys: Iterable[dg.AssetCheckKey]) -> Iterator[LastResult]:
    """Of each check that has been evaluated."""
    for key, summary in instance.event_log_storage.get_asset_check_summary_records(list(keys)).items():
        if (record := summary.last_completed_check_execution_record) and record.event and record.evaluation:
            yield LastResult(key, record.run_id, record.event.timestamp, record.evaluation)


def expire_check_results(instance: dg.DagsterInstance, before: datetime) -> None:
    """They outlive their runs, and Dagster has no call that deletes them. Each check keeps its last verdict."""
    storage, results = instance.event_log_storage, AssetCheckExecutionsTable
    assert isinstance(storage, SqlEventLogStorage)
    verdicts = sa.select(sa.func.max(results.c.id)).where(results.c.execution_status != "PLANNED")
    latest = verdicts.group_by(results.c.asset_key, results.c.check_name).correlate(None)
    is_old = results.c.evaluation_event_timestamp < before.replace(tzinfo=None)
    with storage.index_connection() as connection:
        connection.execute(sa.delete(results).where(is_old, results.c.id.not_in(latest)))


def forget_run_config(instance: dg.DagsterInstance, run_id: str) -> None:
    """Dagster stores a run's configuration before any op can refuse it, and has no call that changes it."""
    if run := instance.get_run_by_id(run_id):
        instance.run_storage.delete_run(run_id)
        instance.run_storage.add_run(run._replace(run_config={}))


def screen_run_configs(instance: dg.DagsterInstance, screen: Callable[[dg.DagsterRun], Mapping[str, Any]]) -> None:
    """From now on this instance stores each new run with the configuration that `screen` gives for it."""
    add_run = instance.run_storage.add_run
    instance.run_storage.add_run = lambda run: add_run(run._replace(run_config=screen(run)))  # type: ignore[method-assign,assignment]


def log_with_metadata(context: dg.OpExecutionContext, message: str, metadata: Mapping[str, Any]) -> None:
    """A line in the run's log that shows tables and links, which Dagster offers only on outputs and assets."""
    context.instance.report_engine_event(message, context.run, EngineEventData(metadata))


def files_of_runs(instance: dg.DagsterInstance) -> dict[Path, str]:
    """Each run's event database and folder of outputs, with the run's id."""
    root, run_id = Path(instance.root_directory), "????????-????-????-????-????????????"
    files = [*root.glob(f"history/runs/{run_id}.db*"), *root.glob(f"storage/{run_id}")]
    return {file: file.name[: len(run_id)] for file in files}
