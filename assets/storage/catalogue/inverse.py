"""The way back from rows to objects, which write-back takes.

What an inverse makes is mapped again, and is stored only if it gives the rows back.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from assets.storage.catalogue.mapping import Values
from resources.stores.base import Content
from resources.stores.metadata import NO_METADATA, Metadata


class RowEdit(NamedTuple):
    before: Values | None  # What the object calls for now. None if the row is new.
    after: Values | None  # What D1 holds. None if the row has been deleted.
    with_defaults: Collection[str] = ()  # The columns in which a missing field does not give NULL.

    @property
    def changed(self) -> list[str]:
        """The columns to write. All else in the object is to stay as it is."""
        return [name for name, value in (self.after or {}).items() if not self.before or self.before[name] != value]


@dataclass
class ObjectDraft:
    """An object as it is to become. Tables that share it edit it in turn."""

    key: str
    body: bytes | None = None  # None if the object does not exist, or is to be deleted.
    metadata: Metadata = NO_METADATA
    examples: Sequence[Content] = ()  # A few of the table's objects, to show the form in which the app writes.


@dataclass(frozen=True)
class Inverse:
    """Both functions are pure. Either may raise `Invalid`, with the key's values as `row` if one row is at fault."""

    locate: Callable[[Values], str]  # The key of the object in which a row belongs.
    rewrite: Callable[[ObjectDraft, Sequence[RowEdit]], None]


@dataclass(frozen=True)
class Implied:
    """The table's rows follow from what another table writes into the same objects, as tags do from a join table."""


@dataclass(frozen=True)
class NoInverse:
    reason: str  # Names the column that cannot be written back.


NO_INVERSE = NoInverse("its catalogue gives it no `inverse`")
