import sqlite3

import pytest

from resources.errors import sqlite_advice


@pytest.mark.parametrize(
    ("code", "blames_memory", "blames_disk"),
    [
        ("SQLITE_IOERR_SHMMAP", True, False),
        ("SQLITE_IOERR_WRITE", False, True),
        ("SQLITE_FULL", False, True),
        ("SQLITE_BUSY", False, False),
    ],
)
def test_only_a_failed_write_is_blamed_on_the_disk(code, blames_memory, blames_disk):
    error = sqlite3.OperationalError()
    error.sqlite_errorname = code
    assert ("Memory" in sqlite_advice(error), "disk" in sqlite_advice(error)) == (blames_memory, blames_disk)
