"""Failures that an operator can act on. Each message is one line that names the cause and, if known, the fix.

EdgekeeperError          exit status 1
├── UsageError           exit status 2: wrong usage or settings
├── BucketError
└── DatabaseError
    └── TransientDatabaseError
"""


class EdgekeeperError(Exception):
    exit_status = 1


class UsageError(EdgekeeperError):
    exit_status = 2


class BucketError(EdgekeeperError):
    """The bucket could not be listed, read or written. It never means that an object is absent."""


class DatabaseError(EdgekeeperError):
    pass


class TransientDatabaseError(DatabaseError):
    """Worth another try. The statements may have been applied all the same."""
