"""How a table's rows are spread over the 17 partitions."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from resources.errors import UsageError

HEX_DIGITS = tuple("0123456789abcdef")
OTHER = "other"
SHARDS = (*HEX_DIGITS, OTHER)
WHOLE = ""  # The one shard of a table or prefix that is not partitioned.


@dataclass(frozen=True)
class Sharding(ABC):
    column: str  # Its value must follow from the object's key.

    @abstractmethod
    def of(self, value: Any) -> str: ...

    def narrow(self, column: sa.ColumnElement[Any], shards: Collection[str]) -> sa.ColumnElement[bool]:
        """A condition that holds for at least the rows of these shards."""
        return sa.true()


@dataclass(frozen=True)
class ByHash(Sharding):
    """Even, for any values. A run over some shards still lists and reads all keys and rows."""

    def of(self, value: Any) -> str:
        # Values that some table takes to be equal must meet in one shard.
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        return HEX_DIGITS[zlib.crc32(text.encode().lower().rstrip(b" ")) % 16]


@dataclass(frozen=True)
class ByLeadingHex(Sharding):
    """By the hex digit that follows `lead`. A run reads only its own shards' rows."""

    lead: str = ""

    def of(self, value: Any) -> str:
        return leading_hex(str(value), self.lead)

    def narrow(self, column: sa.ColumnElement[Any], shards: Collection[str]) -> sa.ColumnElement[bool]:
        if OTHER in shards:
            return sa.true()
        return (column >= self.lead + min(shards)) & (column < self.lead + chr(ord(max(shards)) + 1))


def leading_hex(text: str, lead: str) -> str:
    digit = text[len(lead) : len(lead) + 1]
    return digit if digit and digit in "0123456789abcdef" and text.startswith(lead) else OTHER


def parse_shards(typed: Iterable[str]) -> list[str]:
    """Shards as an operator types them: `a`, `other`, `0-7` or `1,3`."""
    chosen: set[str] = set()
    for item in (item.strip().lower() for text in typed for item in text.split(",")):
        ends = item.split("-")
        if len(ends) > 2 or not set(ends) <= set(SHARDS) or SHARDS.index(ends[0]) > SHARDS.index(ends[-1]):
            raise UsageError(f"There is no shard {item!r}. Give 0 to f, other, or a range such as 0-7.")
        chosen.update(SHARDS[SHARDS.index(ends[0]) : SHARDS.index(ends[-1]) + 1])
    return [shard for shard in SHARDS if shard in chosen]
