"""A table that is filled from objects."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from assets.storage.catalogue.inverse import NO_INVERSE, Implied, Inverse, NoInverse
from assets.storage.catalogue.mapping import Derive, Values
from assets.storage.catalogue.schema import Record, Schema
from assets.storage.catalogue.sharding import SHARDS, WHOLE, Sharding
from assets.storage.catalogue.source import Source
from resources.digest import digest
from resources.errors import UsageError
from resources.settings import BUCKET
from resources.stores.base import Listed


class Kind(StrEnum):
    DERIVED = "derived"  # R2 rules it for good.
    MOVED = "moved"  # D1 takes over at cut-over.


@dataclass(frozen=True)
class Expiry:
    """Rows that the app lets go of after a while, by a time in the key. Near that age nothing is compared."""

    column: str
    after_ms: int
    margin_ms: int

    def is_near(self, time: Any, now: int) -> bool:
        return isinstance(time, int | float) and time <= now - self.after_ms + self.margin_ms


@dataclass(frozen=True)
class Brake:
    """Runs wait for a person once they would remove or overwrite, in 24 hours, more than both of these."""

    rows: int = 10
    share: float = 0.05  # Of the table's rows.


DEFAULT_BRAKE = Brake()
_BYTES_PER_ELEMENT = 100
_IN_TOML = {"in_toml": True}  # A `[[table]]` entry takes this option too, with the same name, type and default.


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(Schema):
    kind: Kind
    sources: Sequence[Source]  # All with the same parts. Objects whose parts are equal form one unit.
    derive: Derive
    # The bucket, or the name of a namespace under `kv`. It holds the objects of `sources` and of `also_reads`.
    store: str = field(default=BUCKET, metadata=_IN_TOML)
    also_reads: Sequence[Source] = ()  # Further objects that the mapping may look at.
    reads_only_itself: bool = False  # The mapping looks at no object but its unit's.
    reads_every_object: bool = False  # The mapping reads each of its sources, so none is looked at first.
    has_elements: bool = False  # An object may make thousands of rows, so its size tells how large the table is.
    after: Sequence[str] = ()  # Tables whose rows go into this one's, and which are therefore written first.
    # The column values that follow from a key's parts. By default, the parts that are named like a column.
    from_key: Callable[[Mapping[str, str]], Values] | None = None
    sharding: Sharding | None = None
    timestamp: str | None = None  # The column that decides which side is newer.
    expiry: Expiry | None = None
    expires: str | None = field(default=None, metadata=_IN_TOML)  # The column with the time at which a row goes.
    step: str | None = None  # The migration step, as an asset tag.
    brake: Brake = DEFAULT_BRAKE
    # It is no mistake if its sources, or any of its columns, match nothing.
    optional: bool = field(default=False, metadata=_IN_TOML)
    auxiliary: bool = False  # The app does not need it, so it is left out until it has been created.
    # The next four are for moved tables.
    inverse: Inverse | Implied | NoInverse = NO_INVERSE
    outlives_objects: bool = field(default=False, metadata=_IN_TOML)  # A row stays when its object goes.
    may_precede_account: bool = False  # Its object can be written before the account has any other.
    returns_with_account: bool = False  # The app uses its object again if a deleted account comes back.
    version: str = "1"  # Change it when the mapping changes in a file other than its own.

    def __post_init__(self) -> None:
        roles = [*self.key, self.owner, self.timestamp, self.expires, self.sharding and self.sharding.column]
        if unknown := [name for name in roles if name and name not in self.names]:
            raise UsageError(f"Table {self.name} has no column {unknown[0]}. Its columns: {', '.join(self.names)}.")
        if len({source.parts for source in self.sources}) != 1:
            raise UsageError(f"Table {self.name} needs at least one source, and the same key parts in all of them.")
        if self.sharding and not self.from_key and self.sharding.column not in self.sources[0].parts:
            raise UsageError(f"Table {self.name} is sharded by {self.sharding.column}, which its keys do not give.")

    def shards(self, chosen: Collection[str] = SHARDS) -> list[str]:
        return [shard for shard in SHARDS if shard in chosen] if self.sharding else [WHOLE]

    def parts_of(self, key: str) -> dict[str, str]:
        """The parts of a key that matches one of the sources."""
        for source in self.sources:
            if found := source.pattern.fullmatch(key):
                return found.groupdict()
        raise KeyError(f"not a source of {self.name}")

    def known(self, parts: Mapping[str, str]) -> dict[str, Any]:
        """What is known about a unit's rows without reading it, as it would be stored."""
        values = self.from_key(parts) if self.from_key else parts
        return {column.name: column.store(values[column.name]) for column in self.columns if column.name in values}

    def expected_rows(self, objects: Collection[Listed]) -> int:
        """A rough guess, before they are read."""
        size = sum([listed.size for listed in objects]) if self.has_elements else 0
        return max(len(objects), size // _BYTES_PER_ELEMENT)

    def shard_of(self, record: Record) -> str:
        return self.sharding.of(record[self._shard_position]) if self.sharding else WHOLE

    @cached_property
    def _shard_position(self) -> int:
        return self.names.index(self.sharding.column) if self.sharding else 0

    def owner_of(self, record: Record) -> Any:
        return record[self.names.index(self.owner)] if self.owner else None

    @cached_property
    def mapping_version(self) -> str:
        """Changes with the declaration and with the file that holds the mapping."""
        file = getattr(inspect.getmodule(self.derive), "__file__", None)
        code = Path(file).read_bytes() if file else b""
        patterns = [source.pattern.pattern for source in (*self.sources, *self.also_reads)]
        roles = self.key, self.timestamp, self.owner, self.expires
        return digest((self.version, self.optional, self.kind, self.columns, roles, patterns, code))
