"""Dagster's SQLite storages, in the same files, without a new engine, connection and fsync for every statement.

A reconcile of 13 tables stores some 400 events. With Dagster's own classes, that takes longer than its imports.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Self
from uuid import uuid4

import dagster as dg
import sqlalchemy as sa
from dagster._core.events import ASSET_EVENTS
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from dagster._core.storage.runs.sqlite.sqlite_run_storage import SqliteRunStorage
from dagster._core.storage.schedules.sqlite.sqlite_schedule_storage import SqliteScheduleStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS, create_db_conn_string


def _engine(url: str) -> sa.Engine:
    engine = sa.create_engine(url, pool_size=1, max_overflow=-1, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})
    # A power cut may lose the last writes, but cannot damage the file.
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = NORMAL"))
    return engine


def _is_set_up(engine: sa.Engine) -> bool:
    """Dagster's own test also loads every migration that it has ever had."""
    with engine.connect() as connection:
        is_stamped = sa.inspect(connection).has_table("alembic_version")
        return is_stamped and bool(connection.exec_driver_sql("SELECT count(*) FROM alembic_version").scalar())


class _KeptOpen:
    file: ClassVar[str]
    from_local: Any  # Dagster's, which makes the tables.

    def __init__(self, conn_string: str, inst_data: Any = None) -> None:
        self._engine = _engine(conn_string)
        super().__init__(conn_string, inst_data)  # type: ignore[call-arg]

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        Path(folder := config_value["base_dir"]).mkdir(parents=True, exist_ok=True)
        storage = cls(create_db_conn_string(folder, cls.file), inst_data)
        if not _is_set_up(storage._engine):
            cls.from_local(folder).dispose()
        return storage

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self._engine.dispose()


class KeptOpenRuns(_KeptOpen, SqliteRunStorage):
    file = "runs"

    def delete_run(self, run_id: str) -> None:
        """Its configuration may name an account, and would stay in the WAL for as long as a connection is open."""
        super().delete_run(run_id)
        with self.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


class KeptOpenSchedules(_KeptOpen, SqliteScheduleStorage):
    file = "schedules"


class KeptOpenEventLog(SqliteEventLogStorage):
    """Each run has a database of its own, and an index repeats the events that outlast a run."""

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
        self._tell_watchers(event.run_id)

    def store_event_batch(self, events: Sequence[dg.EventLogEntry]) -> None:
        """A batch is of one run: all that it plans, or the partitions of one asset."""
        of_assets = [event for event in events if event.dagster_event_type in ASSET_EVENTS]
        if rows := list(map(self._event_to_row, of_assets)):
            insert = SqlEventLogStorageTable.insert()
            with self.run_connection(run_id := events[0].run_id) as connection:
                connection.execute(insert, rows)
            with self.index_transaction() as connection:
                ids = [connection.execute(insert, row).lastrowid for row in rows]
                self._store_asset_event_tags(connection, of_assets, ids)
                # An asset's own row holds only its last event.
                for last in {row["asset_key"]: at for at, row in enumerate(rows)}.values():
                    self._store_asset_event(connection, of_assets[last], ids[last])
            self._tell_watchers(run_id)
        super().store_event_batch([event for event in events if event.dagster_event_type not in ASSET_EVENTS])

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
            if not (file := Path(self.path_for_shard(shard))).exists():
                self._create(file)
        engine = _engine(self.conn_string_for_shard(shard))
        if not _is_set_up(engine):
            self._initdb(engine)
        self._engines[shard] = engine

    def _create(self, file: Path) -> None:
        """As a copy of an empty one, since Dagster makes it in some forty transactions. It appears whole, or not."""
        empty, draft = file.with_name(f"dagster-{dg.__version__}.empty"), file.with_name(f"{file.name}-{uuid4()}")
        try:
            if not empty.exists():
                self._initdb(sa.create_engine(sa.URL.create("sqlite", database=str(draft)), poolclass=sa.NullPool))
                draft.replace(empty)
            with empty.open("rb") as original, draft.open("wb") as copy:
                shutil.copyfileobj(original, copy)
                copy.flush()
                os.fsync(copy.fileno())
            with suppress(OSError):  # Another process was first, or there are no hard links and Dagster makes it.
                file.hardlink_to(draft)
        finally:
            draft.unlink(missing_ok=True)

    def _tell_watchers(self, run_id: str) -> None:
        """The UI follows a run by its file, which a write to the WAL leaves as it is."""
        with suppress(FileNotFoundError):
            os.utime(self.path_for_shard(run_id))

    def _close(self, *shards: str) -> None:
        for shard in shards:
            self._engines.pop(shard).dispose()
