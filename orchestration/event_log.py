"""Dagster's SQLite event log, in the same files, without a new engine, connection and fsync for every event.

A backfill stores some 250 events, which took longer than its work. This extends a private class: Dagster's version is
pinned in `pyproject.toml`, and `tests/test_event_log.py` shows that the two behave alike.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS


class KeptOpenEventLog(SqliteEventLogStorage):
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
        with suppress(
            FileNotFoundError
        ):  # The UI follows a run by this file, which a write to its WAL leaves as it is.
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
