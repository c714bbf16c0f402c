"""The last state in which a row and its source were known to belong together. It holds digests, and no value.

Two sides as they stand cannot say which of them changed. Against their agreement, they can.
"""

from collections.abc import Collection
from enum import StrEnum
from typing import Any, NamedTuple

from assets.storage.catalogue import WRITE_TIME, Schema
from assets.storage.catalogue.schema import Record, as_read
from assets.storage.fit import TableFit
from assets.storage.introspection import folded
from resources.digest import digest

ABSENT = ""
UNKNOWN = "?"  # That side existed, and counts as changed whatever it holds now.
EVERY_COLUMN = -1
_DIGITS = 16

Place = tuple[str, str]
"""Where a row's agreement is kept: its shard, and its key's digest."""


class Mark(StrEnum):
    NONE = ""
    OURS = "o"  # Edgekeeper inserted the row, and the app has not changed it.
    ACCOUNT_GONE = "g"  # The row went with its account.
    WRITTEN_BACK = "w"  # The source was made from the row. What still differs is only how a value is spelled.
    TO_STORE = "s"  # Only in an intent: it is of a write to the source, and not to the row.


class Agreement(NamedTuple):
    source: str = ABSENT  # A digest of the row that the source called for.
    row: str = ABSENT  # A digest of the row as it then stood, after any trigger.
    mark: str = Mark.NONE
    objects: str = ""  # A digest of the objects' versions, which tells an edit from a change of the mapping.
    filled: int = 0  # One bit for each column that has held a value. A NULL there was set on purpose.

    def __bool__(self) -> bool:
        return bool(self.source or self.row)

    def encode(self) -> str:
        return f"{self.source}:{self.row}:{self.mark}:{self.objects}:{self.filled:x}" if self else ""

    @classmethod
    def decode(cls, text: str | None) -> "Agreement":
        if not text:
            return NO_AGREEMENT
        source, row, mark, objects, filled = text.split(":")
        return cls(source, row, mark, objects, int(filled, 16))

    def doubted(self) -> "Agreement":
        """Only that the row was seen, so that it does not come back unasked if the app deletes it."""
        return Agreement(UNKNOWN, UNKNOWN, filled=self.filled)

    @property
    def is_ours(self) -> bool:
        return self.mark == Mark.OURS


NO_AGREEMENT = Agreement()
UNUSED = Agreement(ABSENT, UNKNOWN, Mark.WRITTEN_BACK)  # An implied row, such as a tag, that write-back left no source.


def short_digest(value: object) -> str:
    return digest(value)[:_DIGITS]


def filled_columns(record: Record | None) -> int:
    return sum([1 << position for position, value in enumerate(record or ()) if value is not None])


class Digests:
    """Of one table's rows. Columns go by name and empty ones are left out, so declaring a new one changes no digest."""

    def __init__(self, table: Schema, fit: TableFit, stamped: Collection[str]) -> None:
        self._fit = fit
        self._columns: list[tuple[str, int, Any]] = sorted(
            (name, at, fit.default(at)) for at, name in enumerate(table.names) if folded(name) not in stamped
        )

    def source(self, wanted: Record) -> str:
        wanted = self._fit.in_one_spelling(wanted)
        return short_digest(
            [
                (name, value if type(value) is str else as_read(value))
                for name, at, default in self._columns
                if (value := wanted[at]) != default and value is not WRITE_TIME
            ]
        )

    def row(self, stored: Record | None) -> str:
        if stored is None:
            return ABSENT
        stored = self._fit.in_one_spelling(stored)
        return short_digest(
            [
                (name, value if type(value) is str else as_read(value))
                for name, at, default in self._columns
                if (value := stored[at]) is not None and value != default
            ]
        )
