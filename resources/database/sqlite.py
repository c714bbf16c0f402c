"""A SQLite file that keeps to D1's limits, so that what passes on a laptop passes on D1."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from resources.database.base import ROW_REFUSED, Database, Result
from resources.database.statements import MAX_VALUE_BYTES, Compiled
from resources.errors import DatabaseError, RowRefusedError, TransientDatabaseError, UsageError, sqlite_advice

_READS = ("SELECT", "PRAGMA table_", "PRAGMA foreign_key_list")
_D1_LIMITS = {
    sqlite3.SQLITE_LIMIT_LENGTH: MAX_VALUE_BYTES,
    sqlite3.SQLITE_LIMIT_COLUMN: 100,
    sqlite3.SQLITE_LIMIT_FUNCTION_ARG: 32,
    sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 50,
    sqlite3.SQLITE_LIMIT_COMPOUND_SELECT: 5,
    sqlite3.SQLITE_LIMIT_EXPR_DEPTH: 100,
}


class SqliteDatabase(Database):
    is_local = True

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path
        self.identity = f"sqlite:///{path}"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def create(self) -> None:
        """Make the file if it is missing. Nothing else does, so a mistyped path is an error and not an empty table."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        if self.path.stat().st_size == 0:
            self.execute("PRAGMA journal_mode = WAL")

    def send(self, statements: Sequence[Compiled]) -> list[Result]:
        with self._lock:
            try:
                with self._connect() as connection:
                    if len(statements) > 1 and not all(sql.startswith(_READS) for sql, _ in statements):
                        connection.execute("BEGIN IMMEDIATE")
                    return [_result(connection, statement) for statement in statements]
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorname", "")
                if ROW_REFUSED.search(f"{code} {error}"):
                    raise RowRefusedError(f"Database {self.name} ({self.path}): {error}.", str(error)) from None
                kind = TransientDatabaseError if code.startswith("SQLITE_BUSY") else DatabaseError
                raise kind(f"Database {self.name} ({self.path}): {error}.{sqlite_advice(error)}") from None

    def size(self) -> int:
        return int(self.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").scalar())

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if not self.path.exists():
                raise UsageError(f"Database {self.name} does not exist at {self.path}. Run `edgekeeper init`.")
            connection = sqlite3.connect(self.path, timeout=15, isolation_level=None, check_same_thread=False)
            for limit, value in _D1_LIMITS.items():
                connection.setlimit(limit, value)
            connection.create_function("unhex", 1, _unhex, deterministic=True)  # D1 has it; SQLite from 3.41.
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA secure_delete = ON")  # An erased account leaves no bytes in free pages.
            self._connection = connection
        return self._connection


def _result(connection: sqlite3.Connection, statement: Compiled) -> Result:
    """D1 replaces what is not UTF-8. That makes reading half as fast here, so a query first tries without."""
    if statement.sql.startswith("SELECT"):
        try:
            return _run(connection, statement, str)
        except sqlite3.OperationalError as error:
            if hasattr(error, "sqlite_errorname"):  # It is the database's, and not the decoder's.
                raise
    return _run(connection, statement, partial(str, encoding="utf-8", errors="replace"))


def _run(connection: sqlite3.Connection, statement: Compiled, decode: Callable[[bytes], str]) -> Result:
    connection.text_factory = decode
    cursor = connection.execute(*statement)
    return Result([column[0] for column in cursor.description or ()], cursor.fetchall())


def _unhex(digits: str | None) -> bytes | None:
    return None if digits is None else bytes.fromhex(digits)
