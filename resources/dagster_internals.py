"""All that Edgekeeper takes from Dagster's private modules and storage. Nothing else may import them.

Dagster's version is pinned in `pyproject.toml` for the sake of this file. Before moving the pin, read the file against
the new version and run its tests.
"""

import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import dagster as dg
import sqlalchemy as sa
from dagster._core.events import EngineEventData
from dagster._core.execution.plan import objects as plan_objects
from dagster._core.scheduler.instigation import TickStatus
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager
from dagster._core.storage.root import LocalArtifactStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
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
    """`dagster-daemon run`, in this process, without two things that would double what it takes while idle."""
    from dagster._core.storage.runs.sqlite import sqlite_run_storage
    from dagster._daemon import cli, controller

    # It would fetch every definition each minute, though they change only with a restart.
    controller.RELOAD_WORKSPACE_INTERVAL = 24 * 3600
    # It polls the queue each second, and would make a new engine, and so compile the query, for every poll.
    vars(sqlite_run_storage)["create_engine"] = cache(sa.create_engine)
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


class KeptOpenEventLog(SqliteEventLogStorage):
    """Dagster's SQLite event log, in the same files, without a new engine, connection and fsync for every event.

    A run stores some 250 events. With Dagster's own class, a small reconcile takes 3.2 s in place of 1.3 s.
    """

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sa.Engine] = {}  # The index's, and that of the run last used.
        self._tables: set[str] = set()
        self._columns: set[str] = set()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "KeptOpenEventLog":
        return cls(inst_data=inst_data, **config_value)

    def store_event(self, event: dg.EventLogEntry) -> None:
        super().store_event(event)
        # The UI follows a run by this file, which a write to its WAL leaves as it is.
        with suppress(FileNotFoundError):
            os.utime(self.path_for_shard(event.run_id))

    def has_table(self, table_name: str) -> bool:
        if table_name in self._tables or super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        super().dispose()
        with self._db_lock:
            self._close(*self._engines)

    def _has_asset_key_col_on_connection(self, conn: sa.Connection, column_name: str) -> bool:
        if column_name in self._columns or super()._has_asset_key_col_on_connection(conn, column_name):
            self._columns.add(column_name)
        return column_name in self._columns

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sa.Connection]:
        with self._db_lock:
            if shard not in self._engines:
                self._open(shard)
            with self._engines[shard].begin() as connection:
                yield connection

    def _open(self, shard: str) -> None:
        if shard != INDEX_SHARD_NAME:
            self._close(*self._engines.keys() - {INDEX_SHARD_NAME})
        arguments = {"timeout": SQLITE_BUSY_TIMEOUT_SECONDS, "check_same_thread": False}
        engine = sa.create_engine(self.conn_string_for_shard(shard), poolclass=sa.StaticPool, connect_args=arguments)
        with engine.begin() as connection:
            # A power cut may lose the last events, but cannot damage the file.
            connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
            is_ready = sa.inspect(connection).has_table("alembic_version")
        if not is_ready:
            self._initdb(engine)
        self._engines[shard] = engine

    def _close(self, *shards: str) -> None:
        for shard in shards:
            self._engines.pop(shard).dispose()
