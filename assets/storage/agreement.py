"""The last state in which a row and its source were known to belong together. It holds digests, and no value.

Two sides as they stand cannot say which of them changed. Against their agreement, they can.
"""

from collections.abc import Collection
from enum import StrEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct, structs

from assets.storage.catalogue import WRITE_TIME, Schema
from assets.storage.catalogue.schema import READ_EXACTLY, Record, as_read
from assets.storage.fit import TableFit
from assets.storage.introspection import folded
from resources.digest import short_digest

ABSENT = ""
UNKNOWN = "?"  # That side existed, and counts as changed whatever it holds now.
EVERY_COLUMN = -1
_SAME = "="  # As stored, for a row whose digest is its source's.

_hex = lru_cache("{:x}".format)

Place = tuple[str, str]
"""Where a row's agreement is kept: its shard, and its key's digest."""


class Mark(StrEnum):
    NONE = ""
    OURS = "o"  # Edgekeeper inserted the row, and the app has not changed it.
    ACCOUNT_GONE = "g"  # The row went with its account.
    WRITTEN_BACK = "w"  # The source was made from the row. What still differs is only how a value is spelled.
    TO_STORE = "s"  # Only in an intent: it is of a write to the source, and not to the row.


class Agreement(Struct, frozen=True, gc=False):
    source: str = ABSENT  # A digest of the row that the source called for.
    row: str = ABSENT  # A digest of the row as it then stood, after any trigger.
    mark: str = Mark.NONE
    objects: str = ""  # A digest of the objects' versions, which tells an edit from a change of the mapping.
    filled: int = 0  # One bit for each column that has held a value. A NULL there was set on purpose.

    def __bool__(self) -> bool:
        return bool(self.source or self.row)

    def encode(self) -> str:
        source, row = self.source, self.row
        if not (source or row):
            return ""
        return ":".join((source, _SAME if row == source else row, self.mark, self.objects, _hex(self.filled)))

    @classmethod
    def decode(cls, text: str | None) -> "Agreement":
        if not text:
            return NO_AGREEMENT
        source, row, mark, objects, filled = text.split(":")
        return cls(source, source if row == _SAME else row, mark, objects, int(filled, 16))

    def replace(self, **fields: str) -> "Agreement":
        return structs.replace(self, **fields)

    def doubted(self) -> "Agreement":
        """Only that the row was seen, so that it does not come back unasked if the app deletes it."""
        return Agreement(UNKNOWN, UNKNOWN, filled=self.filled)

    @property
    def is_ours(self) -> bool:
        return self.mark == Mark.OURS


NO_AGREEMENT = Agreement()
UNUSED = Agreement(ABSENT, UNKNOWN, Mark.WRITTEN_BACK)  # An implied row, such as a tag, that write-back left no source.


def filled_columns(record: Record | None) -> int:
    if record and None not in record:
        return (1 << len(record)) - 1
    return sum([1 << position for position, value in enumerate(record or ()) if value is not None])


class Digests:
    """Of one table's rows. Columns go by name and empty ones are left out, so declaring a new one changes no digest."""

    def __init__(self, table: Schema, fit: TableFit, stamped: Collection[str]) -> None:
        self._fit = fit
        self._columns: list[tuple[str, int, Any]] = sorted(
            (name, at, fit.default(at)) for at, name in enumerate(table.names) if folded(name) not in stamped
        )
        self._has_defaults = any(default is not None for *_, default in self._columns)
        self._last: tuple[Record, str] = (), ""  # Most rows equal the source that was digested just before.

    def source(self, wanted: Record) -> str:
        self._last = wanted, (found := self._digest(wanted, WRITE_TIME))
        return found

    def row(self, stored: Record | None) -> str:
        if stored is None:
            return ABSENT
        wanted, source = self._last
        if stored == wanted and not (self._has_defaults and None in stored):
            return source
        return self._digest(stored, None)

    def _digest(self, record: Record, empty: object) -> str:
        record = self._fit.in_one_spelling(record)
        return short_digest(
            {
                name: value if type(value) in READ_EXACTLY else as_read(value)
                for name, at, default in self._columns
                if (value := record[at]) != default and value is not empty
            }
        )
