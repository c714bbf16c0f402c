"""Failures that an operator can act on. Each message is one line that names the cause and, if known, the fix.

EdgekeeperError          exit status 1
├── UsageError           exit status 2: wrong usage or settings
├── StoreError
│   ├── NotWrittenError
│   │   └── ObjectRefusedError
│   ├── ObjectTooLargeError
│   └── TransientStoreError
└── DatabaseError
    ├── RowRefusedError
    └── TransientDatabaseError
"""

OUT_OF_MEMORY = "Memory ran out. Give the process more, or work on fewer tables or shards at a time."


class EdgekeeperError(Exception):
    exit_status = 1


class UsageError(EdgekeeperError):
    exit_status = 2


class StoreError(EdgekeeperError):
    """A store could not be listed, read or written. It never means that an object is absent."""


class NotWrittenError(StoreError):
    """The write has certainly not been applied. After any other error it may have been."""


class ObjectRefusedError(NotWrittenError):
    """The store will not take this object, however often it is asked."""


class ObjectTooLargeError(StoreError):
    """The object is there, but past the limit of what is read."""


class TransientStoreError(StoreError):
    """Worth another try."""


class DatabaseError(EdgekeeperError):
    pass


class RowRefusedError(DatabaseError):
    """A constraint or a trigger refused some row of a statement. `cause` is the database's own text."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class TransientDatabaseError(DatabaseError):
    """Worth another try. The statements may have been applied all the same."""


def sqlite_advice(error: BaseException | None) -> str:
    """What to add to SQLite's own words, which are "disk I/O error" also when it cannot map memory."""
    code = getattr(error, "sqlite_errorname", "")
    if code in ("SQLITE_IOERR_NOMEM", "SQLITE_IOERR_MMAP", "SQLITE_IOERR_SHMMAP"):
        return f" {OUT_OF_MEMORY}"
    return " Is the disk full?" if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) else ""
