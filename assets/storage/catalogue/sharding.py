"""How a table's rows are spread over the 17 partitions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import sqlalchemy as sa

from resources.errors import UsageError

HEX_DIGITS = tuple("0123456789abcdef")
OTHER = "other"
SHARDS = (*HEX_DIGITS, OTHER)
WHOLE = ""  # The one shard of a table or prefix that is not partitioned.
_ODD_WEIGHT = 5
_HASHED_IN_SQL = 48  # Characters. A row with a longer value is read with every shard.


@dataclass(frozen=True)
class Sharding(ABC):
    column: str  # Its value must follow from the object's key.
    part: str | None = field(default=None, kw_only=True, repr=False)  # The key's part that is this value as it stands.

    @abstractmethod
    def of(self, value: Any) -> str: ...

    def narrow(self, column: sa.ColumnElement[Any], shards: Collection[str]) -> sa.ColumnElement[bool]:
        """A condition that holds for at least the rows of these shards."""
        return sa.true()


@dataclass(frozen=True)
class ByHash(Sharding):
    """By a sum of the value's bytes, which SQL can work out too. Case and trailing spaces make no difference to it."""

    def of(self, value: Any) -> str:
        if type(value) is not str:
            value = str(int(value) if type(value) is float and value.is_integer() else value)
        text = value.encode("utf-8", "replace")
        return HEX_DIGITS[(sum(text[::2]) + _ODD_WEIGHT * sum(text[1::2])) % 16]

    def narrow(self, column: sa.ColumnElement[Any], shards: Collection[str]) -> sa.ColumnElement[bool]:
        """The database still scans the table, but sends only these shards' rows."""
        if len(digits := [int(shard, 16) for shard in shards if shard != OTHER]) == len(HEX_DIGITS):
            return sa.true()
        codes = [sa.func.ifnull(sa.func.unicode(sa.func.substr(column, at + 1, 1)), 0) for at in range(_HASHED_IN_SQL)]
        even, odd = (sa.Grouping(reduce(add, codes[start::2])) for start in (0, 1))
        is_short_ascii = sa.func.length(sa.cast(column, sa.BLOB)) == sa.func.min(sa.func.length(column), _HASHED_IN_SQL)
        is_plain = sa.func.typeof(column).in_(["text", "integer"]) & is_short_ascii
        return ~is_plain | sa.Grouping(even + _ODD_WEIGHT * odd).op("&")(15).in_(digits)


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
